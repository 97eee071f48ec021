"""The cost around a fit, to second order: what a parameter would gain, and what is loose."""

from functools import cached_property

import numpy as np
from jaxtyping import Float

from annotate.geometry.bundle.loss import Loss
from annotate.geometry.bundle.model import Projection
from annotate.geometry.bundle.normal_equations import Linearisation, ReducedSystem, damped
from annotate.geometry.bundle.parameters import FreeParameters
from annotate.geometry.bundle.projecting import CAMERA_PARAMETERS

_DAMPING = 1e-10


class Curvature:
    """By the `free` parameters of the cameras, with the landmarks following as they must."""

    def __init__(self, fit: Projection, free: FreeParameters, trust: float = 1.0) -> None:
        """`trust` multiplies the weight of the tracks against that of the priors."""
        self.loss = Loss(fit, free, free.ranges(fit.tracks))
        self._used, columns = free.unknowns(len(fit.views))
        self._system = ReducedSystem(fit.tracks, columns)
        linear = Linearisation(fit, self.loss.weights * np.sqrt(trust), self._used)
        hessians, gradient = linear.camera_blocks()
        self.loss.add_priors((hessians, gradient), self._used)
        landmarks = linear.landmark_blocks(_DAMPING, self.loss.ranges, self.loss.variance)
        cameras = damped(hessians, _DAMPING), gradient
        self._factor, self._gradient = self._system.factorised(linear, cameras, landmarks)

    def gain_with(self, fewer: FreeParameters) -> float:
        """The share of the cost that one step would save, were only `fewer` of the lens's free."""
        lower, slope = self._lens_system
        chosen = lower[fewer.shared[self.loss.free.shared]]
        # The part of the slope that lies in the span of the chosen rows.
        saved = np.square(np.linalg.qr(chosen.T)[0].T @ slope).sum()
        return float(saved / self.loss.weighted_errors) if self.loss.weighted_errors else 0.0

    def random_steps(
        self, count: int, rng: np.random.Generator
    ) -> Float[np.ndarray, "count frame parameter"]:
        """Steps whose covariance is the inverse of the curvature."""
        system = self._system
        steps = np.zeros((count, len(system.columns), CAMERA_PARAMETERS))
        for step, noise in zip(steps, rng.normal(size=(count, len(self._gradient))), strict=True):
            step[:, self._used] = system.by_camera(system.skyline.backward(self._factor, noise))
        return steps

    @cached_property
    def _lens_system(self) -> tuple[np.ndarray, np.ndarray]:
        """The lens's Cholesky factor and whitened gradient, with all else eliminated."""
        skyline, count = self._system.skyline, int(self.loss.free.shared.sum())
        slope = skyline.forward(self._factor, self._gradient)
        return skyline.corner(self._factor, count), slope[len(slope) - count :]
