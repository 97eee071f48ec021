"""How well cameras explain tracks."""

import numpy as np
from jaxtyping import Bool, Float

from annotate.geometry.bundle.adjust import triangulate
from annotate.geometry.bundle.model import Projection, Views
from annotate.geometry.tracking.table import Tracks

PerTrack = Float[np.ndarray, "track"]

_FINEST_PIXELS = 0.03


def track_errors(fit: Projection) -> PerTrack:
    """Root mean square reprojection errors in pixels, allowing for the landmark's own freedom."""
    spare = np.maximum(fit.tracks.lengths - 1.5, 0.5)
    return np.sqrt(fit.tracks.sum_by_track(fit.squared_errors) / spare)


def typical_error(fit: Projection) -> float:
    """The geometric mean of the tracks' errors: robust, yet moved by every track."""
    logarithms = np.log(np.hypot(track_errors(fit), _FINEST_PIXELS))
    return float(np.exp(np.average(logarithms, weights=_evidence(fit))))


def median_by_track(fit: Projection, values: PerTrack) -> float:
    """The median over observations of something known for each track."""
    return float(np.quantile(values, 0.5, weights=_evidence(fit), method="inverted_cdf"))


def error_on(views: Views, tracks: Tracks) -> float:
    """The typical error of `tracks`, triangulated under `views`."""
    return typical_error(triangulate(views, tracks))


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
    return np.arctan(widest * landmarks.nearness)


def _evidence(fit: Projection) -> PerTrack:
    return np.maximum(fit.tracks.lengths - 1, 0)
