"""Robust Levenberg-Marquardt over cameras, and over cameras and landmarks."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Bool

from annotate.geometry.bundle.loss import DEFAULT_FOCAL, Loss
from annotate.geometry.bundle.model import CameraSet, Projection
from annotate.geometry.bundle.normal_equations import Linearisation, ReducedSystem
from annotate.geometry.bundle.parameters import FreeParameters
from annotate.geometry.bundle.prior import CameraPrior
from annotate.geometry.bundle.projecting import CAMERA_PARAMETERS, CENTRE, FOCAL, POSE_PARAMETERS
from annotate.geometry.bundle.triangulation import triangulate, typical_distance
from annotate.geometry.tracking.table import Tracks

__all__ = ["DEFAULT_FOCAL", "FreeParameters", "adjust", "resect", "triangulate", "typical_distance"]

_MIN_DAMPING, _FIRST_DAMPING, _CORRECTION_DAMPING = 1e-8, 1e-7, 1e-4
_MIN_GAIN = 1e-3


def resect(
    fit: Projection,
    translates: Bool[np.ndarray, "frame"] | bool = True,
    can_zoom: bool = False,
    prior: CameraPrior | None = None,
    noise_pixels: float = 0.0,
) -> Projection:
    """Each camera fitted by itself to fixed landmarks (PnP refinement)."""
    used = np.arange(FOCAL + 1 if can_zoom else POSE_PARAMETERS)
    is_free = np.ones((len(fit.views), len(used)), bool)
    is_free[:, CENTRE] = np.c_[translates]

    def propose(loss: Loss, damping: float) -> Projection:
        fit = loss.fit
        lower, gradient = Linearisation(fit, loss.weights, used).camera_blocks()
        loss.add_priors((lower, gradient), used)
        hessians = lower + np.tril(lower, -1).transpose(0, 2, 1)
        hessians = damped(hessians * (is_free[:, None] & is_free[:, :, None]), damping)
        step = -np.linalg.solve(hessians, (gradient * is_free)[..., None])[..., 0]
        return Projection(_stepped(fit.views, step, used), fit.landmarks, fit.tracks)

    loss = Loss(fit, FreeParameters(prior=prior), noise_pixels=noise_pixels)
    return _minimise(loss, propose, iterations=12)


def adjust(
    views: CameraSet,
    tracks: Tracks,
    free: FreeParameters,
    iterations: int = 15,
    noise_pixels: float = 0.0,
) -> Projection:
    """Bundle adjustment. The result is on `tracks.compact()`.

    The loss expects errors of at least `noise_pixels`. A wide one heeds a loop that is still open.
    """
    tracks = tracks if (tracks.lengths >= 2).all() else tracks.compact()
    used, columns = free.unknowns(len(views))
    ranges = free.prior.inverse_range(tracks) if free.prior and free.prior.inverse_range else None
    system = ReducedSystem(tracks, columns)

    def propose(loss: Loss, damping: float) -> Projection:
        fit = loss.fit
        linear = Linearisation(fit, loss.weights, used)
        hessians, gradient = linear.camera_blocks()
        landmarks = linear.landmark_blocks(damping, ranges, loss.variance)
        loss.add_priors((hessians, gradient), used)
        step = -system.solve(
            *system.factorised(linear, (damped(hessians, damping), gradient), landmarks)
        )
        moved = fit.landmarks.stepped(linear.landmark_step(landmarks, step))
        return Projection(_stepped(fit.views, step, used), moved, tracks)

    start = triangulate(views, tracks, 1, ranges)
    return _minimise(
        Loss(start, free, ranges, noise_pixels), propose, iterations, landmarks_move=True
    )


def _minimise(
    loss: Loss,
    propose: Callable[[Loss, float], Projection],
    iterations: int,
    *,
    landmarks_move: bool = False,
) -> Projection:
    damping = _FIRST_DAMPING
    for _ in range(iterations):
        trial = propose(loss, damping)
        gain = loss.gain(trial)
        if landmarks_move and gain < -_MIN_GAIN:
            # Focal length, distortion and relief trade off along a curved valley. A long step
            # leaves its floor, so it is only judged after a second step has corrected it.
            trial = triangulate(trial.views, trial.tracks, 1, loss.ranges)
            trial = propose(loss.at(trial), max(damping, _CORRECTION_DAMPING))
            gain = loss.gain(trial)
        if abs(gain) <= _MIN_GAIN:
            return trial if gain > 0 else loss.fit
        if gain > 0:
            loss, damping = loss.at(trial), max(damping / 10, _MIN_DAMPING)
        else:
            damping *= 30
    return loss.fit


def _stepped(views: CameraSet, step: np.ndarray, used: np.ndarray) -> CameraSet:
    whole = np.zeros((len(views), CAMERA_PARAMETERS))
    whole[:, used] = step
    return views.stepped(whole)


def damped(hessians: np.ndarray, damping: float) -> np.ndarray:
    # The constant keeps a camera that sees nothing where it is.
    return hessians + np.eye(hessians.shape[-1]) * (hessians * damping + 1e-3)
