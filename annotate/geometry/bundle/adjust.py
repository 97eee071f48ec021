"""Robust Levenberg-Marquardt over cameras, and over cameras and landmarks."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Bool

from annotate.geometry.bundle.loss import DEFAULT_FOCAL, Loss
from annotate.geometry.bundle.model import CameraSet, Projection
from annotate.geometry.bundle.normal_equations import Linearisation, ReducedSystem, damped
from annotate.geometry.bundle.parameters import FreeParameters
from annotate.geometry.bundle.prior import CameraPrior
from annotate.geometry.bundle.projecting import CAMERA_PARAMETERS, CENTRE, FOCAL, POSE_PARAMETERS
from annotate.geometry.bundle.triangulation import triangulate, typical_distance
from annotate.geometry.tracking.table import Tracks

__all__ = ["DEFAULT_FOCAL", "FreeParameters", "adjust", "resect", "triangulate", "typical_distance"]

_MIN_DAMPING, _FIRST_DAMPING, _CORRECTION_DAMPING = 1e-8, 1e-7, 1e-4
_MIN_GAIN = 1e-3
_MIN_KEPT_PROMISE = 0.25

Proposal = tuple[Projection, float]
"""A step's result, and by how much the linear model says that it lowers the cost."""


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

    def propose(loss: Loss, damping: float) -> Proposal:
        fit = loss.fit
        lower, gradient = Linearisation(fit, loss.weights, used).camera_blocks()
        loss.add_priors((lower, gradient), used)
        hessians = lower + np.tril(lower, -1).transpose(0, 2, 1)
        hessians = damped(hessians * (is_free[:, None] & is_free[:, :, None]), damping)
        step = -np.linalg.solve(hessians, (gradient * is_free)[..., None])[..., 0]
        views = _stepped(fit.views, step, used)
        return Projection(views, fit.landmarks, fit.tracks), -float(np.vdot(step, gradient))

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
    ranges = free.ranges(tracks)
    system = ReducedSystem(tracks, columns)

    def propose(loss: Loss, damping: float) -> Proposal:
        fit = loss.fit
        linear = Linearisation(fit, loss.weights, used)
        hessians, gradient = linear.camera_blocks()
        landmarks = linear.landmark_blocks(damping, ranges, loss.variance)
        loss.add_priors((hessians, gradient), used)
        factor, slope = system.factorised(linear, (damped(hessians, damping), gradient), landmarks)
        descent = -system.skyline.solve(factor, slope)
        step = system.by_camera(descent)
        moved = fit.landmarks.stepped(linear.landmark_step(landmarks, step))
        return Projection(_stepped(fit.views, step, used), moved, tracks), -float(descent @ slope)

    start = triangulate(views, tracks, 1, ranges)
    return _minimise(
        Loss(start, free, ranges, noise_pixels), propose, iterations, landmarks_move=True
    )


def _minimise(
    loss: Loss,
    propose: Callable[[Loss, float], Proposal],
    iterations: int,
    *,
    landmarks_move: bool = False,
) -> Projection:
    damping = _FIRST_DAMPING
    for _ in range(iterations):
        trial, promise = propose(loss, damping)
        gain, owed = loss.gain(trial), _MIN_KEPT_PROMISE * promise / loss.cost
        falls_short = landmarks_move and (gain < -_MIN_GAIN or owed > max(gain, _MIN_GAIN))
        if falls_short:
            # Focal length, distortion and relief trade off along a curved valley. A long step
            # leaves its floor, so it is only judged after a second step has corrected it.
            again = triangulate(trial.views, trial.tracks, 1, loss.ranges)
            again, _ = propose(loss.at(again), max(damping, _CORRECTION_DAMPING))
            if (corrected_gain := loss.gain(again)) > gain:
                trial, gain = again, corrected_gain
        if abs(gain) <= _MIN_GAIN and owed <= _MIN_GAIN:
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
