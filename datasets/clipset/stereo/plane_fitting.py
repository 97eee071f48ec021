"""Finding the planes in an inverse depth map, by RANSAC."""

import numpy as np
from jaxtyping import Float32
from scipy.spatial import KDTree

from clipset.stereo.reprojection import FloatMap
from clipset.support.image_ops import Mask, density

Plane = Float32[np.ndarray, "3"]
"""Inverse depth is its dot product with (x, y, 1)."""

SAMPLES = 800
TRIALS = 300
# A point lies on a plane if their inverse depths differ by less than this share.
ON_PLANE = 0.03
# The sizes of the trial triangles, in short sides of the image, and their least area in pixels.
TRIANGLE_SIZES = (0.04, 0.5)
MIN_TRIANGLE_AREA = 4


def fit_planes(inverse_depth: FloatMap, mask: Mask, count: int) -> list[Plane]:
    """The `count` planes that together cover the most of `mask`."""
    if not mask.any():
        return []
    rng = np.random.default_rng(0)
    rows, columns = np.nonzero(mask)
    # A lone picture on a plain wall says as much of the scene as a whole patterned rug.
    rarity = 1 / density(mask, 13)[rows, columns]
    picks = rng.choice(len(rows), SAMPLES, p=rarity / rarity.sum())
    points = np.column_stack([columns[picks], rows[picks], np.ones(SAMPLES)]).astype(np.float32)
    values = inverse_depth[rows[picks], columns[picks]]

    trials = _trial_planes(rng, points, values, min(mask.shape))
    tolerance = ON_PLANE * np.maximum(values, 0.5 * np.median(values))
    fits = np.maximum(0, 1 - ((trials @ points.T - values) / tolerance) ** 2)
    uncovered, planes = np.ones(SAMPLES, np.float32), []
    exact, damping = points.astype(np.float64), np.diag([1, 1, 1e-6])
    for _ in range(count):
        plane = trials[np.argmax(fits @ uncovered)]
        for _ in range(2):
            misfit = values - points @ plane
            on = np.abs(misfit) < tolerance
            # Least squares, damped so that points along one line leave the plane's tilt alone.
            inliers = exact.T * on
            plane = plane + np.linalg.solve(inliers @ exact + damping, inliers @ misfit)
        # Covered points still count a little: an edge belongs to two planes.
        uncovered[on] *= 0.1
        planes.append(plane.astype(np.float32))
    return planes


def _trial_planes(
    rng: np.random.Generator, points: np.ndarray, values: np.ndarray, short_side: int
) -> Float32[np.ndarray, "trial 3"]:
    """Planes through small and large triangles of the points, and one that faces the camera."""
    sizes = short_side * np.geomspace(*TRIANGLE_SIZES, TRIALS)[:, None, None]
    corners = rng.choice(points, (TRIALS, 1))[..., :2] + sizes * rng.normal(size=(TRIALS, 3, 2))
    triangles = KDTree(points[:, :2]).query(corners)[1]
    triangles = triangles[np.abs(np.linalg.det(points[triangles])) > 2 * MIN_TRIANGLE_AREA]
    trials = np.linalg.solve(points[triangles], values[triangles, None])[..., 0]
    return np.vstack([trials, [0, 0, np.median(values)]]).astype(np.float32)
