"""From a clip's chunks to its final cameras: stitch, refine, check, scale."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from annotate.geometry.bundle.adjust import typical_distance
from annotate.geometry.bundle.model import Views
from annotate.geometry.bundle.scene import Scene
from annotate.geometry.camera_checks import camera_scores, check_cameras
from annotate.geometry.chunk_cameras import SparseGeometry, estimate_cameras
from annotate.geometry.interface import Anchors, Geometry, GeometryError
from annotate.geometry.lens import Lens
from annotate.geometry.reference_check import ReferenceMismatchError, check_reference
from annotate.geometry.refine import refine_cameras
from annotate.geometry.scale import arc_length_ratio, rescale_path, run_ratios
from annotate.geometry.solution import ChunkSolution, Solution
from annotate.geometry.stitch import owner_of_frames, stitch
from annotate.geometry.tracking.join import join_tracks
from annotate.geometry.tracking.keyframes import choose_keyframes
from annotate.geometry.tracking.table import Tracks
from clipset.cameras import centres, relative_to_first
from clipset.posefile import Trajectory

__all__ = ["ChunkSolution", "ReferenceMismatchError", "Solution", "solve_clip"]

_MIN_ANCHORS_PER_FRAME = 10


def solve_clip(
    chunks: list[range],
    geometries: Sequence[Geometry] | None,
    tracks: Sequence[Tracks] | None,
    reference: Trajectory | None,
    *,
    keep_reference: bool = False,
    refine: bool = True,
    check: bool = True,
) -> Solution:
    """Raises `GeometryError` where the chunks cannot be joined, or `check` fails.

    Refinement and checks need `tracks`. `geometries` may be None with `keep_reference`.
    """
    tracks = list(tracks) if tracks else None
    is_dense = geometries is not None and not isinstance(geometries[0], SparseGeometry)
    solution = None
    if geometries is not None:
        should_test = tracks and refine and is_dense and not keep_reference
        solution = _stitched(chunks, geometries, tracks if should_test else None, reference)
    if keep_reference:
        assert reference is not None
        solution = _with_reference_cameras(chunks, solution, reference)
    assert solution is not None
    if tracks:
        solution = _fitted_to_tracks(
            solution, join_tracks(chunks, tracks), reference, keep_reference, refine, check
        )
    if is_dense and not refine:
        solution = replace(solution, anchors=None)
    return solution if keep_reference else _scaled(solution, reference)


def _stitched(
    chunks: list[range],
    geometries: Sequence[Geometry],
    tracks: list[Tracks] | None,
    reference: Trajectory | None,
) -> Solution:
    """With `tracks`, a chunk in which they show no parallax loses its translation and depth."""
    lenses = []

    def each_chunk() -> Iterator[Geometry]:
        for index, chunk in enumerate(chunks):
            geometry = geometries[index]
            if tracks:
                known = reference.intrinsics[chunk] if reference else None
                with suppress(GeometryError):
                    own = estimate_cameras(tracks[index], known, start=geometry.camera_from_world)
                    geometry = geometry if own.has_parallax else own
            if isinstance(geometry, SparseGeometry):
                lenses.append(geometry.lens)
            yield geometry

    path = stitch(chunks, each_chunk())
    lenses.sort(key=lambda lens: lens.distortion)
    return Solution(
        relative_to_first(path.camera_from_world),
        path.intrinsics,
        scale_source="none",
        scores={},
        lens=lenses[len(lenses) // 2] if lenses else _PINHOLE,
        chunks=chunks,
        anchors=None,
        depth_scales=path.depth_scales,
        chunk_has_parallax=path.has_parallax,
    )


_PINHOLE = Lens((1, 1), np.array([0.5, 0.5]))


def _with_reference_cameras(
    chunks: list[range], own: Solution | None, reference: Trajectory
) -> Solution:
    depth_scales = np.ones(len(chunks))
    path = centres(reference.camera_from_world)
    ratio = arc_length_ratio(centres(own.camera_from_world) if own else path, path)
    if own and ratio:
        depth_scales = own.depth_scales * ratio
    return Solution(
        np.array(reference.camera_from_world),
        np.array(reference.intrinsics),
        scale_source="reference" if ratio else "none",
        scores={},
        lens=_PINHOLE,
        chunks=chunks,
        anchors=None,
        depth_scales=depth_scales,
        chunk_has_parallax=np.full(len(chunks), ratio is not None),
    )


def _fitted_to_tracks(
    solution: Solution,
    tracks: Tracks,
    reference: Trajectory | None,
    keep_reference: bool,
    refine: bool,
    check: bool,
) -> Solution:
    """`solution` with anchors and scores, and with refined cameras unless they are to be kept."""
    chunks, keyframes = solution.chunks, choose_keyframes(tracks)
    if not tracks.in_frames(keyframes).compact().track_count:
        if check and tracks.frame_count > 1:
            raise GeometryError("no feature could be followed from one frame to the next")
        return replace(solution, anchors=[Anchors.none()] * len(chunks))

    scores: dict[str, float] = {}
    known = None
    if reference:
        known = Views.of(reference.camera_from_world, reference.intrinsics, tracks.size)
        scores |= check_reference(known, tracks, keyframes, enforce=check)
    views = Views.of(solution.camera_from_world, solution.intrinsics, tracks.size)
    if solution.lens is not _PINHOLE:
        views = replace(views, focal=views.focal / solution.lens.magnification, lens=solution.lens)
    unit = typical_distance(views[keyframes], tracks.in_frames(keyframes))
    views = views.scaled(1 / unit)
    if refine and not keep_reference:
        can_shift = solution.chunk_has_parallax[owner_of_frames(chunks)]
        refinement = refine_cameras(views, tracks, keyframes, can_shift, known)
        views, scores["refinement_gain"] = refinement.views, refinement.gain
        solution = replace(
            solution,
            camera_from_world=relative_to_first(views.scaled(unit).camera_from_world),
            intrinsics=views.intrinsics,
            lens=views.lens,
        )

    scene = Scene(views[keyframes], keyframes, tracks)
    scores |= camera_scores(scene, views)
    if check and not keep_reference:
        check_cameras(scores)
    anchors = [scene.anchors(views, chunk).scaled(unit) for chunk in chunks]
    has_parallax = solution.chunk_has_parallax
    if keep_reference:
        counts = [len(own.depth) / len(chunk) for own, chunk in zip(anchors, chunks, strict=True)]
        has_parallax = has_parallax & (np.array(counts) >= _MIN_ANCHORS_PER_FRAME)
    anchors = [
        own if has else Anchors.none() for own, has in zip(anchors, has_parallax, strict=True)
    ]
    return replace(solution, scores=scores, anchors=anchors, chunk_has_parallax=has_parallax)


def _scaled(solution: Solution, reference: Trajectory | None) -> Solution:
    if reference is None:
        return solution
    owner = owner_of_frames(solution.chunks)
    paths = centres(solution.camera_from_world), centres(reference.camera_from_world)
    ratios = run_ratios(*paths, solution.chunk_has_parallax, owner)
    if ratios is None:
        return solution
    anchors = solution.anchors and list(map(Anchors.scaled, solution.anchors, ratios))
    return replace(
        solution,
        camera_from_world=rescale_path(solution.camera_from_world, ratios[owner]),
        scale_source="reference",
        anchors=anchors,
        depth_scales=solution.depth_scales * ratios,
    )
