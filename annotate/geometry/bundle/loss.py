"""What an adjustment minimises: robust errors of the tracks, and priors."""

import numpy as np
from jaxtyping import Float, Int

from annotate.geometry.bundle.model import CameraSet, Projection
from annotate.geometry.bundle.normal_equations import Blocks
from annotate.geometry.bundle.parameters import FreeParameters
from annotate.geometry.bundle.prior import PerParameter, RangePrior, range_terms
from annotate.geometry.bundle.projecting import ASPECT, CAMERA_PARAMETERS, FOCAL, PRINCIPAL
from annotate.geometry.bundle.stepping import sum_cauchy_losses
from annotate.geometry.tracking.table import PerObservation, weighted_median

DEFAULT_FOCAL = 0.7
"""In lengths of the image's longer side: 71 degrees across."""
# A straight path says nothing of the focal length. To leave the default by a factor of e,
# it has to lower the cost by this share.
_FOCAL_PRIOR = 0.15
# Likewise to leave square pixels, and to move the principal point by the longer side.
_ASPECT_PRIOR, _PRINCIPAL_PRIOR = 0.03, 0.15
_MIN_NOISE_PIXELS = 0.05
_NOISE_SAMPLES = 1000
_INNER_VARIANCES, _OUTER_VARIANCES = 9, 4


class Loss:
    """Two robust losses, at the scale of the errors of `fit`.

    Cauchy's forgives a stray observation. Geman and McClure's, around it, disregards a whole
    track that fits badly, as one on a passer-by or at an occluding edge does.
    """

    def __init__(
        self,
        fit: Projection,
        free: FreeParameters,
        ranges: RangePrior | None = None,
        noise_pixels: float = 0.0,
    ) -> None:
        self.fit, self.free, self.ranges, self._noise_pixels = fit, free, ranges, noise_pixels
        tracks = fit.tracks
        some = slice(None, None, len(tracks) // _NOISE_SAMPLES + 1)
        errors, weights = fit.squared_errors[some], tracks.weight[some]
        median = weighted_median(errors, weights) if len(errors) else 0.0
        self.variance = max(median, _MIN_NOISE_PIXELS**2, noise_pixels**2)
        self._track_weights = tracks.sum_by_track(tracks.weight)
        self._shares = 1 / np.maximum(tracks.lengths, 1)
        cost, outer = self._track_terms(fit)
        inner = 1 + fit.squared_errors / (_INNER_VARIANCES * self.variance)
        by_track = self._track_weights * self._shares / outer**2
        self.weights: PerObservation = np.sqrt(by_track.take(tracks.track) / inner)
        """The square root of each observation's weight."""
        self.weighted_errors = float(fit.squared_errors @ np.square(self.weights))
        prior_cost, self._curvature, self._slope = self._prior_terms(fit.views)
        self.cost = max(cost + prior_cost, 1e-30)

    def at(self, fit: Projection) -> "Loss":
        return Loss(fit, self.free, self.ranges, self._noise_pixels)

    def gain(self, trial: Projection) -> float:
        """The share by which `trial` costs less."""
        cost = self._track_terms(trial)[0] + self._prior_terms(trial.views)[0]
        return 1 - cost / self.cost if cost else 0.0

    def add_priors(self, cameras: Blocks, used: Int[np.ndarray, "parameter"]) -> None:
        (hessians, gradient), diagonal = cameras, np.arange(len(used))
        hessians[:, diagonal, diagonal] += self._curvature[:, used]
        gradient += self._slope[:, used]

    def _track_terms(self, fit: Projection) -> tuple[float, Float[np.ndarray, "track"]]:
        """The cost of the tracks, and what the outer loss divides each by."""
        sums, scale = np.empty((2, len(self._shares))), _INNER_VARIANCES * self.variance
        sum_cauchy_losses(fit.squared_errors, scale, fit.scene.track, sums)
        outer = 1 + sums[0] * self._shares * (_INNER_VARIANCES / _OUTER_VARIANCES)
        cost = _OUTER_VARIANCES * self.variance * float(self._track_weights @ (1 - 1 / outer))
        if self.ranges:
            cost += range_terms(self.ranges, fit.landmarks.inverse_range, self.variance)[0]
        return cost, outer

    def _prior_terms(self, views: CameraSet) -> tuple[float, PerParameter, PerParameter]:
        """The priors' cost, and half their curvature and slope."""
        curvature, errors = np.zeros((2, len(views), CAMERA_PARAMETERS))
        free, middle, size = self.free, len(views) // 2, views.lens.size
        if free.focal != "fixed" and not (free.prior and np.isfinite(free.prior.focal).any()):
            curvature[middle, FOCAL] = _FOCAL_PRIOR
            errors[middle, FOCAL] = np.log(views.focal[middle, 0] / (DEFAULT_FOCAL * max(size)))
        if free.aspect:
            curvature[middle, ASPECT], errors[middle, ASPECT] = _ASPECT_PRIOR, views.log_aspect
        if free.principal:
            curvature[middle, PRINCIPAL] = _PRINCIPAL_PRIOR / max(size) ** 2
            errors[middle, PRINCIPAL] = views.lens.principal - np.divide(size, 2)
        if not (free.prior or curvature[middle].any()):
            return 0.0, curvature, errors
        curvature *= self.weighted_errors
        slope = curvature * errors
        given = free.prior.terms(views, self.variance) if free.prior else (0.0, 0.0, 0.0)
        return float(np.vdot(slope, errors)) + given[0], curvature + given[1], slope + given[2]
