"""The landmarks that fixed cameras see."""

import numpy as np

from annotate.geometry.bundle.model import CameraSet, Landmarks, Projection
from annotate.geometry.bundle.normal_equations import Linearisation
from annotate.geometry.bundle.prior import RangePrior
from annotate.geometry.tracking.table import Tracks, weighted_median


def triangulate(
    views: CameraSet, tracks: Tracks, iterations: int = 2, ranges: RangePrior | None = None
) -> Projection:
    """The landmarks that fit fixed cameras best. One without parallax is put at distance 1."""
    direction, origin, product, square = _parallax_terms(views, tracks)
    prior = (0.3 / views.focal.mean()) ** 2
    inverse_range = np.maximum((product + prior) / (square + prior), 0)
    if ranges:
        inverse_range = np.where(np.isfinite(ranges[1]), ranges[0], inverse_range)
    fit = Projection(views, Landmarks(origin, direction, inverse_range), tracks)
    for _ in range(iterations):
        linear = Linearisation(fit, 1 / np.sqrt(np.sqrt(1 + fit.squared_errors / 4)))
        step = linear.landmark_step(linear.landmark_blocks(1e-6, ranges))
        fit = Projection(views, fit.landmarks.stepped(step), tracks)
    return fit


def typical_distance(views: CameraSet, tracks: Tracks) -> float:
    """How far away the scene is, for views of any scale; 1 where they cannot tell."""
    _, _, product, square = _parallax_terms(views, tracks)
    has_parallax = (product > 0) & (square > 1e-6 * square.max(initial=0))
    if not has_parallax.any():
        return 1.0
    distances, weights = square[has_parallax] / product[has_parallax], np.sqrt(square[has_parallax])
    return weighted_median(distances, weights)


def _parallax_terms(views: CameraSet, tracks: Tracks) -> tuple[np.ndarray, ...]:
    """Each track's first ray and its origin; the least-squares inverse range, as a fraction."""
    rays, first = views.rays(tracks), tracks.first_rows
    direction, origin = rays[:, first], views.centre[tracks.frame[first]].T
    baseline = views.centre[tracks.frame].T - origin.take(tracks.track, 1)
    along = direction.take(tracks.track, 1)
    baseline -= rays * (rays * baseline).sum(axis=0)
    product, square = ((baseline * other).sum(axis=0) for other in (along, baseline))
    return direction, origin, tracks.sum_by_track(product), tracks.sum_by_track(square)
