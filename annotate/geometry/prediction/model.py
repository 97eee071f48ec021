"""A network's answer for a chunk of which it may have seen only some frames."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np
from jaxtyping import Float, Int
from scipy.spatial.transform import Rotation, Slerp

from annotate.geometry.interface import Frames, Geometry
from annotate.geometry.prediction.focal import with_steady_focal
from clipset.cameras import Intrinsics, Transforms, centres, invert, rigid
from clipset.images import resize
from clipset.support.image_ops import grey

FrameNumbers = Int[np.ndarray, "chosen"]
Pictures = Float[np.ndarray, "keyframe side side"]

SIDE = 96
"""Of the squares to which pictures and depth are shrunk, to be compared."""


@dataclass(frozen=True)
class Prediction(Geometry):
    """Depth and confidence are of the `keyframes` alone. Other frames' cameras are guesses."""

    keyframes: FrameNumbers = field(kw_only=True)
    pictures: Pictures | None = field(kw_only=True, default=None)
    """Of the keyframes: they judge between the network and the tracks."""

    @classmethod
    def spread(
        cls,
        found: Geometry,
        keyframes: FrameNumbers,
        frame_count: int,
        pictures: Pictures | None = None,
    ) -> "Prediction":
        """From the geometry of the `keyframes` alone."""
        return cls(
            interpolate_cameras(found.camera_from_world, keyframes, frame_count),
            interpolate(found.intrinsics, keyframes, frame_count),
            found.depth,
            found.confidence,
            found.has_parallax,
            keyframes=keyframes,
            pictures=pictures,
        )

    @classmethod
    def of(cls, geometry: Geometry) -> "Prediction":
        """Any other geometry has depth for every frame."""
        if isinstance(geometry, cls):
            return geometry
        count = len(geometry.depth)
        return cls.spread(geometry, np.arange(count), count)

    @cached_property
    def key_cameras(self) -> tuple[Transforms, Intrinsics]:
        """Without the jitter of the focal length, which would hide what moves."""
        intrinsics = with_steady_focal(self.intrinsics, self.keyframes)
        return self.camera_from_world[self.keyframes], intrinsics[self.keyframes]

    def only(self, kept: Int[np.ndarray, "kept"]) -> "Prediction":
        """As if the network had seen only these of its keyframes."""
        if len(kept) == len(self.keyframes):
            return self
        frames = self.keyframes[kept]
        cameras = self.camera_from_world[frames], self.intrinsics[frames]
        found = Geometry(*cameras, self.depth[kept], self.confidence[kept], self.has_parallax)
        pictures = None if self.pictures is None else self.pictures[kept]
        return self.spread(found, frames, len(self.intrinsics), pictures)


def small_pictures(frames: Frames) -> Pictures:
    """Grey, and so blurred that a network's usual errors do not show."""
    small = (resize(grey(frame), SIDE, SIDE).astype(np.float32) for frame in frames)
    return np.array([cv2.GaussianBlur(picture, (0, 0), 1) for picture in small])


def interpolate(
    values: Float[np.ndarray, "chosen ..."], at: FrameNumbers, count: int
) -> np.ndarray:
    """A value for each of `count` frames: linear between those given, and constant beyond them."""
    if len(at) == count:
        return values
    columns = [np.interp(np.arange(count), at, own) for own in values.reshape(len(at), -1).T]
    return np.column_stack(columns).reshape(count, *values.shape[1:])


def interpolate_cameras(camera_from_world: Transforms, at: FrameNumbers, count: int) -> Transforms:
    if len(at) in (1, count):
        return interpolate(camera_from_world, at, count)
    turning = Slerp(at, Rotation.from_matrix(camera_from_world[:, :3, :3]).inv())
    rotation = turning(np.arange(count).clip(at[0], at[-1])).as_matrix()
    return invert(rigid(rotation, interpolate(centres(camera_from_world), at, count)))
