"""Robust Levenberg-Marquardt over landmarks, over cameras, and over both."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Bool, Int

from annotate.geometry.bundle.model import (
    CAMERA_PARAMETERS,
    CENTRE,
    DISTORTION,
    FOCAL,
    READOUT,
    ROTATION,
    CameraSet,
    Landmarks,
    Projection,
)
from annotate.geometry.bundle.normal_equations import (
    Columns,
    LandmarkBlocks,
    ReducedSystem,
    camera_blocks,
)
from annotate.geometry.bundle.prior import CameraPrior
from annotate.geometry.tracking.table import PerObservation, Tracks, weighted_median

DEFAULT_FOCAL = 0.7
"""In lengths of the image's longer side: 71 degrees across."""
# A straight path says nothing of the focal length. To leave the default by a factor of e,
# it has to lower the cost by this share.
_FOCAL_PRIOR = 0.15
_MIN_NOISE_PIXELS = 0.05
_NOISE_SAMPLES = 2000
_MIN_DAMPING, _FIRST_DAMPING, _CORRECTION_DAMPING = 1e-8, 1e-7, 1e-4
_MIN_GAIN = 1e-3


@dataclass(frozen=True, eq=False)
class FreeParameters:
    """What an adjustment may change."""

    focal: Literal["fixed", "shared", "zooming"] = "fixed"
    distortion: bool = False
    readout: bool = False
    is_lens_final: bool = False
    """Whether model selection must leave the lens as it is."""
    variable: Bool[np.ndarray, "frame"] | None = None
    """The cameras that may change; by default all, but for the pose of the first."""
    centre_ids: Int[np.ndarray, "frame"] | None = None
    """Cameras with the same id share one centre, as on a tripod; by default none do."""
    prior: CameraPrior | None = None
    """It fixes the world and its unit, so the first camera moves like the others."""

    @property
    def translates(self) -> bool:
        return self.centre_ids is None or bool(self.centre_ids[0] != self.centre_ids[-1])

    @property
    def lens_terms(self) -> int:
        """How many free terms of the lens can mimic parallax."""
        return self.distortion + (self.focal == "zooming")

    def columns(self, frame_count: int) -> Columns:
        frames = np.arange(frame_count)
        variable = frames >= (self.prior is None) if self.variable is None else self.variable
        centre_ids = frames if self.centre_ids is None else self.centre_ids
        # Each parameter is named after its first frame, which keeps the system banded.
        owner = np.repeat(frames[:, None], CAMERA_PARAMETERS, axis=1)
        owner[:, CENTRE] = np.searchsorted(centre_ids, centre_ids)[:, None]
        owner[:, DISTORTION] = owner[:, READOUT] = frame_count
        if self.focal == "shared":
            owner[:, FOCAL] = frame_count
        is_free = np.zeros(owner.shape, bool)
        is_free[:, ROTATION] = variable[:, None]
        is_free[:, CENTRE] = ~np.isin(centre_ids, centre_ids[~variable])[:, None]
        is_free[:, FOCAL], is_free[:, DISTORTION] = self.focal != "fixed", self.distortion
        if self.variable is not None:
            is_free[:, FOCAL] &= variable
        is_free[:, READOUT] = self.readout
        names = owner * CAMERA_PARAMETERS + np.arange(CAMERA_PARAMETERS)
        columns = np.full(owner.shape, -1)
        columns[is_free] = np.unique(names[is_free], return_inverse=True)[1]
        return columns


class _Loss:
    """Two robust losses, at the scale of the present errors.

    Cauchy's forgives a stray observation. Geman and McClure's, around it, disregards a whole
    track that fits badly, as one on a passer-by or at an occluding edge does.
    """

    def __init__(self, fit: Projection) -> None:
        some = slice(None, None, len(fit.tracks) // _NOISE_SAMPLES + 1)
        errors, weights = fit.squared_errors[some], fit.tracks.weight[some]
        median = weighted_median(errors, weights) if len(errors) else 0.0
        self.variance = max(median, _MIN_NOISE_PIXELS**2)
        self.cost, self.weights = self.evaluate(fit)

    def evaluate(self, fit: Projection) -> tuple[float, PerObservation]:
        """The cost, and the square root of each observation's weight."""
        inner_scale, outer_scale, tracks = 9 * self.variance, 4 * self.variance, fit.tracks
        inner = 1 + fit.squared_errors / inner_scale
        outer = 1 + tracks.mean_by_track(np.log(inner)) * (inner_scale / outer_scale)
        cost = outer_scale * float(tracks.sum_by_track(tracks.weight) @ (1 - 1 / outer))
        return cost, np.sqrt((tracks.mean_by_track(tracks.weight) / outer**2)[tracks.track] / inner)


def triangulate(views: CameraSet, tracks: Tracks, iterations: int = 2) -> Projection:
    """The landmarks that fit fixed cameras best. One without parallax is put at distance 1."""
    direction, origin, product, square = _parallax_terms(views, tracks)
    prior = (0.3 / views.focal.mean()) ** 2
    landmarks = Landmarks(origin, direction, np.maximum((product + prior) / (square + prior), 0))
    fit = Projection(views, landmarks, tracks)
    for _ in range(iterations):
        weights = (1 + fit.squared_errors / 4) ** -0.25
        jacobian = fit.landmark_jacobian(fit.ray_jacobian(weights))
        blocks = LandmarkBlocks(jacobian, fit.residuals * weights, fit.landmarks, tracks, 1e-6)
        fit = Projection(views, fit.landmarks.stepped(blocks.step()), tracks)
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


def resect(
    fit: Projection,
    translates: Bool[np.ndarray, "frame"] | bool = True,
    can_zoom: bool = False,
    prior: CameraPrior | None = None,
) -> Projection:
    """Each camera fitted by itself to fixed landmarks (PnP refinement)."""
    is_free = np.zeros((len(fit.views), CAMERA_PARAMETERS), bool)
    is_free[:, ROTATION], is_free[:, CENTRE], is_free[:, FOCAL] = True, np.c_[translates], can_zoom

    def propose(fit: Projection, loss: _Loss, damping: float) -> Projection:
        weights = loss.weights
        jacobian = fit.camera_jacobian(fit.ray_jacobian(weights), weights)
        hessians, gradient = camera_blocks(jacobian, fit.residuals * weights, fit.tracks)
        _add_prior(hessians, gradient, prior, fit.views, loss.variance)
        hessians = _damped(hessians * (is_free[:, None] & is_free[:, :, None]), damping)
        step = -np.linalg.solve(hessians, (gradient * is_free)[..., None])[..., 0]
        return Projection(fit.views.stepped(step), fit.landmarks, fit.tracks)

    return _minimise(fit, propose, iterations=12, prior=prior)


def adjust(
    views: CameraSet, tracks: Tracks, free: FreeParameters, iterations: int = 15
) -> Projection:
    """Bundle adjustment. The result is on `tracks.compact()`."""
    tracks = tracks.compact()
    columns = free.columns(len(views))
    used = np.flatnonzero((columns >= 0).any(axis=0))
    system = ReducedSystem(tracks, columns[:, used])
    prior_share = 0.0 if free.focal == "fixed" or free.prior else _FOCAL_PRIOR

    def propose(fit: Projection, loss: _Loss, damping: float) -> Projection:
        weights = loss.weights
        by_ray, residuals = fit.ray_jacobian(weights), fit.residuals * weights
        by_camera, by_landmark = fit.camera_jacobian(by_ray, weights), fit.landmark_jacobian(by_ray)
        hessians, gradient = camera_blocks(by_camera, residuals, tracks)
        prior_weight, middle = prior_share * np.square(residuals).sum(), len(views) // 2
        hessians[middle, FOCAL, FOCAL] += prior_weight
        gradient[middle, FOCAL] += prior_weight * _focal_prior_error(fit.views)
        _add_prior(hessians, gradient, free.prior, fit.views, loss.variance)
        own = _damped(hessians[:, used][:, :, used], damping), gradient[:, used]
        blocks = LandmarkBlocks(by_landmark, residuals, fit.landmarks, tracks, damping)
        step = np.zeros(columns.shape)
        step[:, used], landmark_step = system.solve(by_camera[:, used], by_landmark, blocks, own)
        return Projection(fit.views.stepped(step), fit.landmarks.stepped(landmark_step), tracks)

    start = triangulate(views, tracks, iterations=1)
    return _minimise(start, propose, iterations, prior_share, prior=free.prior, landmarks_move=True)


def _minimise(
    fit: Projection,
    propose: Callable[[Projection, _Loss, float], Projection],
    iterations: int,
    prior_share: float = 0.0,
    *,
    prior: CameraPrior | None,
    landmarks_move: bool = False,
) -> Projection:
    def prior_cost(views: CameraSet) -> float:
        given = prior.terms(views, loss.variance)[0] if prior else 0.0
        return given + prior_weight * _focal_prior_error(views) ** 2

    def cost(fit: Projection) -> float:
        return loss.evaluate(fit)[0] + prior_cost(fit.views)

    damping, loss = _FIRST_DAMPING, _Loss(fit)
    for _ in range(iterations):
        prior_weight = prior_share * (fit.squared_errors @ np.square(loss.weights))
        present = loss.cost + prior_cost(fit.views)
        trial = propose(fit, loss, damping)
        gain = 1 - cost(trial) / present if present else 0.0
        if landmarks_move and gain < -_MIN_GAIN:
            # Focal length, distortion and relief trade off along a curved valley. A long step
            # leaves its floor, so it is only judged after a second step has corrected it.
            trial = triangulate(trial.views, trial.tracks, iterations=1)
            trial = propose(trial, _Loss(trial), max(damping, _CORRECTION_DAMPING))
            gain = 1 - cost(trial) / present
        if gain > 0:
            fit, loss, damping = trial, _Loss(trial), max(damping / 10, _MIN_DAMPING)
        else:
            damping *= 30
        if abs(gain) <= _MIN_GAIN:
            break
    return fit


def _add_prior(
    hessians: np.ndarray,
    gradient: np.ndarray,
    prior: CameraPrior | None,
    views: CameraSet,
    variance: float,
) -> None:
    if prior:
        _, curvature, slope = prior.terms(views, variance)
        hessians += curvature[:, None] * np.eye(CAMERA_PARAMETERS)
        gradient += slope


def _focal_prior_error(views: CameraSet) -> float:
    return float(np.log(views.focal[len(views) // 2, 0] / (DEFAULT_FOCAL * max(views.lens.size))))


def _damped(hessians: np.ndarray, damping: float) -> np.ndarray:
    # The constant keeps a camera that sees nothing where it is.
    return hessians + np.eye(hessians.shape[-1]) * (hessians * damping + 1e-3)
