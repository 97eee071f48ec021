"""Telling the scene from things that move through it, by the cameras that each would give."""

from dataclasses import replace

import numpy as np

from annotate.geometry.bundle.adjust import FreeParameters, triangulate
from annotate.geometry.bundle.errors import PerTrack, median_by_track, track_errors, typical_error
from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.bundle.selection import Candidate
from annotate.geometry.interface import GeometryError
from annotate.geometry.mapping.incremental import chain_rotations, weakest_overlap
from annotate.geometry.mapping.translation import SAMPLE_TRACKS, Start, fit_translating
from annotate.geometry.tracking.movers import (
    Group,
    among,
    central_figure,
    engulfs,
    is_lone_figure,
    share_of,
    surrounds,
    suspect_groups,
)
from annotate.geometry.tracking.table import Tracks

_MAX_MOVERS = 3
# A smaller group is left to the robust loss, and a larger one is the scene.
_MIN_SHARE, _MAX_SHARE = 0.1, 0.7
_MIN_AROUND = 0.03
"""The least share of the tracks that can speak for a plain scene around a figure."""
_MIN_SHARED = 20
"""Without the group, every frame must still share this many tracks with an earlier one."""
_SLIGHT_BIAS, _BIAS = 1.05, 1.3
"""A group moves if it raises the error of the rest by this factor, and misses their cameras."""
_OFF_FACTOR, _MIN_OFF_PIXELS = 3.0, 0.5
_MISFIT = 8.0
"""Or if it fits them this much worse. Near things fit a few times worse."""


def without_movers(tracks: Tracks, free: FreeParameters, start: Start) -> tuple[Candidate, Group]:
    """A translating camera, and the static tracks."""
    model = fit_translating(tracks.thinned(SAMPLE_TRACKS), free, start)
    is_dropped = np.zeros(tracks.track_count, bool)
    for _ in range(_MAX_MOVERS):
        rest = tracks.only(~is_dropped)
        suspects = *suspect_groups(rest), central_figure(rest)
        movers = (group for group in suspects if _biases(group, model, rest, start))
        if (mover := next(movers, None)) is None:
            break
        is_dropped |= mover
        model = fit_translating(tracks.only(~is_dropped).thinned(SAMPLE_TRACKS), free, start)

    is_moving = _moving(model, tracks, is_dropped)
    if not (is_moving | is_dropped).any():
        return model, ~is_moving
    static = tracks.only(~is_moving).thinned(SAMPLE_TRACKS)
    return Candidate.fitted(model.views, model.free, static), ~is_moving


def follows_figure(model: Candidate, tracks: Tracks) -> bool:
    """Whether `model` explains a lone figure, and misses by far what lies around it."""
    errors, usual = _errors(model, tracks)
    is_missed = errors > max(_MISFIT * usual, _MIN_OFF_PIXELS)
    return share_of(is_missed, tracks) > _MIN_AROUND and is_lone_figure(~is_missed, tracks)


def _errors(model: Candidate, tracks: Tracks) -> tuple[PerTrack, float]:
    """Those of all `tracks`, and the usual one of those that `model` was fitted to."""
    usual = median_by_track(model.overall, track_errors(model.overall))
    return track_errors(triangulate(model.views, tracks)), usual


def _moving(model: Candidate, tracks: Tracks, is_dropped: Group) -> Group:
    """The tracks in the regions that `model`, which was found without `is_dropped`, cannot explain.

    A suspect group holds near things too, and those fit.
    """
    errors, usual = _errors(model, tracks)
    is_off = errors > max(_OFF_FACTOR * usual, _MIN_OFF_PIXELS)
    is_moving = (is_off | is_dropped) & among(is_off | (is_dropped & (tracks.lengths < 2)), tracks)
    # A fault of the lens, which is yet to be chosen, misses by less.
    is_large = share_of(is_moving, tracks) > _MIN_SHARE
    is_clear = is_large and np.median(errors[is_moving & (tracks.lengths >= 2)]) > _MISFIT * usual
    is_scene = is_clear and (surrounds(is_moving, tracks) or engulfs(is_moving, tracks, _MAX_SHARE))
    if is_scene or (is_moving.any() and follows_figure(model, tracks)):
        raise GeometryError("what the cameras follow seems to be a thing that moves, not the scene")
    return is_moving & (is_clear or is_dropped.any())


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
    parts = tracks.only(group).compact(), rest.compact()
    biased = Candidate(model.views, model.free, rest)
    # A figure in front of a scene that shows no depth at all has moved, and the camera has not.
    if surrounds(~group, tracks):
        one_centre = replace(model.free, centre_ids=np.zeros(tracks.frame_count, int))
        turning = Candidate.fitted(chain_rotations(model.views, rest), one_centre, rest)
        if turning.error < _BIAS * biased.error:
            return True
    freed = Candidate.fitted(model.views, model.free, rest)
    bias = _bias(biased, freed)
    # Cameras that have followed the group may be too far off for adjusting to bring them back.
    if bias <= _BIAS and (bias > _SLIGHT_BIAS or _misfit(model.views, *parts) < 1 / _BIAS):
        anew = start(rest, replace(model.free, distortion=False, readout=False), 0)
        rival = Candidate.fitted(anew, model.free, rest)
        if (rival_bias := _bias(biased, rival)) > max(bias, _BIAS):
            freed, bias = rival, rival_bias
    # Where two groups merely disagree, the larger is taken for the scene.
    if bias <= 1 and share_of(group, tracks) > 0.5:
        return False
    return _misfit(freed.views, *parts) > (1 if bias > _BIAS else _MISFIT)


def _misfit(views: CameraSet, group: Tracks, rest: Tracks) -> float:
    """How many times worse than the `rest` the `group` fits."""
    fits = triangulate(views, group), triangulate(views, rest)
    group_error, usual_error = (median_by_track(fit, track_errors(fit)) for fit in fits)
    return group_error / max(usual_error, 1e-9)


def _bias(biased: Candidate, freed: Candidate) -> float:
    """The ratio of their errors, but for the tracks on other movers, which neither explains."""
    fits = biased.held_out, freed.held_out
    least = np.minimum(*map(track_errors, fits))
    is_explained = least <= _OFF_FACTOR * median_by_track(freed.held_out, least)
    return typical_error(fits[0], is_explained) / typical_error(fits[1], is_explained)
