"""Choosing the simplest camera model that held-out tracks allow."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from annotate.geometry.bundle.adjust import Freedom, adjust, triangulate
from annotate.geometry.bundle.errors import median_by_track, track_errors, typical_error
from annotate.geometry.bundle.incremental import chain_rotations
from annotate.geometry.bundle.model import Views
from annotate.geometry.tracking.table import Tracks

# The share by which each further freedom must lower the held-out error.
_READOUT_GAIN = 0.02
_DISTORTION_GAIN = 0.01
_FOCAL_GAIN = 0.02
_ZOOM_GAIN = 0.3
_MAX_DISTORTION = 0.5
_MIN_TRACKS_TO_JUDGE = 10

# A turn that explains the tracks this well, in pixels, leaves no parallax to measure.
_STILL_PIXELS = 0.4
# Even without parallax, free depths absorb a part of the tracks' noise.
_PARALLAX_GAIN = 2.0


@dataclass(frozen=True)
class Model:
    views: Views
    freedom: Freedom
    error: float
    """The typical error of the held-out tracks, in pixels."""
    median_error: float
    """Their median error, which a moving minority does not change."""

    @classmethod
    def judged(cls, views: Views, freedom: Freedom, tracks: Tracks) -> "Model":
        held_out = tracks.split()[1]
        is_enough = held_out.track_count >= _MIN_TRACKS_TO_JUDGE
        fit = triangulate(views, held_out if is_enough else tracks.compact())
        return cls(views, freedom, typical_error(fit), median_by_track(fit, track_errors(fit)))

    @classmethod
    def fitted(cls, views: Views, freedom: Freedom, tracks: Tracks) -> "Model":
        return cls.judged(adjust(views, tracks.split()[0], freedom).views, freedom, tracks)


def fit_optics(model: Model, tracks: Tracks, zoomed: Views | None = None) -> Model:
    """Frees shutter, distortion and focal length in turn, and keeps each freedom that pays.

    `zoomed` is a start for a focal length that varies.
    """

    def freed(model: Model, gain: float, freedom: Freedom, start: Views | None = None) -> Model:
        if freedom == model.freedom:
            return model
        trial = Model.fitted(start or model.views, freedom, tracks)
        is_plausible = abs(trial.views.lens.distortion) < _MAX_DISTORTION
        return trial if is_plausible and trial.error < (1 - gain) * model.error else model

    model = freed(model, _READOUT_GAIN, replace(model.freedom, readout=True))
    model = freed(model, _DISTORTION_GAIN, replace(model.freedom, distortion=True))
    model = freed(model, _FOCAL_GAIN, replace(model.freedom, focal="shared"))
    return freed(model, _ZOOM_GAIN, replace(model.freedom, focal="zooming"), zoomed)


def fit_motion(
    guess: Views, tracks: Tracks, freedom: Freedom, moving: Callable[[], Views]
) -> Model:
    """A camera that only turns, unless one that starts from `moving()` is far better."""
    on_one_spot = replace(freedom, stations=np.zeros(len(guess), int))
    turning = Model.fitted(chain_rotations(guess, tracks), on_one_spot, tracks)
    turning = fit_optics(turning, tracks)
    if turning.median_error < _STILL_PIXELS:
        return turning
    general = fit_optics(Model.fitted(moving(), freedom, tracks), tracks)
    import os

    os.environ.get("V") and print(
        "   ratio %.2f / %.2f = %.2f"
        % (turning.median_error, general.median_error, turning.median_error / general.median_error)
    )
    return general if general.median_error * _PARALLAX_GAIN < turning.median_error else turning
