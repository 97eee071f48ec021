"""Deciding what moved: a translating camera, a rotating one, or a thing in view."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from jaxtyping import Bool

from annotate.geometry.bundle.adjust import FreeParameters, triangulate
from annotate.geometry.bundle.errors import is_inlier, median_by_track, track_errors, typical_error
from annotate.geometry.bundle.lens_options import with_every_option
from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.bundle.selection import Candidate, select_lens_model
from annotate.geometry.mapping.incremental import chain_rotations, weakest_overlap
from annotate.geometry.mapping.seed import necker_reversal
from annotate.geometry.tracking.movers import Group, crowded, share_of, suspect_groups
from annotate.geometry.tracking.table import Tracks

Start = Callable[[Tracks, FreeParameters, int], CameraSet]
"""Rough views of a translating camera, from nothing but the given tracks and a seed's number."""

SAMPLE_TRACKS = 120
"""For each frame. More would change no decision, and the whole clip is adjusted on all."""

# A rotation that explains the tracks this well, in pixels, leaves no parallax to measure.
_STILL_PIXELS = 0.2
# Even without parallax, free depths absorb a part of the tracks' noise.
_PARALLAX_GAIN, _CLEAR_PARALLAX_GAIN = 2.0, 2.5
# Less is asked where the rotation needed a zoom or distortion, and the path did not.
_SIMPLER_GAIN = 1.3

# Only a short path can fit its tracks in a wrong shape, and there rivals cost little.
_SHORT_PATH_KEYFRAMES = 20
_RIVAL_GAIN = 1.05
_RIVAL_TRACKS = 60
_ZOOM_SUSPECTED_GAIN = 1.05

_MAX_MOVERS = 3
# A smaller group is left to the robust loss, and a larger one is the scene.
_MIN_SHARE, _MAX_SHARE = 0.1, 0.7
_MIN_SHARED = 20
"""Without the group, every frame must still share this many tracks with an earlier one."""
_SLIGHT_BIAS, _BIAS = 1.05, 1.3
"""A group moves if it raises the error of the rest by this factor."""
_MISFIT = 8.0
"""Or if it raises it at all, and fits this much worse. Near things fit a few times worse."""


def fit_motion(
    guess: CameraSet, tracks: Tracks, free: FreeParameters, start: Start
) -> tuple[Candidate, Bool[np.ndarray, "track"]]:
    """A pure rotation, unless a translating camera fits far better; and the static tracks.

    The lens is only chosen as far as this decision needs it. The whole clip chooses it in full.
    """
    is_static = np.ones(tracks.track_count, bool)
    sample = tracks.thinned(SAMPLE_TRACKS)
    rotating = _fit_rotating(guess, sample, free)
    if rotating.frame_error < _STILL_PIXELS:
        return rotating, is_static

    translating = _fit_translating(sample, free, start)
    static = tracks
    for _ in range(_MAX_MOVERS):
        movers = (
            g for g in _suspects(translating, static) if _biases(g, translating, static, start)
        )
        if (mover := next(movers, None)) is None:
            break
        is_static &= ~mover
        static = tracks.only(is_static)
        sample = static.thinned(SAMPLE_TRACKS)
        translating = _fit_translating(sample, free, start)
    if not is_static.all():
        rotating = _fit_rotating(guess, sample, free)

    lenient = with_every_option(rotating.free)
    best_turn = (
        rotating if free.is_lens_final else Candidate.fitted(rotating.views, lenient, sample)
    )
    if translating.frame_error * _CLEAR_PARALLAX_GAIN < best_turn.frame_error:
        return translating, is_static

    rotating = select_lens_model(chain_rotations(guess, sample), rotating.free, sample)
    if rotating.frame_error < _STILL_PIXELS and rotating.free.focal != "zooming":
        return rotating, is_static
    translating = select_lens_model(translating.views, translating.free, sample)
    is_simpler = translating.free.lens_terms < rotating.free.lens_terms
    gain = _SIMPLER_GAIN if is_simpler else _PARALLAX_GAIN
    has_parallax = translating.frame_error * gain < rotating.frame_error
    return translating if has_parallax else rotating, is_static


def _fit_translating(tracks: Tracks, free: FreeParameters, start: Start) -> Candidate:
    views = _best_start(tracks, free, start)
    model = _fitted(views, free, tracks)
    if free.focal == "fixed" or free.is_lens_final:
        return model
    # A zoom shows all over the picture. What only outliers gain by is a thing that moves.
    inliers = tracks.only(is_inlier(triangulate(model.views, tracks)))
    trial = Candidate.fitted(model.views, replace(model.free, focal="zooming"), inliers)
    if trial.error * _ZOOM_SUSPECTED_GAIN > replace(model, tracks=inliers).error:
        return model
    # A zoom that was taken for a step forward is not undone by adjusting: it needs its own start.
    zoomed = start(tracks, FreeParameters("zooming"), 0)
    return select_lens_model(views, model.free, tracks, hint=zoomed)


def _fitted(views: CameraSet, free: FreeParameters, tracks: Tracks) -> Candidate:
    """Adjusted, with the distortion too if `views` were grown with one."""
    return Candidate.fitted(views, replace(free, distortion=bool(views.lens.distortion)), tracks)


def _best_start(tracks: Tracks, free: FreeParameters, start: Start) -> CameraSet:
    """The first seed's views, unless another's, or their near and far swapped, fit clearly better.

    A seed that took rotation for translation gives a wrong path whose errors pass every check.
    """
    first = start(tracks, free, 0)
    if tracks.frame_count > _SHORT_PATH_KEYFRAMES:
        return first
    sample = tracks.thinned(_RIVAL_TRACKS)
    own = _fitted(first, free, sample).overall
    others = start(sample, free, 1), necker_reversal(own)
    rival = min((_fitted(each, free, sample).overall for each in others), key=typical_error)
    return rival.views if typical_error(rival) * _RIVAL_GAIN < typical_error(own) else first


def _fit_rotating(guess: CameraSet, tracks: Tracks, free: FreeParameters) -> Candidate:
    one_centre = replace(free, centre_ids=np.zeros(len(guess), int))
    return Candidate.fitted(chain_rotations(guess, tracks), one_centre, tracks)


def _suspects(model: Candidate, tracks: Tracks) -> Iterator[Group]:
    yield from suspect_groups(tracks)
    yield crowded(~is_inlier(triangulate(model.views, tracks)), tracks)


def _biases(group: Group, model: Candidate, tracks: Tracks, start: Start) -> bool:
    """Whether the cameras are better off without `group`.

    A rigid thing that passes by can be mistaken for a near one, and no robust loss objects. But
    to fit it, the cameras must fit the rest worse than they could.
    """
    if not _MIN_SHARE < share_of(group, tracks) < _MAX_SHARE:
        return False
    rest = tracks.only(~group).thinned(SAMPLE_TRACKS)
    if weakest_overlap(rest.split()[0])[1] < _MIN_SHARED:
        return False
    fits = (triangulate(model.views, part.compact()) for part in (tracks.only(group), rest))
    group_error, usual_error = (median_by_track(fit, track_errors(fit)) for fit in fits)
    biased = Candidate(model.views, model.free, rest).error
    bias = biased / Candidate.fitted(model.views, model.free, rest).error
    # Cameras that have followed the group may be too far off for adjusting to bring them back.
    if bias <= _BIAS and (bias > _SLIGHT_BIAS or usual_error > _BIAS * group_error):
        anew = start(rest, replace(model.free, distortion=False, readout=False), 0)
        bias = max(bias, biased / Candidate.fitted(anew, model.free, rest).error)
    return bias > _BIAS or (bias > 1 and group_error > _MISFIT * usual_error)
