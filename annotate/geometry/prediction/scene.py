"""What a network says of a whole clip, small enough to hold for all of its chunks."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from annotate.geometry.align_depth import sample_depth, without_outlines
from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.interface import Geometry
from annotate.geometry.prediction.model import SIDE, FrameNumbers, Prediction
from annotate.geometry.solution import Solution
from annotate.geometry.tracking.table import Tracks
from annotate.planning.chunking import owned_frames
from clipset.images import resize
from clipset.stereo.reprojection import FloatMap, reciprocal

PerTrack = Float[np.ndarray, "track"]

# Far more than a network's error in one pixel, since its neighbours all err the same way.
_RANGE_DEVIATION = 0.15


@dataclass(frozen=True)
class PredictedScene:
    keyframes: FrameNumbers
    depth: list[FloatMap]
    """Of each keyframe, in lengths of `unit`; 0 on outlines."""
    unit: float
    """The scene's typical depth, in the solution's scale."""

    @classmethod
    def of(cls, solution: Solution, geometries: Iterable[Geometry]) -> "PredictedScene":
        maps: dict[int, FloatMap] = {}
        chunks = solution.chunks, owned_frames(solution.chunks), solution.depth_scales
        for chunk, owned, scale, geometry in zip(*chunks, geometries, strict=True):
            prediction = Prediction.of(geometry)
            for frame, depth in zip(
                prediction.keyframes + chunk.start, prediction.depth, strict=True
            ):
                if frame in owned or frame not in maps:
                    maps[int(frame)] = resize(depth, SIDE, SIDE, nearest=True) * np.float32(scale)
        medians = [np.median(depth[depth > 0]) for depth in maps.values() if depth.any()]
        unit, frames = float(np.median(medians)) if medians else 1.0, sorted(maps)
        return cls(
            np.array(frames), [without_outlines(maps[frame]) / unit for frame in frames], unit
        )

    def inverse_ranges(
        self, frames: FrameNumbers, views: CameraSet, tracks: Tracks
    ) -> tuple[PerTrack, PerTrack]:
        """Each track's from its first view, and its deviation. `views` are those of `frames`."""
        first = tracks.where(tracks.first_rows)
        depth = np.zeros(len(first))
        for index in np.unique(first.frame):
            own, keyframe = first.frame == index, np.searchsorted(self.keyframes, frames[index])
            depth[own] = sample_depth(self.depth[keyframe], first.pixels[own] / first.size)
        slopes = (first.pixels - views.lens.principal) / views.focal[first.frame]
        mean = reciprocal(depth * np.sqrt(1 + np.square(slopes).sum(axis=1))).astype(np.float64)
        return mean, np.where(mean > 0, _RANGE_DEVIATION * mean, np.inf)
