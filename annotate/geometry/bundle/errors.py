"""How well cameras explain tracks."""

import numpy as np
from jaxtyping import Bool, Float

from annotate.geometry.bundle.model import Projection
from annotate.geometry.tracking.table import weighted_median

PerTrack = Float[np.ndarray, "track"]

_ERROR_FLOOR_PIXELS = 0.1
_OUTLIER_PIXELS = 3.0


def track_errors(fit: Projection) -> PerTrack:
    """RMS reprojection errors in pixels, allowing for each landmark's three unknowns."""
    spare = np.maximum(fit.tracks.lengths - 1.5, 0.5)
    return np.sqrt(fit.tracks.sum_by_track(fit.squared_errors) / spare)


def typical_error(fit: Projection, counts: Bool[np.ndarray, "track"] | bool = True) -> float:
    """The geometric mean of the tracks' errors, in which all outliers are equally bad."""
    return float(np.exp(np.average(_log_errors(fit), weights=_track_weights(fit) * counts)))


def gain_standard_error(one: Projection, other: Projection) -> float:
    """The standard error of the relative difference between two fits' typical errors."""
    differences = _log_errors(one) - _log_errors(other)
    shares = _track_weights(one) / _track_weights(one).sum()
    return float(np.linalg.norm(shares * (differences - shares @ differences)))


def median_by_track(fit: Projection, values: PerTrack) -> float:
    """The median over observations of something known for each track."""
    return weighted_median(values, _track_weights(fit))


def frame_errors(fit: Projection) -> Float[np.ndarray, "frame"]:
    """Each frame's median error in pixels; NaN where it sees nothing."""
    medians = np.full(fit.tracks.frame_count, np.nan)
    for frame in np.flatnonzero(np.diff(fit.tracks.frame_starts)).tolist():
        rows = fit.tracks.rows_of(frame)
        medians[frame] = weighted_median(fit.squared_errors[rows], fit.tracks.weight[rows])
    return np.sqrt(medians)


def is_inlier(fit: Projection) -> Bool[np.ndarray, "track"]:
    errors = track_errors(fit)
    return (fit.tracks.lengths >= 2) & (errors <= max(3 * median_by_track(fit, errors), 0.5))


def parallax_angles(fit: Projection) -> PerTrack:
    """The widest angle in radians, at each landmark, between its first view and another."""
    tracks, landmarks = fit.tracks, fit.landmarks
    baseline = fit.views.centre[tracks.frame] - landmarks.origin.T[tracks.track]
    across = np.linalg.norm(np.cross(baseline, landmarks.direction.T[tracks.track]), axis=1)
    widest = np.zeros(tracks.track_count)
    np.maximum.at(widest, tracks.track, across)
    return np.arctan(widest * landmarks.inverse_range)


def _log_errors(fit: Projection) -> PerTrack:
    return np.log(np.hypot(np.minimum(track_errors(fit), _OUTLIER_PIXELS), _ERROR_FLOOR_PIXELS))


def _track_weights(fit: Projection) -> PerTrack:
    return np.maximum(fit.tracks.lengths - 1, 0) * fit.tracks.mean_by_track(fit.tracks.weight)
