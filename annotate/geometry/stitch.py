"""Bringing chunks, each with a world and scale of its own, into the first one's."""

from collections.abc import Iterable

import numpy as np

from annotate.geometry.chunk_cameras import SparseGeometry
from annotate.geometry.interface import Geometry, GeometryError
from annotate.geometry.prediction.model import Prediction
from annotate.geometry.solution import Solution
from annotate.planning.chunking import owned_frames
from clipset.cameras import centres, nearest_rotation, relative_to_first
from clipset.sim3 import Sim3

_MIN_SHARED_POINTS = 5
_MAX_SHARED_POINTS = 200_000


def stitch(chunks: list[range], geometries: Iterable[Geometry]) -> Solution:
    """One path from all chunks. Only two of `geometries` are held at a time."""
    cameras, intrinsics, scales, has_parallax, lenses = [], [], [], [], []
    earlier: tuple[range, Geometry] | None = None
    clip_from_chunk = Sim3.identity()
    for chunk, owned, geometry in zip(chunks, owned_frames(chunks), geometries, strict=True):
        if earlier:
            overlap = earlier[0].stop - chunk.start
            clip_from_chunk = _fit_overlap(earlier[1], clip_from_chunk, geometry, overlap)
        earlier = chunk, geometry
        own = slice(owned.start - chunk.start, owned.stop - chunk.start)
        cameras.append(clip_from_chunk.move_cameras(geometry.camera_from_world[own]))
        intrinsics.append(geometry.intrinsics[own].astype(np.float64))
        scales.append(clip_from_chunk.scale)
        has_parallax.append(geometry.has_parallax)
        lenses += [geometry.lens] if isinstance(geometry, SparseGeometry) else []
    lenses.sort(key=lambda lens: lens.distortion)
    return Solution(
        relative_to_first(np.concatenate(cameras)),
        np.concatenate(intrinsics),
        chunks,
        np.array(scales),
        np.array(has_parallax),
        lens=lenses[len(lenses) // 2] if lenses else None,
    )


def _fit_overlap(earlier: Geometry, clip_from_earlier: Sim3, later: Geometry, count: int) -> Sim3:
    """The `clip_from_later` under which both chunks' depth points coincide in the overlap.

    A pixel's two points lie on the same ray of the same camera. So the cameras' axes give the
    turn, even on a straight path, and the points' depths give the scale. Without parallax there
    is no depth, and the scale carries on as it was.
    """
    if count < 1:
        raise ValueError("chunks that share no frame cannot be stitched")
    # Of a network's frames, only keyframes have depth and cameras of their own.
    first_shared = len(earlier.intrinsics) - count
    one, other = Prediction.of(earlier).keyframes - first_shared, Prediction.of(later).keyframes
    shared, ends, starts = np.intersect1d(one, other, return_indices=True)
    if not len(shared):
        raise GeometryError("the network failed on every frame that two chunks share")
    scale = clip_from_earlier.scale
    if earlier.has_parallax and later.has_parallax:
        scale *= _depth_ratio(earlier, later, ends, starts)
    target = clip_from_earlier.move_cameras(earlier.camera_from_world[first_shared + shared])
    source = later.camera_from_world[shared].astype(np.float64)
    turns = target[:, :3, :3].transpose(0, 2, 1) @ source[:, :3, :3]
    rotation = nearest_rotation(np.median(turns, axis=0))
    shifts = centres(target) - scale * centres(source) @ rotation.T
    return Sim3(scale, rotation, np.median(shifts, axis=0))


def _depth_ratio(earlier: Geometry, later: Geometry, ends: np.ndarray, starts: np.ndarray) -> float:
    """The median ratio of depths, over the more confident half of the points that both have."""
    one, other = earlier.depth[ends], later.depth[starts]
    shared = np.flatnonzero((one > 0) & (other > 0) & np.isfinite(one + other))
    if len(shared) < _MIN_SHARED_POINTS:
        raise GeometryError(f"two chunks share only {len(shared)} points with depth")
    shared = shared[:: -(-len(shared) // _MAX_SHARED_POINTS)]
    confidence = earlier.confidence[ends].take(shared) * later.confidence[starts].take(shared)
    confident = shared[confidence >= np.median(confidence)]
    return float(np.median(one.take(confident).astype(np.float64) / other.take(confident)))
