"""Choosing the simplest camera model that held-out tracks allow."""

from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter

import numpy as np

from annotate.geometry.bundle.adjust import FreeParameters, adjust, triangulate
from annotate.geometry.bundle.curvature import Curvature
from annotate.geometry.bundle.errors import frame_errors, gain_standard_error, typical_error
from annotate.geometry.bundle.lens_options import (
    DISTORTION,
    OPTIONS,
    PRINCIPAL,
    REVERSAL_GAIN,
    ZOOM,
    LensOption,
    with_every_option,
)
from annotate.geometry.bundle.model import CameraSet, Projection
from annotate.geometry.bundle.rivals import cropped_starts, necker_reversal
from annotate.geometry.threads import map_in_threads
from annotate.geometry.tracking.table import Tracks

_STANDARD_ERRORS = 2.0
# One step of a robust fit foresees at least this share of what an option gains in the end.
_FORESEEN_SHARE = 0.25
_LEAST_FORESEEN = 1e-3
# Other starts are tried where an option gains clearly. Only a real lens gains more than half.
_CLEAR_GAIN, _WIDE_LENS_GAIN = 0.08, 0.5
_MIN_TRACKS_TO_JUDGE = 10


@dataclass(frozen=True)
class Candidate:
    """Cameras under one model of motion and lens, judged on the held-out ones of `tracks`."""

    views: CameraSet
    free: FreeParameters
    tracks: Tracks

    @cached_property
    def overall(self) -> Projection:
        return triangulate(self.views, self.tracks.compact())

    @cached_property
    def held_out(self) -> Projection:
        tracks = self.tracks.split()[1]
        is_enough = tracks.track_count >= _MIN_TRACKS_TO_JUDGE
        return triangulate(self.views, tracks) if is_enough else self.overall

    @cached_property
    def error(self) -> float:
        return typical_error(self.held_out)

    @cached_property
    def frame_error(self) -> float:
        """The root mean square of the frames' medians: blind to a passer-by, not to a frame."""
        return float(np.sqrt(np.nanmean(np.square(frame_errors(self.held_out)))))

    @classmethod
    def fitted(cls, views: CameraSet, free: FreeParameters, tracks: Tracks) -> "Candidate":
        return cls(adjust(views, tracks.split()[0], free).views, free, tracks)


def select_lens_model(
    start: CameraSet, free: FreeParameters, tracks: Tracks, hint: CameraSet | None = None
) -> Candidate:
    """Adjusts, then frees whichever of lens, shutter and zoom gains most, while any gains.

    `hint` is an earlier estimate, where each trial starts what it has just freed.
    """
    model = Candidate.fitted(start, free, tracks)
    # A fit without a parameter that it needs may have gone far astray, and foresee nothing.
    origin, unforeseen = start, {DISTORTION, PRINCIPAL, ZOOM}
    while not free.is_lens_final:
        tried = {}
        for option, gain in _foreseen_gains(model).items():
            starts = option.starts(origin, hint)
            is_hinted = option is not ZOOM and starts[0] is not origin
            is_foreseen = gain > max(_FORESEEN_SHARE * option.least_gain(free), _LEAST_FORESEEN)
            if option in unforeseen or is_hinted or is_foreseen:
                tried[option] = starts
        trials = _best_fits(tried, model)
        trials |= _from_rival_starts(model, trials, start if origin is start else None)
        trials = {
            option: trial
            for option, trial in trials.items()
            if _gains(model, trial, option.gain_needed(model.views, trial.views, free))
        }
        if not trials:
            break
        best = min(trials, key=lambda one: typical_error(trials[one].overall) / (1 - one.min_gain))
        model, origin, unforeseen = trials[best], trials[best].views, {ZOOM} & set(trials)
    return model


def _best_fits(
    starts: dict[LensOption, list[CameraSet]], model: Candidate
) -> dict[LensOption, Candidate]:
    """`model` with each option freed, from the best of that option's starts."""

    def fit(option: LensOption, start: CameraSet) -> tuple[float, LensOption, Candidate]:
        trial = Candidate.fitted(start, option.freed(model.free), model.tracks)
        return typical_error(trial.overall), option, trial

    pairs = [(option, start) for option, own in starts.items() for start in own]
    ranked = sorted(map_in_threads(lambda pair: fit(*pair), pairs), key=itemgetter(0))
    return {wanted: next(trial for _, own, trial in ranked if own is wanted) for wanted in starts}


def _from_rival_starts(
    model: Candidate, trials: dict[LensOption, Candidate], start: CameraSet | None
) -> dict[LensOption, Candidate]:
    """A crop, a zoom and a distortion mimic each other, and a zoom can turn a path round."""
    gains = {option: 1 - trial.error / model.error for option, trial in trials.items()}
    mimicked = max(gains.get(option, 0) for option in (DISTORTION, PRINCIPAL, ZOOM))
    rivals: dict[LensOption, list[CameraSet]] = {}
    if model.free.translates and not model.free.prior:
        if start and PRINCIPAL in trials and _CLEAR_GAIN < mimicked < _WIDE_LENS_GAIN:
            rivals[PRINCIPAL] = list(cropped_starts(start))
        if gains.get(ZOOM, 0) > REVERSAL_GAIN:
            rivals[ZOOM] = [necker_reversal(trials[ZOOM].overall, can_zoom=True)]
    return _best_fits({option: [trials[option].views, *rivals[option]] for option in rivals}, model)


def _foreseen_gains(model: Candidate) -> dict[LensOption, float]:
    """For each option that is open, what one step with it would gain. A zoom's is not known."""
    options = [option for option in OPTIONS if option.is_open(model.views, model.free)]
    focal = "shared" if model.free.focal == "fixed" else model.free.focal
    curvature = Curvature(model.overall, replace(with_every_option(model.free), focal=focal))
    present = curvature.gain_with(model.free)
    return {
        option: 0.0 if option is ZOOM else curvature.gain_with(option.freed(model.free)) - present
        for option in options
    }


def _gains(model: Candidate, trial: Candidate, needed: float) -> bool:
    if trial.error >= (1 - needed) * model.error:
        return False
    # The held-out tracks alone are too few to tell a slight gain from chance.
    chance = _STANDARD_ERRORS * gain_standard_error(model.overall, trial.overall)
    return typical_error(trial.overall) < (1 - chance) * typical_error(model.overall)
