"""Choosing the simplest camera model that held-out tracks allow."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from annotate.geometry.bundle.adjust import FreeParameters, adjust, triangulate
from annotate.geometry.bundle.errors import frame_errors, gain_standard_error, typical_error
from annotate.geometry.bundle.model import CameraSet, Projection
from annotate.geometry.tracking.table import Tracks

# The share by which each further parameter must lower the held-out error, beyond chance. A slight
# distortion gains little and yet bends a long path; shutter and zoom can mimic other faults.
_MIN_GAINS = {"distortion": 0.0, "focal": 0.02, "readout": 0.04, "zoom": 0.1}
# A hand turns a camera about a point behind it. A longer focal length stands in for that and
# keeps the rotations right; a distortion does not.
_MIN_GAINS_ROTATING = _MIN_GAINS | {"distortion": 0.05, "focal": 0.005}
_STANDARD_ERRORS = 2.0
# A stabiliser's slight breathing, or a zoom that the known intrinsics deny, must matter this much.
_SLIGHT_ZOOM, _DOUBTFUL_ZOOM_GAIN = 1.15, 0.3
_MIN_DISTORTION, _MAX_DISTORTION = 0.008, 0.5
_MAX_READOUT = 1.1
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
    model = plain = Candidate.fitted(start, free, tracks)
    options = [] if free.is_lens_final else list(_MIN_GAINS)
    while True:
        trials = {}
        for option in options:
            if freed := _freed(model.free, option):
                # A fit without a parameter that it needs may have gone far astray.
                origin = start if model is plain else model.views
                origin = _hinted(origin, hint, option) if hint else origin
                trials[option] = Candidate.fitted(origin, freed, tracks)
        options = [
            option for option, trial in trials.items() if _is_better(option, trial, model, free)
        ]
        if not options:
            return model
        model = trials[min(options, key=lambda option: trials[option].error)]
        if "distortion" in trials and "distortion" not in options:
            options.append("distortion")  # A greater fault may have hidden it.


def _freed(free: FreeParameters, option: str) -> FreeParameters | None:
    """`free` with `option`; None if it has that already."""
    match option:
        case "distortion" if not free.distortion:
            return replace(free, distortion=True)
        case "readout" if not free.readout:
            return replace(free, readout=True)
        case "focal" if free.focal == "fixed":
            return replace(free, focal="shared")
        case "zoom" if free.focal != "zooming":
            return replace(free, focal="zooming")
    return None


def _hinted(views: CameraSet, hint: CameraSet, option: str) -> CameraSet:
    if option == "zoom":
        return replace(hint, lens=views.lens)
    if option == "distortion":
        return replace(views, lens=replace(views.lens, distortion=hint.lens.distortion))
    return views


def _is_better(option: str, trial: Candidate, model: Candidate, given: FreeParameters) -> bool:
    lens, focal = trial.views.lens, trial.views.focal[:, 0]
    gain = (_MIN_GAINS if model.free.translates else _MIN_GAINS_ROTATING)[option]
    if option == "zoom" and (given.focal == "fixed" or focal.max() < _SLIGHT_ZOOM * focal.min()):
        gain = _DOUBTFUL_ZOOM_GAIN
    if option == "distortion" and abs(lens.distortion) < _MIN_DISTORTION:
        return False
    is_plausible = abs(lens.distortion) < _MAX_DISTORTION and np.hypot(*lens.readout) < _MAX_READOUT
    if not is_plausible or trial.error >= (1 - gain) * model.error:
        return False
    # The held-out tracks alone are too few to tell a slight gain from chance.
    chance = _STANDARD_ERRORS * gain_standard_error(model.overall, trial.overall)
    return typical_error(trial.overall) < (1 - chance) * typical_error(model.overall)
