"""What a geometry back end gives, and how it fails."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from jaxtyping import Float, Float32, Int, UInt8

Frames = UInt8[np.ndarray, "frame height width 3"]
DepthMaps = Float32[np.ndarray, "frame depth_height depth_width"]


@dataclass(frozen=True)
class Geometry:
    """Cameras and depth of consecutive frames, in a world frame and scale of their own."""

    camera_from_world: Float[np.ndarray, "frame 4 4"]
    intrinsics: Float[np.ndarray, "frame 3 3"]
    """Divided by width and height."""
    depth: DepthMaps
    """Along the optical axis, over the frames' whole field of view; 0 is unknown."""
    confidence: DepthMaps
    """Higher is better; 0 where depth is unknown."""
    has_parallax: bool = True
    """False where only rotations could be measured: translation and depth are then zero."""


@dataclass(frozen=True)
class Anchors:
    """Where triangulated feature tracks were seen, and how deep: what dense depth must match."""

    frame: Int[np.ndarray, "anchor"]
    image_points: Float[np.ndarray, "anchor 2"]
    depth: Float[np.ndarray, "anchor"]

    @classmethod
    def none(cls) -> "Anchors":
        return cls(np.zeros(0, np.int32), np.zeros((0, 2), np.float32), np.zeros(0, np.float32))

    def scaled(self, factor: float) -> "Anchors":
        return Anchors(self.frame, self.image_points, self.depth * float(factor))


class Backend(Protocol):
    def __call__(
        self, frames: Frames, intrinsics: Float[np.ndarray, "frame 3 3"] | None = None
    ) -> Geometry:
        """The geometry of RGB `frames`. A back end may use `intrinsics` where they are known."""


class GeometryError(RuntimeError):
    """No geometry that can be trusted was found. The message says why, for the user."""


class ChunkTooLargeError(MemoryError):
    """The device ran out of memory, and can go on with fewer frames."""
