"""From a clip's chunks to its final cameras: stitch, refine, check, scale."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from annotate.geometry.bundle.reconstruction import Reconstruction
from annotate.geometry.bundle.uncertainty import check_certainty
from annotate.geometry.camera_checks import camera_scores, check_fit, check_support
from annotate.geometry.chunk_cameras import KnownIntrinsics, SparseGeometry
from annotate.geometry.interface import Anchors, Geometry, GeometryError
from annotate.geometry.prediction.model import Prediction
from annotate.geometry.prediction.refinement import refine_prediction
from annotate.geometry.prediction.scene import PredictedScene
from annotate.geometry.prediction.transfer import static_tracks, where_strong
from annotate.geometry.prediction.weighing import allowing_for_noise
from annotate.geometry.reference_check import ReferenceMismatchError, check_reference
from annotate.geometry.reference_lens import with_found_lens
from annotate.geometry.refine import refine_cameras
from annotate.geometry.scale import arc_length_ratio, to_reference_scale
from annotate.geometry.sensor.adjustment import held_to_sensor
from annotate.geometry.sensor.recording import Recording
from annotate.geometry.solution import ChunkSolution, Solution
from annotate.geometry.stitch import stitch
from annotate.geometry.strays import judge_tracks
from annotate.geometry.tracking.join import join_tracks
from annotate.geometry.tracking.keyframes import choose_keyframes
from annotate.geometry.tracking.table import Tracks
from annotate.geometry.whole_clip import close_loops, join_chunks
from clipset.cameras import centres
from clipset.formats.pose_file import Trajectory

__all__ = ["ChunkSolution", "ReferenceMismatchError", "Solution", "solve_clip"]

_MIN_ANCHORS_PER_FRAME = 10
# Tracks that the cameras miss by more than this have worse depths than a network.
_MAX_ANCHOR_PIXELS = 1.0
_UNTRACKED = "no feature could be followed from one frame to the next"


def solve_clip(
    chunks: list[range],
    geometries: Sequence[Geometry] | None,
    tracks: Sequence[Tracks] | None,
    reference: Trajectory | None,
    *,
    intrinsics: KnownIntrinsics = None,
    recording: Recording | None = None,
    keep_reference: bool = False,
    refine: bool = True,
    check: bool = True,
) -> Solution:
    """Raises `GeometryError` where the chunks cannot be joined, or `check` fails.

    Refinement and checks need `tracks`. `geometries` may be None with `keep_reference`.
    `intrinsics` are for a clip whose lens is known, but which has no `reference`. A sensor's
    `recording` takes part in refining cameras that rest on tracks alone.
    """
    intrinsics = reference.intrinsics if reference else intrinsics
    sparse = [each for each in geometries or [] if isinstance(each, SparseGeometry)]
    is_dense, joined = geometries is not None and not sparse, None
    if keep_reference and reference:
        solution, is_scaled = _reference_solution(chunks, geometries, reference)
    elif keep_reference or geometries is None:
        raise ValueError("cameras must come from the reference or from the chunks")
    elif sparse and tracks:
        solution, joined = join_chunks(chunks, sparse, tracks, intrinsics)
    else:
        solution = stitch(chunks, geometries)

    if tracks:
        if joined is None:
            static = tracks if geometries is None else map(_static, geometries, tracks)
            joined = join_tracks(chunks, list(static))
        if reference:
            may_distort = refine or not keep_reference
            scores = check_reference(reference, joined, enforce=check, may_distort=may_distort)
            solution = replace(solution, scores=scores)
        if keep_reference:
            solution = with_found_lens(solution, joined) if refine else solution
            solution = _measured(solution, joined, choose_keyframes(joined))
            if check and not is_dense and not len(joined) and joined.frame_count > 1:
                raise GeometryError(_UNTRACKED)
            solution = solution if is_dense and is_scaled else _only_with_anchors(solution)
        elif geometries is not None and is_dense:
            solution = _with_network(solution, geometries, joined, intrinsics, refine, check)
        else:
            solution = _with_tracks_alone(solution, joined, intrinsics, recording, refine, check)
            solution = _with_sightings(solution, joined, tracks)

    if is_dense and not refine:
        solution = replace(solution, anchors=None)
    if reference and not keep_reference:
        solution = to_reference_scale(solution, reference.camera_from_world)
    return solution


def _with_tracks_alone(
    solution: Solution,
    tracks: Tracks,
    intrinsics: KnownIntrinsics,
    recording: Recording | None,
    refine: bool,
    check: bool,
) -> Solution:
    if refine:
        solution, tracks = close_loops(solution, tracks)
    keyframes = choose_keyframes(tracks)
    is_tracked = _is_tracked(tracks, keyframes)
    if check and not is_tracked and tracks.frame_count > 1:
        raise GeometryError(_UNTRACKED)
    if refine and is_tracked:
        solution = refine_cameras(solution, tracks, keyframes, intrinsics)
    solution = _measured(solution, tracks, keyframes)
    if check and is_tracked:
        check_support(solution.scores)
    may_hold = recording if refine and is_tracked else None
    if may_hold and (held := held_to_sensor(solution, tracks, may_hold, intrinsics is not None)):
        solution = _measured(held, tracks, keyframes)
    if check:
        check_certainty(solution.scores, has_sensor="metres_per_unit" in solution.scores)
    return solution


def _with_network(
    solution: Solution,
    geometries: Sequence[Geometry],
    tracks: Tracks,
    intrinsics: KnownIntrinsics,
    refine: bool,
    check: bool,
) -> Solution:
    """A lack of tracks says nothing against a network."""
    tracks = where_strong(tracks)
    if refine:
        scene = PredictedScene.of(solution, geometries)
        solution = refine_prediction(solution, scene, tracks, intrinsics)
    solution = _measured(solution, tracks, choose_keyframes(tracks))
    if check:
        check_fit(allowing_for_noise(solution.scores, solution.scores))
    misfit = max(solution.scores.get(name, 0) for name in ("track_error", "reprojection_error"))
    if misfit > _MAX_ANCHOR_PIXELS:
        solution = replace(solution, anchors=[Anchors.none()] * len(solution.chunks))
    return solution


def _is_tracked(tracks: Tracks, keyframes: np.ndarray) -> bool:
    return tracks.in_frames(keyframes).split()[0].track_count > 0


def _static(geometry: Geometry, tracks: Tracks) -> Tracks:
    if isinstance(geometry, SparseGeometry):
        return tracks.only(geometry.is_static)
    return tracks.only(static_tracks(Prediction.of(geometry), tracks))


def _reference_solution(
    chunks: list[range], geometries: Iterable[Geometry] | None, reference: Trajectory
) -> tuple[Solution, bool]:
    """The reference's cameras, and whether the depth of the `geometries` is in their scale."""
    path = centres(reference.camera_from_world)
    moves = arc_length_ratio(path, path) is not None
    depth_scales, is_scaled = np.ones(len(chunks)), False
    if geometries is not None:
        own = to_reference_scale(stitch(chunks, geometries), reference.camera_from_world)
        depth_scales, is_scaled = own.depth_scales, own.scale_source == "reference"
    return Solution(
        np.array(reference.camera_from_world),
        np.array(reference.intrinsics),
        chunks,
        depth_scales,
        chunk_has_parallax=np.full(len(chunks), moves),
        scale_source="reference" if moves else "none",
    ), is_scaled or not moves


def _measured(solution: Solution, tracks: Tracks, keyframes: np.ndarray) -> Solution:
    """With the anchors and the scores that `tracks` give under its cameras."""
    if not _is_tracked(tracks, keyframes):
        return replace(solution, anchors=[Anchors.none()] * len(solution.chunks))
    views, unit = solution.views(tracks.in_frames(keyframes), keyframes)
    scene = Reconstruction(views[keyframes], keyframes, tracks)
    anchors = [scene.anchors(views, chunk).scaled(unit) for chunk in solution.chunks]
    return replace(solution, anchors=anchors, scores=solution.scores | camera_scores(scene, views))


def _with_sightings(solution: Solution, static: Tracks, tracks: Sequence[Tracks]) -> Solution:
    """`tracks` are all of each chunk's, with those that were left out of the cameras."""
    if not solution.has_parallax or not solution.anchors:
        return solution
    keyframes = choose_keyframes(static)
    views, _ = solution.views(static.in_frames(keyframes), keyframes)
    anchors = [
        replace(own, sightings=judge_tracks(views[chunk], seen))
        for own, chunk, seen in zip(solution.anchors, solution.chunks, tracks, strict=True)
    ]
    return replace(solution, anchors=anchors)


def _only_with_anchors(solution: Solution) -> Solution:
    """Under reference cameras, a chunk has parallax if its tracks could be given depths."""
    counts = np.array([len(anchors.depth) for anchors in solution.anchors or []])
    has_parallax = counts >= _MIN_ANCHORS_PER_FRAME * np.array(list(map(len, solution.chunks)))
    has_parallax &= solution.chunk_has_parallax
    depth_scales = solution.depth_scales * has_parallax
    return replace(solution, chunk_has_parallax=has_parallax, depth_scales=depth_scales)
