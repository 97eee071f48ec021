"""Bundle adjustment of a whole clip, kept only where held-out tracks gain by it."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Int

from annotate.geometry.bundle.adjust import Freedom, adjust, typical_distance
from annotate.geometry.bundle.model import Views
from annotate.geometry.bundle.scene import Scene
from annotate.geometry.bundle.selection import Model, fit_optics
from annotate.geometry.lens import Lens
from annotate.geometry.solution import Solution
from annotate.geometry.tracking.table import Tracks
from clipset.cameras import relative_to_first
from clipset.posefile import Trajectory


def refine_cameras(
    solution: Solution,
    tracks: Tracks,
    keyframes: Int[np.ndarray, "keyframe"],
    reference: Trajectory | None,
) -> Solution:
    """`solution` with one lens for the whole clip. Of `reference`, only intrinsics are read."""
    can_shift = _can_shift(solution)
    # Each standstill gets a keyframe of its own, which says where it is.
    keyframes = np.union1d(keyframes, np.flatnonzero(can_shift[:-1] & ~can_shift[1:]) + 1)
    key_tracks = tracks.in_frames(keyframes)
    views, unit = solution.views(key_tracks, keyframes)
    start = _with_one_lens(views, reference)
    freedom = Freedom(
        focal="fixed" if reference else "shared",
        stations=np.cumsum(can_shift | np.r_[True, can_shift[:-1]])[keyframes],
    )
    before = Model(views[keyframes], freedom, key_tracks)
    after = fit_optics(start[keyframes], freedom, key_tracks, hint=views[keyframes])
    gain = max(1 - after.error / before.error, 0.0)
    solution = replace(solution, scores=solution.scores | {"refinement_gain": gain})
    if not gain:
        return solution

    # Having given their verdict, the held-out tracks join in.
    best = adjust(after.views, key_tracks, after.freedom).views
    scene = Scene(best.scaled(1 / typical_distance(best, key_tracks)), keyframes, tracks)
    views = scene.place_all_frames(start.focal, can_shift, after.freedom.focal == "zooming")
    camera_from_world = relative_to_first(views.scaled(unit).camera_from_world)
    return replace(
        solution, camera_from_world=camera_from_world, intrinsics=views.intrinsics, lens=views.lens
    )


def _can_shift(solution: Solution) -> Bool[np.ndarray, "frame"]:
    can_shift = np.zeros(solution.chunks[-1].stop, bool)
    for chunk, has_parallax in zip(solution.chunks, solution.chunk_has_parallax, strict=True):
        can_shift[chunk] |= has_parallax
    return can_shift


def _with_one_lens(views: Views, reference: Trajectory | None) -> Views:
    """A plain pinhole: whether the clip needs more is decided anew, on all of its tracks."""
    size = views.lens.size
    if reference:
        return Views.of(views.camera_from_world, reference.intrinsics, size)
    # Pixels are square, though a network gives each axis a focal length of its own.
    focal = np.full_like(views.focal, np.median(views.focal))
    return replace(views, focal=focal, lens=Lens(size, views.lens.principal))
