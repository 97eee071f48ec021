"""What is known of the cameras before the tracks are heard, as from a network."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial.transform import Rotation

from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.bundle.projecting import CAMERA_PARAMETERS, CENTRE, FOCAL, ROTATION
from annotate.geometry.tracking.table import Tracks

Deviation = Float[np.ndarray, "frame"] | float
PerParameter = Float[np.ndarray, "frame parameter"]
RangePrior = tuple[Float[np.ndarray, "track"], Float[np.ndarray, "track"]]
"""Each landmark's inverse range from the first camera that sees it, and the deviation of that."""

# A camera this many deviations from its prior holds to it with half the weight (Cauchy's loss).
_HALF_WEIGHT_DEVIATIONS = 4.0
# A few tracks can be fitted exactly, and are no less noisy for it.
_MIN_NOISE_PIXELS = 0.25


@dataclass(frozen=True, eq=False)
class CameraPrior:
    """Cameras in the world and the unit of the adjustment, each with its standard deviations.

    A deviation is along one axis, and an infinite one says nothing. The frames count as independent
    measurements, so a focal length that n of them share is known sqrt(n) times better.
    """

    views: CameraSet
    rotation: Deviation
    """In radians."""
    centre: Deviation
    focal: Deviation = np.inf
    """Of its logarithm."""
    inverse_range: Callable[[Tracks], RangePrior] | None = None
    """For the tracks of an adjustment. Choosing frames or scaling drops it."""

    def __getitem__(self, frames: Int[np.ndarray, "wanted"] | list[int] | range) -> "CameraPrior":
        deviations = (self.rotation, self.centre, self.focal)
        count = len(self.views)
        rotation, centre, focal = (np.broadcast_to(each, count)[frames] for each in deviations)
        return CameraPrior(self.views[frames], rotation, centre, focal)

    def scaled(self, factor: float) -> "CameraPrior":
        centre = self.centre * abs(factor)
        return CameraPrior(self.views.scaled(factor), self.rotation, centre, self.focal)

    def terms(self, views: CameraSet, variance: float) -> tuple[float, PerParameter, PerParameter]:
        """The cost of `views` beside tracks of that `variance`; half its curvature and slope."""
        errors, deviations = np.zeros((2, len(views), CAMERA_PARAMETERS))
        turn = self.views.rotation.transpose(0, 2, 1) @ views.rotation
        errors[:, ROTATION] = Rotation.from_matrix(turn).as_rotvec()
        errors[:, CENTRE] = views.centre - self.views.centre
        errors[:, FOCAL] = np.log(views.focal[:, 0] / self.views.focal[:, 0])
        deviations[:] = np.inf
        deviations[:, ROTATION], deviations[:, CENTRE] = np.c_[self.rotation], np.c_[self.centre]
        deviations[:, FOCAL] = self.focal
        cost, weights = 0.0, np.zeros_like(errors)
        for group in (ROTATION, CENTRE, slice(FOCAL, FOCAL + 1)):
            own, weights[:, group] = _robust(errors[:, group], deviations[:, group], variance)
            cost += own
        return cost, weights, weights * errors


def range_terms(
    prior: RangePrior, inverse_range: Float[np.ndarray, "track"], variance: float
) -> tuple[float, Float[np.ndarray, "track"], Float[np.ndarray, "track"]]:
    """As `CameraPrior.terms`, for the landmarks."""
    mean, deviation = prior
    errors = np.where(np.isfinite(deviation), inverse_range - mean, 0.0)
    cost, weights = _robust(errors[:, None], deviation[:, None], variance)
    return cost, weights[:, 0], weights[:, 0] * errors


def _robust(
    errors: np.ndarray, deviations: np.ndarray, variance: float
) -> tuple[float, np.ndarray]:
    """The cost of the rows of `errors`, and the weights that stand in for it."""
    variance, limit = max(variance, _MIN_NOISE_PIXELS**2), _HALF_WEIGHT_DEVIATIONS**2
    stretch = 1 + np.square(errors / deviations).sum(axis=1, keepdims=True) / limit
    return variance * limit * float(np.log(stretch).sum()), variance / (stretch * deviations**2)
