"""From a clip's chunks to its final cameras: stitch, refine, check, scale."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from annotate.geometry.bundle.reconstruction import Reconstruction
from annotate.geometry.camera_checks import camera_scores, check_cameras
from annotate.geometry.chunk_cameras import KnownIntrinsics, SparseGeometry, estimate_cameras
from annotate.geometry.interface import Anchors, Geometry, GeometryError
from annotate.geometry.reference_check import ReferenceMismatchError, check_reference
from annotate.geometry.refine import refine_cameras
from annotate.geometry.scale import arc_length_ratio, to_reference_scale
from annotate.geometry.solution import ChunkSolution, Solution
from annotate.geometry.stitch import stitch
from annotate.geometry.tracking.join import join_tracks
from annotate.geometry.tracking.keyframes import choose_keyframes
from annotate.geometry.tracking.table import Tracks
from clipset.cameras import centres
from clipset.formats.pose_file import Trajectory

__all__ = ["ChunkSolution", "ReferenceMismatchError", "Solution", "solve_clip"]

_MIN_ANCHORS_PER_FRAME = 10


def solve_clip(
    chunks: list[range],
    geometries: Sequence[Geometry] | None,
    tracks: Sequence[Tracks] | None,
    reference: Trajectory | None,
    *,
    intrinsics: KnownIntrinsics = None,
    keep_reference: bool = False,
    refine: bool = True,
    check: bool = True,
) -> Solution:
    """Raises `GeometryError` where the chunks cannot be joined, or `check` fails.

    Refinement and checks need `tracks`. `geometries` may be None with `keep_reference`.
    `intrinsics` are for a clip whose lens is known, but which has no `reference`.
    """
    intrinsics = reference.intrinsics if reference else intrinsics
    is_dense = geometries is not None and not isinstance(geometries[0], SparseGeometry)
    sparse: Sequence[SparseGeometry | None] = [None] * len(chunks)
    if keep_reference and reference:
        solution = _reference_solution(chunks, geometries, reference)
    elif keep_reference or geometries is None:
        raise ValueError("cameras must come from the reference or from the chunks")
    else:
        if tracks and (refine or not is_dense):
            sparse = list(map(partial(_sparse_geometry, intrinsics), chunks, geometries, tracks))
        # A network gives translation and depth even where the tracks show only a turn.
        pairs = zip(sparse, geometries, strict=True)
        solution = stitch(
            chunks, (own if own and not own.has_parallax else given for own, given in pairs)
        )

    if tracks:
        static = [
            all_.only(own.is_static) if own else all_
            for all_, own in zip(tracks, sparse, strict=True)
        ]
        joined = join_tracks(chunks, static)
        scores = check_reference(reference, joined, enforce=check) if reference else {}
        solution = replace(solution, scores=scores)
        keyframes = choose_keyframes(joined)
        if not joined.in_frames(keyframes).split()[0].track_count:
            if check and joined.frame_count > 1:
                raise GeometryError("no feature could be followed from one frame to the next")
            solution = replace(solution, anchors=[Anchors.none()] * len(chunks))
        elif keep_reference:
            solution = _only_with_anchors(_measured(solution, joined, keyframes))
        else:
            if refine:
                solution = refine_cameras(solution, joined, keyframes, intrinsics)
            solution = _measured(solution, joined, keyframes)
            if check:
                check_cameras(solution.scores)

    if is_dense and not refine:
        solution = replace(solution, anchors=None)
    if reference and not keep_reference:
        solution = to_reference_scale(solution, reference.camera_from_world)
    return solution


def _sparse_geometry(
    intrinsics: KnownIntrinsics, chunk: range, geometry: Geometry, tracks: Tracks
) -> SparseGeometry | None:
    """What a chunk's tracks say by themselves, if they say anything."""
    if isinstance(geometry, SparseGeometry):
        return geometry
    known = None if intrinsics is None else intrinsics[chunk]
    try:
        return estimate_cameras(tracks, known, start=geometry.camera_from_world)
    except GeometryError:
        return None


def _reference_solution(
    chunks: list[range], geometries: Iterable[Geometry] | None, reference: Trajectory
) -> Solution:
    path = centres(reference.camera_from_world)
    moves = arc_length_ratio(path, path) is not None
    depth_scales = np.ones(len(chunks))
    if geometries is not None:
        own = to_reference_scale(stitch(chunks, geometries), reference.camera_from_world)
        depth_scales = own.depth_scales
    return Solution(
        np.array(reference.camera_from_world),
        np.array(reference.intrinsics),
        chunks,
        depth_scales,
        chunk_has_parallax=np.full(len(chunks), moves),
        scale_source="reference" if moves else "none",
    )


def _measured(solution: Solution, tracks: Tracks, keyframes: np.ndarray) -> Solution:
    """With the anchors and the scores that `tracks` give under its cameras."""
    views, unit = solution.views(tracks.in_frames(keyframes), keyframes)
    scene = Reconstruction(views[keyframes], keyframes, tracks)
    anchors = [scene.anchors(views, chunk).scaled(unit) for chunk in solution.chunks]
    return replace(solution, anchors=anchors, scores=solution.scores | camera_scores(scene, views))


def _only_with_anchors(solution: Solution) -> Solution:
    """Under reference cameras, a chunk has parallax if its tracks could be given depths."""
    counts = np.array([len(anchors.depth) for anchors in solution.anchors or []])
    has_parallax = counts >= _MIN_ANCHORS_PER_FRAME * np.array(list(map(len, solution.chunks)))
    return replace(solution, chunk_has_parallax=solution.chunk_has_parallax & has_parallax)
