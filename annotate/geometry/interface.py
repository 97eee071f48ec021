"""What a geometry back end states and gives, and how it fails."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Float32, Int, UInt8

from clipset.errors import InputError

Frames = UInt8[np.ndarray, "frame height width 3"]
DepthMaps = Float32[np.ndarray, "frame depth_height depth_width"]


@dataclass(frozen=True)
class Geometry:
    """Holds the cameras and depth of consecutive frames, in a world and a unit of their own.

    Cameras have OpenCV's axes: x points right, y down and z forward. Translations and depth share
    one unit of length. A network may give torch tensors in place of the arrays.

    Example:
        >>> annotate.Geometry(camera_from_world, intrinsics, depth, confidence)
    """

    camera_from_world: Float[np.ndarray, "frame 4 4"]
    """These take a point of the world into each camera's frame."""
    intrinsics: Float[np.ndarray, "frame 3 3"]
    """The first row is divided by the width and the second by the height, so the centre is 0.5."""
    depth: DepthMaps
    """It is along the optical axis, over the whole field of view, at any size; 0 is unknown."""
    confidence: DepthMaps
    """Higher is better, and it is 0 where depth is unknown."""
    has_parallax: bool = True
    """This is False where the camera only turns. Translation is then zero, as is `sfm`'s depth."""


@dataclass(frozen=True)
class Backend:
    """States how a geometry back end loads, what it needs and how it retries.

    Example:
        >>> backend = annotate.Backend(load_my_network, gpu_bytes=lambda frames: frames * 2**28)
    """

    load: Callable[..., Callable[..., Geometry]] | None
    """It returns `network(frames, intrinsics)`, once in each process that keeps a copy. It gets
    `weights=` if there are any, and `device=` if it has that parameter. A network that has the
    parameter `camera_from_world` gets the known poses under `--poses reference`."""
    default_weights: str | None = None
    """These are used where `--geometry-weights` is not given."""
    prepare: Callable[[Frames], Any] | None = None
    """It runs on CPU workers, and the network gets its result in place of the frames."""
    gpu_bytes: Callable[[int], int] | None = None
    """It gives the memory for a chunk of so many frames. Without it, any GPU is tried."""
    min_overlap: int = 4
    """Neighbouring chunks share at least so many frames."""
    attempts: tuple[float, ...] = (1.0, 0.6)
    """A clip is tried once for each entry, with chunks of that share of `--chunk-frames`, until it
    passes the self-check. A network gives the same answer twice, so they get shorter, and after
    the first try it sees every frame."""
    from_tracks: Callable[..., Geometry] | None = None
    """A back end without a network finds cameras by `from_tracks(tracks, intrinsics, attempt)`,
    and gets its depth from stereo."""


@dataclass(frozen=True)
class Sightings:
    """Where tracks were seen that lasted long enough to tell whether they move."""

    frame: Int[np.ndarray, "sighting"]
    image_points: Float[np.ndarray, "sighting 2"]
    is_moving: Bool[np.ndarray, "sighting"]

    @classmethod
    def none(cls) -> "Sightings":
        return cls(np.zeros(0, np.int32), np.zeros((0, 2), np.float32), np.zeros(0, bool))


@dataclass(frozen=True)
class Anchors:
    """Where triangulated feature tracks were seen, and how deep: what dense depth must match."""

    frame: Int[np.ndarray, "anchor"]
    image_points: Float[np.ndarray, "anchor 2"]
    depth: Float[np.ndarray, "anchor"]
    sightings: Sightings = field(default_factory=Sightings.none)
    """These say where things move, if the cameras were fitted to the same tracks."""

    @classmethod
    def none(cls) -> "Anchors":
        return cls(np.zeros(0, np.int32), np.zeros((0, 2), np.float32), np.zeros(0, np.float32))

    def scaled(self, factor: float) -> "Anchors":
        return replace(self, depth=self.depth * float(factor))

    def in_frames(self, frames: Int[np.ndarray, "wanted"]) -> "Anchors":
        """Only those in these rising frames, which are numbered anew, and no sightings."""
        kept = np.isin(self.frame, frames)
        numbers = np.searchsorted(frames, self.frame[kept])
        return Anchors(numbers, self.image_points[kept], self.depth[kept])


def check_frames(frames: Frames) -> None:
    if frames.dtype != np.uint8 or frames.ndim != 4 or frames.shape[3] != 3 or not frames.size:
        raise ValueError(f"expected uint8 frames (T, H, W, 3), not {frames.dtype} {frames.shape}")


class BackendError(InputError):
    """A back end breaks the conventions, so no clip is to blame and the run ends."""


class GeometryError(RuntimeError):
    """No geometry that can be trusted was found. The message says why, for the user."""


class UncertainPathError(GeometryError):
    """The tracks fit, but leave the cameras loose.

    Another try is of no use: the noise of fainter corners could only drown the parallax.
    """


class ChunkTooLargeError(MemoryError):
    """The device ran out of memory, and can go on with fewer frames."""
