"""A sensor's depth maps, as the clip's final cameras would have seen them."""

from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
from jaxtyping import Int

from annotate.geometry.known_lens import KnownLens, divided_by_size
from annotate.geometry.solution import Solution
from clipset.cameras import Intrinsics
from clipset.formats.reading.calibration import Camera, Size
from clipset.formats.reading.sensor import SensorDepth, require_shape_of_frames
from clipset.images import fit_size, resize
from clipset.stereo.reprojection import FloatMap, forward_warp, pixel_from_world, reciprocal


@dataclass(frozen=True)
class Recording:
    """The sensor's depth of one clip."""

    sensor: SensorDepth
    source_frames: Int[np.ndarray, "frame"]
    lenses: tuple[KnownLens, ...] | None
    """Those that are taken out of the clip's frames when they are decoded."""
    frame_size: Size
    shape: tuple[int, int]
    """The height and width of what is stored: the sensor's detail, in the shape of the frames."""

    @classmethod
    def of(
        cls,
        sensor: SensorDepth,
        source_frames: Int[np.ndarray, "frame"],
        lenses: tuple[KnownLens, ...] | None,
        frame_size: Size,
        max_size: int,
    ) -> "Recording | None":
        """None if the sensor has nothing for these frames."""
        sensor = sensor.narrowed(source_frames.tolist())
        if not sensor.files:
            return None
        height, width = fit_size(*frame_size[::-1], max_size)
        first = sensor.depth(min(sensor.files))
        shrink = min(1.0, (first.size / (width * height)) ** 0.5)
        shape = max(1, round(height * shrink)), max(1, round(width * shrink))
        return cls(sensor, source_frames, lenses, frame_size, shape)

    def part(self, frames: range) -> "Recording":
        own = slice(frames.start, frames.stop)
        lenses = self.lenses and self.lenses[own]
        sensor = self.sensor.narrowed(self.source_frames[own].tolist())
        return replace(self, sensor=sensor, source_frames=self.source_frames[own], lenses=lenses)

    def measured(self, frames: range) -> list[int]:
        """Those of the clip's frames that have a map."""
        return [frame for frame in frames if self.source_frames[frame] in self.sensor.files]

    def maps(self, frame: int, solution: Solution) -> tuple[FloatMap, FloatMap]:
        """Depth in metres and confidence, pixel for pixel on the undistorted frame."""
        number, sensor = int(self.source_frames[frame]), self.sensor
        depth, confidence = sensor.depth(number), sensor.confidence(number)
        depth = np.where(np.isfinite(depth) & (depth > 0), depth, 0).astype(np.float32)
        confidence = np.sign(depth) if confidence is None else confidence
        both = np.dstack([depth, resize(confidence, *depth.shape, nearest=True)])
        place = str(sensor.files[number])
        if sensor.camera is None:
            require_shape_of_frames(depth, self.frame_size, place)
            both = self.lenses[frame].undistort(both, nearest=True) if self.lenses else both
            both = solution.lens.undistort(both[None], nearest=True)[0] if solution.lens else both
            own = solution.intrinsics[frame]
        else:
            size = depth.shape[1], depth.shape[0]
            lens = _lens_of(divided_by_size(sensor.camera, size, f"{place}: its calibration"))
            both, own = lens.undistort(both, nearest=True), lens.intrinsics
        if sensor.camera is not None or sensor.depth_from_colour is not None:
            both = self._from_colour_camera(both, own, solution.intrinsics[frame])
        both = resize(both, *self.shape, nearest=True)
        is_known = (both > 0).all(axis=-1)
        return both[..., 0] * is_known, both[..., 1] * is_known

    def _from_colour_camera(
        self, both: np.ndarray, own: Intrinsics, colour: Intrinsics
    ) -> np.ndarray:
        """What only the colour camera sees stays unknown."""
        offset, shape = self.sensor.depth_from_colour, both.shape[:2]
        from_colour = pixel_from_world(np.eye(4) if offset is None else offset, own, *shape)
        transfer = pixel_from_world(np.eye(4), colour, *shape) @ np.linalg.inv(from_colour)
        inverse_depth, back = forward_warp(reciprocal(both[..., 0]), transfer)
        return np.dstack([reciprocal(inverse_depth), back.sample(both[..., 1], cv2.INTER_NEAREST)])


@cache
def _lens_of(camera: Camera) -> KnownLens:
    return KnownLens.of(camera)
