"""The depth that a sensor recorded with a source's frames."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import cv2
import numpy as np
from jaxtyping import Float, Float32

from clipset.errors import InputError
from clipset.formats.reading.calibration import Camera, Size
from clipset.store.storage import Location

Map = Float32[np.ndarray, "height width"]

ASPECT_TOLERANCE = 0.02


@dataclass(frozen=True)
class SensorDepth:
    """A 16-bit image for each frame. A layout with other files overrides `depth`."""

    files: Mapping[int, Location]
    """By the frame's number in the source's media. A frame may have none."""
    metres_per_value: float = 0.001
    confidence_files: Mapping[int, Location] = field(default_factory=dict)
    full_confidence: float = 255
    """The value that means most confident. Depth with a confidence of 0 counts as unknown."""
    camera: Camera | None = None
    """The depth camera. None means that the maps, at any size, lie on the frames as recorded."""
    depth_from_colour: Float[np.ndarray, "4 4"] | None = None
    """Takes a point from the colour camera's frame into the depth camera's, in metres."""
    is_in_metres: bool = True
    """False where all that is said here of metres holds for the unit of the source's poses."""

    def depth(self, frame: int) -> Map:
        """In metres along the optical axis; 0 is unknown."""
        values = read_grey(self.files[frame], np.uint16)
        values[values == np.iinfo(np.uint16).max] = 0  # How a Kinect marks a hole.
        return values.astype(np.float32) * np.float32(self.metres_per_value)

    def confidence(self, frame: int) -> Map | None:
        """From 0 to 1, where the sensor states any."""
        if frame not in self.confidence_files:
            return None
        values = read_grey(self.confidence_files[frame], np.uint8)
        return values.astype(np.float32) / np.float32(self.full_confidence)

    def narrowed(self, frames: Iterable[int]) -> Self:
        """The same, for these frames alone, since it travels with every task."""
        frames = list(frames)
        depth, confidence = (
            {frame: files[frame] for frame in frames if frame in files}
            for files in (self.files, self.confidence_files)
        )
        return replace(self, files=depth, confidence_files=confidence)


def read_grey(path: Location, dtype: type[np.unsignedinteger]) -> np.ndarray:
    data = np.frombuffer(path.read_bytes(), np.uint8)
    image = cv2.imdecode(data, cv2.IMREAD_UNCHANGED) if len(data) else None
    if image is None or image.dtype != dtype or image.ndim != 2:
        raise InputError(f"{path}: not a {np.iinfo(dtype).bits}-bit grey PNG")
    return image


def require_shape_of_frames(depth: np.ndarray, frame_size: Size, place: str) -> None:
    (height, width), (frame_width, frame_height) = depth.shape, frame_size
    if abs(width / height * frame_height / frame_width - 1) > ASPECT_TOLERANCE:
        raise InputError(
            f"{place}: {width}x{height} is not the shape of the {frame_width}x{frame_height} frames"
        )
