"""One path for a clip whose chunks found their cameras from tracks, with its loops closed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from annotate.geometry.bundle.adjust import FreeParameters, typical_distance
from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.bundle.reconstruction import Reconstruction
from annotate.geometry.chunk_cameras import (
    Deferred,
    KnownIntrinsics,
    SparseGeometry,
    estimate_cameras,
)
from annotate.geometry.mapping.incremental import reconstruct
from annotate.geometry.mapping.links import scale_links
from annotate.geometry.mapping.loops import annealed, closed, loop_candidates
from annotate.geometry.mapping.translation import SAMPLE_TRACKS
from annotate.geometry.solution import Solution
from annotate.geometry.stitch import stitch
from annotate.geometry.tracking.bridges import breaks
from annotate.geometry.tracking.join import join_tracks
from annotate.geometry.tracking.keyframes import choose_keyframes
from annotate.geometry.tracking.places import across_links, around_loops
from annotate.geometry.tracking.table import Tracks
from clipset.cameras import relative_to_first

# Growing one path takes time that is quadratic in its length, so a longer clip stays in chunks.
_MAX_PLACES = 1000
_SURE_SCALE_LINK = 12
_SEAM_PIXELS = 12.0
"""How far apart the two ends of a ring may be where its growth meets itself."""


def join_chunks(
    chunks: list[range],
    geometries: Sequence[SparseGeometry],
    tracks: Sequence[Tracks],
    intrinsics: KnownIntrinsics,
) -> tuple[Solution, Tracks]:
    """The clip's cameras and its static tracks.

    Where a chunk is in pieces, they may each be tied to another chunk. The clip
    is then solved as one.
    """
    deferred = [each for each in geometries if isinstance(each, Deferred)]
    if deferred and len(chunks) > 1:
        joined = _static_tracks(chunks, geometries, tracks)
        if len(joined.pictures) <= _MAX_PLACES:
            bridged = across_links(joined, breaks(joined))
            if len(bridged) > len(joined):
                return _as_one(chunks, bridged, intrinsics, deferred[0].attempt)
    geometries = [
        estimate_cameras(own, None if intrinsics is None else intrinsics[chunk], given.attempt)
        if isinstance(given, Deferred)
        else given
        for chunk, given, own in zip(chunks, geometries, tracks, strict=True)
    ]
    return stitch(chunks, geometries), _static_tracks(chunks, geometries, tracks)


def close_loops(solution: Solution, tracks: Tracks) -> tuple[Solution, Tracks]:
    """Both with the places that the camera came back to joined, if the path allows it."""
    keyframes = choose_keyframes(tracks)
    if min(len(tracks.pictures), len(keyframes)) < 3 or not solution.chunk_has_parallax.all():
        return solution, tracks
    views, unit = solution.views(tracks.in_frames(keyframes), keyframes)
    scene = Reconstruction(views[keyframes], keyframes, tracks)
    if (better := _regrown(scene, views) or _bent(scene, views)) is None:
        return solution, tracks
    views = better.register_all_frames(views.focal, np.ones(len(views), bool), can_zoom=False)
    camera_from_world = relative_to_first(views.scaled(unit).camera_from_world)
    moved = replace(solution, camera_from_world=camera_from_world, intrinsics=views.intrinsics)
    return replace(moved, lens=views.lens), better.tracks


def _regrown(scene: Reconstruction, views: CameraSet) -> Reconstruction | None:
    """The path grown anew, if bridges can be built around the links that may have lost its scale.

    Such a link keeps the cameras' directions, and those tell a place from its look-alikes.
    """
    links = scale_links(scene)
    weak = scene.keyframes[links < _SURE_SCALE_LINK]
    if not len(weak) or len(scene.tracks.pictures) > _MAX_PLACES:
        return None
    tracks = across_links(scene.tracks, np.r_[weak, weak + 1], views.rotation[:, 2])
    if len(tracks) == len(scene.tracks):
        return None
    keyframes = choose_keyframes(tracks)
    sample = tracks.in_frames(keyframes).thinned(SAMPLE_TRACKS).compact()
    grown = reconstruct(views[keyframes], sample, FreeParameters(is_lens_final=True))
    grown = annealed(grown, sample, FreeParameters(), _SEAM_PIXELS)
    regrown = Reconstruction(grown.scaled(1 / typical_distance(grown, sample)), keyframes, tracks)
    return regrown if scale_links(regrown).min() > links.min() else None


def _bent(scene: Reconstruction, views: CameraSet) -> Reconstruction | None:
    """The path bent to close the loops that its cameras point to, if there are any."""
    before = scene.tracks
    pairs = loop_candidates(views, np.array(sorted(before.pictures)))
    pairs = [pair for pair in pairs if not len(before.shared_rows(*pair)[0])]
    tracks = around_loops(before, pairs) if pairs else before
    if len(tracks) == len(before):
        return None
    keyframes, closes = choose_keyframes(tracks), tracks.lengths > before.lengths
    bent = closed(views[keyframes], tracks.in_frames(keyframes), closes, FreeParameters())
    return None if bent is None else Reconstruction(bent, keyframes, tracks)


def _as_one(
    chunks: list[range], tracks: Tracks, intrinsics: KnownIntrinsics, attempt: int
) -> tuple[Solution, Tracks]:
    whole = estimate_cameras(tracks, intrinsics, attempt)
    solution = replace(
        stitch([range(tracks.frame_count)], [whole]),
        chunks=chunks,
        depth_scales=np.ones(len(chunks)),
        chunk_has_parallax=np.full(len(chunks), whole.has_parallax),
    )
    return solution, tracks.only(whole.is_static)


def _static_tracks(
    chunks: list[range], geometries: Sequence[SparseGeometry], tracks: Sequence[Tracks]
) -> Tracks:
    pairs = zip(geometries, tracks, strict=True)
    return join_tracks(chunks, [own.only(geometry.is_static) for geometry, own in pairs])
