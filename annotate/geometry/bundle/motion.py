"""Deciding what moved: the camera along a path, the camera on its spot, or a thing in view."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from jaxtyping import Bool

from annotate.geometry.bundle.adjust import Freedom, triangulate
from annotate.geometry.bundle.errors import median_by_track, track_errors, typical_error
from annotate.geometry.bundle.incremental import chain_rotations, inside_out, weakest_tie
from annotate.geometry.bundle.model import Views
from annotate.geometry.bundle.selection import Model, fit_optics
from annotate.geometry.tracking.layers import Group, share_of, suspect_groups
from annotate.geometry.tracking.table import HELD_OUT_ONE_IN, Tracks

Start = Callable[[Tracks, Freedom, int], Views]
"""Rough views of a camera that travels, from nothing but the given tracks and a seed's number."""

# A turn that explains the tracks this well, in pixels, leaves no parallax to measure.
_STILL_PIXELS = 0.2
# Even without parallax, free depths absorb a part of the tracks' noise.
_PARALLAX_GAIN = 2.0
# Less is asked where the turn needed a zoom or a bent lens, and the path did not.
_SIMPLER_GAIN = 1.3

# Only a short path can fit its tracks in a wrong shape, and there rivals cost little.
_SHORT_PATH_KEYFRAMES = 20
_RIVAL_GAIN = 1.05
_RIVAL_TIE = 60
"""Rivals are compared on a sample that leaves each frame about this many shared tracks."""

_MAX_MOVERS = 3
# A smaller group is left to the robust loss, and a larger one is the scene.
_MIN_SHARE, _MAX_SHARE = 0.1, 0.7
_MIN_TIE = 20
"""Without the group, every frame must still share this many tracks with an earlier one."""
_DRAG = 1.3
"""A group moves if it raises the error of the rest by this factor."""
_MISFIT = 8.0
"""Or if it raises it at all, and fits this much worse. Near things fit a few times worse."""


def fit_motion(
    guess: Views, tracks: Tracks, freedom: Freedom, start: Start
) -> tuple[Model, Bool[np.ndarray, "track"]]:
    """A camera that only turns, unless one that travels is far better; and the static tracks."""
    is_static = np.ones(tracks.track_count, bool)
    turning = _fit_turning(guess, tracks, freedom)
    if turning.frame_error < _STILL_PIXELS and turning.freedom.focal != "zooming":
        return turning, is_static

    travelling = _fit_travelling(tracks, freedom, start)
    static = tracks
    for _ in range(_MAX_MOVERS):
        movers = (
            each for each in suspect_groups(static) if _sways(each, travelling, static, start)
        )
        if (mover := next(movers, None)) is None:
            break
        is_static &= ~mover
        static = tracks.only(is_static)
        travelling = _fit_travelling(static, freedom, start)
    if not is_static.all():
        turning = _fit_turning(guess, static, freedom)

    is_simpler = travelling.freedom.optics < turning.freedom.optics
    gain = _SIMPLER_GAIN if is_simpler else _PARALLAX_GAIN
    has_parallax = travelling.frame_error * gain < turning.frame_error
    return travelling if has_parallax else turning, is_static


def _fit_travelling(tracks: Tracks, freedom: Freedom, start: Start) -> Model:
    # A zoom that was taken for a step forward is not undone by adjusting: it needs its own start.
    zoomed = start(tracks, Freedom("zooming"), 0) if freedom.focal != "fixed" else None
    return fit_optics(_best_start(tracks, freedom, start), freedom, tracks, hint=zoomed)


def _best_start(tracks: Tracks, freedom: Freedom, start: Start) -> Views:
    """The first seed's views, unless another's, or their near and far swapped, fit clearly better.

    A seed that took a turn for a shift gives a wrong path whose errors pass every check.
    """
    first = start(tracks, freedom, 0)
    if tracks.frame_count > _SHORT_PATH_KEYFRAMES:
        return first
    every = max(weakest_tie(tracks)[1] // _RIVAL_TIE, 1)
    sample = tracks.only(np.arange(tracks.track_count) // HELD_OUT_ONE_IN % every == 0)
    own = Model.fitted(first, freedom, sample).overall
    others = start(sample, freedom, 1), inside_out(own)
    rival = min((Model.fitted(each, freedom, sample).overall for each in others), key=typical_error)
    return rival.views if typical_error(rival) * _RIVAL_GAIN < typical_error(own) else first


def _fit_turning(guess: Views, tracks: Tracks, freedom: Freedom) -> Model:
    on_one_spot = replace(freedom, stations=np.zeros(len(guess), int))
    return fit_optics(chain_rotations(guess, tracks), on_one_spot, tracks)


def _sways(group: Group, model: Model, tracks: Tracks, start: Start) -> bool:
    """Whether the cameras are better off without `group`.

    A rigid thing that passes by can be mistaken for a near one, and no robust loss objects. But
    to fit it, the cameras must fit the rest worse than they could.
    """
    rest = tracks.only(~group)
    share = share_of(group, tracks)
    if not _MIN_SHARE < share < _MAX_SHARE or weakest_tie(rest.split()[0])[1] < _MIN_TIE:
        return False
    unswayed = Model.fitted(start(rest, Freedom(model.freedom.focal), 0), model.freedom, rest)
    drag = Model(model.views, model.freedom, rest).error / unswayed.error
    fits = (triangulate(model.views, part.compact()) for part in (tracks.only(group), rest))
    group_error, usual_error = (median_by_track(fit, track_errors(fit)) for fit in fits)
    return drag > _DRAG or (drag > 1 and group_error > _MISFIT * usual_error)
