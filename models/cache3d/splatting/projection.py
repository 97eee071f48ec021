"""From 3D Gaussians to splats in one camera's image."""

import math

import numpy as np
from jaxtyping import Float, Float32, Int32

from clipset.support.compiling import compiled
from models.cache3d.splatting.rules import JACOBIAN_MARGIN, MIN_ALPHA, NEAR

Vector = tuple[float, float, float]
Splats = Float32[np.ndarray, "splat 10"]
"""At (dx, dy) from the centre, alpha is OPACITY exp(XX dx² + XY dx dy + YY dy²)."""
X, Y, XX, XY, YY, OPACITY, RED, GREEN, BLUE, DEPTH = range(10)
Boxes = Int32[np.ndarray, "splat 4"]
"""The pixels that each splat reaches. RIGHT and BOTTOM are the first beyond them."""
LEFT, RIGHT, TOP, BOTTOM = range(4)


@compiled
def project(
    means: Float32[np.ndarray, "gaussian 3"],
    covariances: Float32[np.ndarray, "gaussian 3 3"],
    opacities: Float32[np.ndarray, "gaussian"],
    colours: Float32[np.ndarray, "gaussian 3"],
    pixel_from_world: Float[np.ndarray, "3 4"],
    blur: float,
    height: int,
    width: int,
) -> tuple[Splats, Boxes]:
    """Leaves out the Gaussians that reach no pixel, or whose shape is not finite."""
    splats, boxes = np.empty((len(means), 10), np.float32), np.empty((len(means), 4), np.int32)
    to_x, to_y = _row(pixel_from_world, 0), _row(pixel_from_world, 1)
    to_depth, covariance_rows = _row(pixel_from_world, 2), covariances.reshape(-1, 3)
    count = 0
    for index in range(len(means)):
        mean, opacity = _row(means, index), opacities[index]
        depth = _dot(to_depth, mean) + pixel_from_world[2, 3]
        if not (depth >= NEAR and opacity >= MIN_ALPHA):
            continue
        x = (_dot(to_x, mean) + pixel_from_world[0, 3]) / depth
        y = (_dot(to_y, mean) + pixel_from_world[1, 3]) / depth
        along_x = _jacobian_row(to_x, to_depth, x, depth, width)
        along_y = _jacobian_row(to_y, to_depth, y, depth, height)
        covariance = (
            _row(covariance_rows, 3 * index),
            _row(covariance_rows, 3 * index + 1),
            _row(covariance_rows, 3 * index + 2),
        )
        xx = _between(along_x, covariance, along_x) + blur
        xy = _between(along_x, covariance, along_y)
        yy = _between(along_y, covariance, along_y) + blur
        determinant = xx * yy - xy * xy
        if not (xx > 0 and determinant > 0 and math.isfinite(determinant + x + y)):
            continue
        # The squared number of standard deviations at which alpha falls below its minimum.
        reach = 2 * math.log(opacity * np.float32(1 / MIN_ALPHA))
        left, right = _pixels_within(x, math.sqrt(reach * xx), width)
        top, bottom = _pixels_within(y, math.sqrt(reach * yy), height)
        if left >= right or top >= bottom:
            continue
        boxes[count, LEFT], boxes[count, RIGHT] = left, right
        boxes[count, TOP], boxes[count, BOTTOM] = top, bottom
        splats[count, X], splats[count, Y], splats[count, DEPTH] = x, y, depth
        splats[count, XX], splats[count, YY] = -0.5 * yy / determinant, -0.5 * xx / determinant
        splats[count, XY], splats[count, OPACITY] = xy / determinant, opacity
        splats[count, RED], splats[count, GREEN], splats[count, BLUE] = _row(colours, index)
        count += 1
    return splats[:count], boxes[:count]


@compiled
def _jacobian_row(to_pixel: Vector, to_depth: Vector, at: float, depth: float, side: int) -> Vector:
    """How one pixel coordinate changes as a point moves in the world: a row of J T."""
    at = min(max(at, -JACOBIAN_MARGIN * side), (1 + JACOBIAN_MARGIN) * side)
    return (
        (to_pixel[0] - at * to_depth[0]) / depth,
        (to_pixel[1] - at * to_depth[1]) / depth,
        (to_pixel[2] - at * to_depth[2]) / depth,
    )


@compiled
def _pixels_within(centre: float, radius: float, side: int) -> tuple[int, int]:
    """The first pixel whose centre lies within the radius, and the first past it."""
    first, last = centre - radius - 0.5, centre + radius - 0.5
    return math.ceil(min(max(first, 0.0), side)), math.floor(min(max(last + 1, 0.0), side))


@compiled
def _row(matrix: np.ndarray, index: int) -> Vector:
    """As a tuple, which lives in registers where a slice would be an object."""
    return matrix[index, 0], matrix[index, 1], matrix[index, 2]


@compiled
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def _between(a: Vector, matrix: tuple[Vector, Vector, Vector], b: Vector) -> float:
    return _dot(a, (_dot(matrix[0], b), _dot(matrix[1], b), _dot(matrix[2], b)))
