"""How well the tracks determine the cameras, from the curvature of the adjustment's cost."""

from collections.abc import Mapping

import numpy as np
from jaxtyping import Float

from annotate.geometry.bundle.curvature import Curvature
from annotate.geometry.bundle.model import CameraSet, Projection
from annotate.geometry.bundle.parameters import FreeParameters
from annotate.geometry.bundle.projecting import CENTRE, FOCAL, POSE_PARAMETERS, ROTATION
from annotate.geometry.interface import UncertainPathError

Steps = Float[np.ndarray, "sample frame parameter"]

_SAMPLES = 64
# Tracks drift together. However many they are, they count as this many independent errors for each
# time that they are all replaced by new ones.
_INDEPENDENT_ERRORS = 40
# The share of the cost that is one deviation of a prior: a quarter of the default focal length.
_ONE_DEVIATION = 0.01
_BREATHING = 0.002

_FLAGS = {
    "uncertain_focal": ("focal_uncertainty", 0.1),
    "uncertain_direction": ("direction_uncertainty_degrees", 2.0),
}
"""Each flag's score, and the most that it may be without the flag."""
_LIMITS = {
    "rotation_uncertainty_degrees": (2.5, "the cameras' rotations are uncertain by {:.1f} degrees"),
    "direction_uncertainty_degrees": (
        7.5,
        "the direction of travel is uncertain by {:.0f} degrees",
    ),
    "position_uncertainty": (0.03, "the cameras' places are uncertain by {:.0%} of the path"),
}


def uncertainty_scores(fit: Projection, free: FreeParameters) -> dict[str, float]:
    """Standard deviations of an adjusted `fit`, which no choice of world or unit changes.

    - `focal_uncertainty`: of the focal length, as a share of it; 0 if it was given.
    - `rotation_uncertainty_degrees`: of the rotation between two frames.
    - `direction_uncertainty_degrees`: of the direction of travel over half of the path.
    - `position_uncertainty`: of a camera's place, as a share of the path's extent.

    The last two are only for a camera that travels.
    """
    steps = _likely_errors(fit, free)
    turns = steps[..., ROTATION].var(axis=1, ddof=1).sum(axis=-1)
    scores = {
        "focal_uncertainty": float(np.sqrt(np.square(steps[..., FOCAL]).mean())),
        "rotation_uncertainty_degrees": float(np.degrees(np.sqrt(2 * turns.mean()))),
    }
    if free.translates and np.ptp(fit.views.centre, axis=0).any():
        if len(fit.views) == 2:
            steps = _with_breathing(steps, fit)
        scores["direction_uncertainty_degrees"] = _direction_degrees(fit.views, steps)
        scores["position_uncertainty"] = _position_share(fit.views, steps)
    return scores


def uncertainty_flags(scores: Mapping[str, float]) -> dict[str, bool]:
    return {flag: scores.get(name, 0) > limit for flag, (name, limit) in _FLAGS.items()}


def check_certainty(scores: Mapping[str, float], has_sensor: bool = False) -> None:
    """Raise `UncertainPathError` if the footage does not show where its cameras are.

    A sensor's depth places them however short their path is, so then only rotations are judged.
    """
    for name in ["rotation_uncertainty_degrees"] if has_sensor else _LIMITS:
        limit, reason = _LIMITS[name]
        if scores.get(name, 0) > limit:
            raise UncertainPathError(f"the footage shows too little: {reason.format(scores[name])}")


def _likely_errors(fit: Projection, free: FreeParameters) -> Steps:
    observations, count = len(fit.tracks), fit.tracks.track_count
    renewals = len(fit.views) * count / observations
    # The errors that the landmarks and the cameras have absorbed are there all the same.
    spare = max(2 * observations - 3 * count - POSE_PARAMETERS * (len(fit.views) - 1), 1)
    share = (1 + 2 * observations / (_INDEPENDENT_ERRORS * renewals)) / spare
    curvature = Curvature(fit, free, trust=_ONE_DEVIATION / share)
    steps = curvature.random_steps(_SAMPLES, np.random.default_rng(0))
    return steps * np.sqrt(_ONE_DEVIATION * curvature.loss.weighted_errors)


def _with_breathing(steps: Steps, fit: Projection) -> Steps:
    """Between two views, a stabiliser's slight zoom passes for a step along the optical axis."""
    nearness = max(float(np.quantile(fit.inverse_depth, 0.75)), 1e-9)
    lengths = np.random.default_rng(1).normal(0, _BREATHING / nearness, steps.shape[:2])
    steps = steps.copy()
    steps[..., CENTRE] += lengths[..., None] * fit.views.rotation[:, 2]
    return steps


def _direction_degrees(views: CameraSet, steps: Steps) -> float:
    """As the earlier of two cameras sees the later. Pairs count by their squared length."""
    gap = len(views) // 2
    baselines = views.centre[gap:] - views.centre[:-gap]
    moves = steps[:, gap:, CENTRE] - steps[:, :-gap, CENTRE]
    moves += np.cross(steps[:, :-gap, ROTATION], baselines)
    lengths = np.maximum(np.linalg.norm(baselines, axis=1, keepdims=True), 1e-12)
    across = np.square(np.cross(moves, baselines / lengths)).sum(axis=(1, 2)).mean()
    return float(np.degrees(np.arctan(np.sqrt(across / np.square(lengths).sum()))))


def _position_share(views: CameraSet, steps: Steps) -> float:
    """What is left of the cameras' moves beside any shift, turn and scaling of the whole path."""
    path = views.centre - views.centre.mean(axis=0)
    shifts = [np.broadcast_to(axis, path.shape) for axis in np.eye(3)]
    turns = [np.cross(axis, path) for axis in np.eye(3)]
    similar = np.reshape([*shifts, *turns, path], (7, -1)).T
    moves = steps[..., CENTRE].reshape(len(steps), -1).T
    left = moves - similar @ np.linalg.lstsq(similar, moves)[0]
    return float(np.sqrt(3 * np.square(left).mean()) / np.linalg.norm(np.ptp(path, axis=0)))
