"""Deciding what moved: a translating camera, a rotating one, or a thing in view."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from jaxtyping import Bool

from annotate.geometry.bundle.adjust import FreeParameters, triangulate
from annotate.geometry.bundle.errors import median_by_track, track_errors, typical_error
from annotate.geometry.bundle.incremental import chain_rotations, necker_reversal, weakest_overlap
from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.bundle.selection import Candidate, select_lens_model
from annotate.geometry.tracking.movers import Group, share_of, suspect_groups
from annotate.geometry.tracking.table import HELD_OUT_ONE_IN, Tracks

Start = Callable[[Tracks, FreeParameters, int], CameraSet]
"""Rough views of a translating camera, from nothing but the given tracks and a seed's number."""

# A rotation that explains the tracks this well, in pixels, leaves no parallax to measure.
_STILL_PIXELS = 0.2
# Even without parallax, free depths absorb a part of the tracks' noise.
_PARALLAX_GAIN = 2.0
# Less is asked where the rotation needed a zoom or distortion, and the path did not.
_SIMPLER_GAIN = 1.3

# Only a short path can fit its tracks in a wrong shape, and there rivals cost little.
_SHORT_PATH_KEYFRAMES = 20
_RIVAL_GAIN = 1.05
_RIVAL_SHARED_TRACKS = 60
"""Rivals are compared on a sample that leaves each frame about this many shared tracks."""

_MAX_MOVERS = 3
# A smaller group is left to the robust loss, and a larger one is the scene.
_MIN_SHARE, _MAX_SHARE = 0.1, 0.7
_MIN_SHARED = 20
"""Without the group, every frame must still share this many tracks with an earlier one."""
_BIAS = 1.3
"""A group moves if it raises the error of the rest by this factor."""
_MISFIT = 8.0
"""Or if it raises it at all, and fits this much worse. Near things fit a few times worse."""


def fit_motion(
    guess: CameraSet, tracks: Tracks, free: FreeParameters, start: Start
) -> tuple[Candidate, Bool[np.ndarray, "track"]]:
    """A pure rotation, unless a translating camera fits far better; and the static tracks."""
    is_static = np.ones(tracks.track_count, bool)
    rotating = _fit_rotating(guess, tracks, free)
    if rotating.frame_error < _STILL_PIXELS and rotating.free.focal != "zooming":
        return rotating, is_static

    translating = _fit_translating(tracks, free, start)
    static = tracks
    for _ in range(_MAX_MOVERS):
        movers = (g for g in suspect_groups(static) if _biases(g, translating, static, start))
        if (mover := next(movers, None)) is None:
            break
        is_static &= ~mover
        static = tracks.only(is_static)
        translating = _fit_translating(static, free, start)
    if not is_static.all():
        rotating = _fit_rotating(guess, static, free)

    is_simpler = translating.free.lens_terms < rotating.free.lens_terms
    gain = _SIMPLER_GAIN if is_simpler else _PARALLAX_GAIN
    has_parallax = translating.frame_error * gain < rotating.frame_error
    return translating if has_parallax else rotating, is_static


def _fit_translating(tracks: Tracks, free: FreeParameters, start: Start) -> Candidate:
    # A zoom that was taken for a step forward is not undone by adjusting: it needs its own start.
    zoomed = start(tracks, FreeParameters("zooming"), 0) if free.focal != "fixed" else None
    return select_lens_model(_best_start(tracks, free, start), free, tracks, hint=zoomed)


def _best_start(tracks: Tracks, free: FreeParameters, start: Start) -> CameraSet:
    """The first seed's views, unless another's, or their near and far swapped, fit clearly better.

    A seed that took rotation for translation gives a wrong path whose errors pass every check.
    """
    first = start(tracks, free, 0)
    if tracks.frame_count > _SHORT_PATH_KEYFRAMES:
        return first
    every = max(weakest_overlap(tracks)[1] // _RIVAL_SHARED_TRACKS, 1)
    sample = tracks.only(np.arange(tracks.track_count) // HELD_OUT_ONE_IN % every == 0)
    own = Candidate.fitted(first, free, sample).overall
    others = start(sample, free, 1), necker_reversal(own)
    rivals = (Candidate.fitted(each, free, sample).overall for each in others)
    rival = min(rivals, key=typical_error)
    return rival.views if typical_error(rival) * _RIVAL_GAIN < typical_error(own) else first


def _fit_rotating(guess: CameraSet, tracks: Tracks, free: FreeParameters) -> Candidate:
    one_centre = replace(free, centre_ids=np.zeros(len(guess), int))
    return select_lens_model(chain_rotations(guess, tracks), one_centre, tracks)


def _biases(group: Group, model: Candidate, tracks: Tracks, start: Start) -> bool:
    """Whether the cameras are better off without `group`.

    A rigid thing that passes by can be mistaken for a near one, and no robust loss objects. But
    to fit it, the cameras must fit the rest worse than they could.
    """
    rest = tracks.only(~group)
    share = share_of(group, tracks)
    if not _MIN_SHARE < share < _MAX_SHARE or weakest_overlap(rest.split()[0])[1] < _MIN_SHARED:
        return False
    unbiased = Candidate.fitted(start(rest, FreeParameters(model.free.focal), 0), model.free, rest)
    bias = Candidate(model.views, model.free, rest).error / unbiased.error
    fits = (triangulate(model.views, part.compact()) for part in (tracks.only(group), rest))
    group_error, usual_error = (median_by_track(fit, track_errors(fit)) for fit in fits)
    return bias > _BIAS or (bias > 1 and group_error > _MISFIT * usual_error)
