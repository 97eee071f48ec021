"""A point of view from which a clip's whole path and most of its points are seen."""

from itertools import product
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from clipset.cameras import centres

Points = Float[np.ndarray, "point 3"]

# From above and a little to the right, so that a path along the view does not shrink to a point.
_TILT_AND_PAN_DEGREES = (-28, -15)
_FILLED = 0.92
_POINTS_IN_VIEW = 0.9
_POINTS_TRIED = 5000


class PointOfView(NamedTuple):
    position: Float[np.ndarray, "3"]
    look_at: Float[np.ndarray, "3"]
    up: Float[np.ndarray, "3"]


def fit_view(
    camera_from_world: Float[np.ndarray, "camera 4 4"],
    points: Points,
    margin: float,
    fov: float,
    aspect: float,
) -> PointOfView:
    """Looks the way the cameras do, and leaves `margin` around each. `fov` is vertical."""
    mean = Rotation.from_matrix(camera_from_world[:, :3, :3]).mean().inv()
    world_from_view = mean * Rotation.from_euler("xy", _TILT_AND_PAN_DEGREES, degrees=True)
    path = world_from_view.apply(centres(camera_from_world), inverse=True)
    seen = [path + step for step in product((-margin, margin), repeat=3)]
    if len(points):
        sample = points[:: 1 + len(points) // _POINTS_TRIED]
        cloud = world_from_view.apply(sample, inverse=True)
        distances = np.linalg.norm(cloud - np.median(cloud, axis=0), axis=1)
        seen.append(cloud[distances <= np.quantile(distances, _POINTS_IN_VIEW)])
    across, ahead = np.hsplit(np.concatenate(seen), [2])
    # Each side of the view's pyramid is moved in until it touches a point.
    slopes = _FILLED * np.tan(fov / 2) * np.array([aspect, 1])
    high, low = (across - slopes * ahead).max(axis=0), (across + slopes * ahead).min(axis=0)
    position = np.append((high + low) / 2, ((low - high) / (2 * slopes)).min())
    look_at = np.append(position[:2], np.median(ahead))
    return PointOfView(
        world_from_view.apply(position), world_from_view.apply(look_at), mean.apply([0, -1, 0])
    )
