"""Similarity transforms between two reconstructions of one scene."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from clipset.cameras import Points, Transforms, invert, nearest_rotation, rigid, scale_world


@dataclass(frozen=True)
class Sim3:
    """The similarity x -> scale * rotation @ x + translation, from one world to another."""

    scale: float
    rotation: Float[np.ndarray, "3 3"]
    translation: Float[np.ndarray, "3"]

    @classmethod
    def identity(cls) -> "Sim3":
        """Returns the similarity that moves nothing."""
        return cls(1.0, np.eye(3), np.zeros(3))

    def move_points(self, points: Points) -> Points:
        """Returns the (..., 3) points of the old world in the new one."""
        return self.scale * points @ self.rotation.T + self.translation

    def move_cameras(self, camera_from_world: Transforms) -> Transforms:
        """Returns cameras that see the moved points at the same pixels, `scale` times as deep."""
        scaled_from_moved = invert(rigid(self.rotation, self.translation))
        return scale_world(camera_from_world, self.scale) @ scaled_from_moved


def fit_sim3(
    source: Float[np.ndarray, "point 3"],
    target: Float[np.ndarray, "point 3"],
    weights: Float[np.ndarray, "point"] | None = None,
    *,
    with_scale: bool = True,
) -> Sim3:
    """Fits the least-squares `target_from_source` to pairs of points (Umeyama, 1991).

    The result is rigid unless `with_scale`. Points on a line leave the rotation about that line
    arbitrary, and coincident ones keep scale 1.

    Example:
        aligned = fit_sim3(centres(estimate), centres(reference)).move_cameras(estimate)
    """
    share = np.ones(len(source)) if weights is None else np.asarray(weights, np.float64)
    share = share / share.sum()
    source_mean, target_mean = share @ source, share @ target
    source_offsets, target_offsets = source - source_mean, target - target_mean
    covariance = (target_offsets * share[:, None]).T @ source_offsets
    rotation = nearest_rotation(covariance)
    variance = share @ np.square(source_offsets).sum(axis=1)
    is_spread = variance > 1e-24 * (source_mean @ source_mean)
    scale = float((rotation * covariance).sum() / variance) if with_scale and is_spread else 1.0
    return Sim3(scale, rotation, target_mean - scale * rotation @ source_mean)
