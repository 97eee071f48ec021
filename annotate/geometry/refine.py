"""Bundle adjustment of a whole clip, kept only where held-out tracks gain by it."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Int

from annotate.geometry.bundle.adjust import FreeParameters, adjust, typical_distance
from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.bundle.reconstruction import Reconstruction
from annotate.geometry.bundle.selection import Candidate, select_lens_model
from annotate.geometry.bundle.uncertainty import uncertainty_scores
from annotate.geometry.lens import Lens
from annotate.geometry.mapping.translation import SAMPLE_TRACKS
from annotate.geometry.solution import Solution
from annotate.geometry.tracking.table import Tracks
from clipset.cameras import Intrinsics, relative_to_first

# So many tell one lens from another, however long the clip.
_LENS_OBSERVATIONS = 15_000


def refine_cameras(
    solution: Solution,
    tracks: Tracks,
    keyframes: Int[np.ndarray, "keyframe"],
    intrinsics: Intrinsics | None,
) -> Solution:
    """`solution` with one lens for the whole clip. `intrinsics` are given if they are known."""
    translates = _translating_frames(solution)
    # Each standstill gets a keyframe of its own, which says where it is.
    keyframes = np.union1d(keyframes, np.flatnonzero(translates[:-1] & ~translates[1:]) + 1)
    key_tracks = tracks.in_frames(keyframes)
    views, unit = solution.views(key_tracks, keyframes)
    centred = replace(views, lens=Lens(tracks.size, np.divide(tracks.size, 2)))
    start = with_one_lens(centred, intrinsics)
    free = FreeParameters(
        focal="shared" if intrinsics is None else "fixed",
        centre_ids=np.cumsum(translates | np.r_[True, translates[:-1]])[keyframes],
    )
    sample = key_tracks.thinned(max(SAMPLE_TRACKS, _LENS_OBSERVATIONS // len(keyframes)))
    before = Candidate(views[keyframes], free, sample)
    after = select_lens_model(start[keyframes], free, sample, hint=views[keyframes])
    gain = max(1 - after.error / before.error, 0.0)
    # The held-out tracks have judged the fit, and can now take part in it.
    fit = adjust(after.views, key_tracks, after.free)
    scores = {"refinement_gain": gain, **uncertainty_scores(fit, after.free)}
    solution, best = replace(solution, scores=solution.scores | scores), fit.views
    if not gain:
        return solution

    scene = Reconstruction(best.scaled(1 / typical_distance(best, key_tracks)), keyframes, tracks)
    views = scene.register_all_frames(start.focal, translates, after.free.focal == "zooming")
    camera_from_world = relative_to_first(views.scaled(unit).camera_from_world)
    return replace(
        solution, camera_from_world=camera_from_world, intrinsics=views.intrinsics, lens=views.lens
    )


def _translating_frames(solution: Solution) -> Bool[np.ndarray, "frame"]:
    translates = np.zeros(solution.chunks[-1].stop, bool)
    for chunk, has_parallax in zip(solution.chunks, solution.chunk_has_parallax, strict=True):
        translates[chunk] |= has_parallax
    return translates


def with_one_lens(views: CameraSet, intrinsics: Intrinsics | None) -> CameraSet:
    """A plain pinhole: whether the clip needs more is decided anew, on all of its tracks."""
    size = views.lens.size
    if intrinsics is not None:
        return CameraSet.of(views.camera_from_world, intrinsics, size)
    # Pixels are square, though a network gives each axis a focal length of its own.
    focal = np.full_like(views.focal, np.median(views.focal))
    return replace(views, focal=focal, lens=Lens(size, views.lens.principal))
