"""Carrying pixels and inverse depth maps from one camera to another, quickly.

Positions here are OpenCV's: in pixels, with the first pixel's centre at (0, 0).
"""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, Float32

from clipset.cameras import in_pixels

Map = Float32[np.ndarray, "height width"]

# Where points behind a camera are said to land.
_OUTSIDE = -1e4


def pixel_from_world(
    camera_from_world: Float[np.ndarray, "*batch 4 4"],
    intrinsics: Float[np.ndarray, "*batch 3 3"],
    height: int,
    width: int,
) -> Float[np.ndarray, "*batch 4 4"]:
    """Takes a homogeneous world point to a multiple of (x, y, 1, inverse depth)."""
    pixel_from_camera = np.zeros(camera_from_world.shape)
    pixel_from_camera[..., :3, :3] = in_pixels(intrinsics, height, width)
    pixel_from_camera[..., :2, 2] -= 0.5
    pixel_from_camera[..., 3, 3] = 1
    return pixel_from_camera @ camera_from_world


def reciprocal(values: np.ndarray) -> np.ndarray:
    """Depth from inverse depth or the reverse, in float32. Whatever is not positive gives 0."""
    return np.divide(1, values, out=np.zeros(values.shape, np.float32), where=values > 0)


@dataclass(frozen=True)
class Landing:
    """Where each pixel of one camera lies in another, and its inverse depth there."""

    x: Map
    y: Map
    inverse_depth: Map

    def sample(self, image: np.ndarray, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
        """The other camera's `image` at each pixel of this one; 0 outside it."""
        return cv2.remap(image, self.x, self.y, interpolation)


def land(inverse_depth: Map, other_from_own: Float[np.ndarray, "4 4"]) -> Landing:
    """Project every pixel. `other_from_own` is a quotient of two `pixel_from_world`."""
    height, width = inverse_depth.shape
    columns, rows = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
    x, y, z = (
        parallax * inverse_depth + (per_column * columns + constant) + per_row * rows
        for per_column, per_row, constant, parallax in other_from_own[:3].tolist()
    )
    behind = z < 1e-3
    z[behind], x[behind] = 1, _OUTSIDE
    return Landing(x / z, y / z, inverse_depth / z)


def carry(inverse_depth: Map, other_from_own: Float[np.ndarray, "4 4"]) -> tuple[Map, Landing]:
    """The surface as the other camera sees it (0: unseen), and the way back to this one."""
    height, width = inverse_depth.shape
    there = land(inverse_depth, other_from_own)
    # A margin of one pixel catches whatever lands outside the image.
    columns = np.rint(there.x + 1).clip(0, width + 1).astype(np.int32)
    rows = np.rint(there.y + 1).clip(0, height + 1).astype(np.int32)
    canvas = np.zeros((height + 2, width + 2), np.float32)
    np.maximum.at(
        canvas.ravel(), (rows * (width + 2) + columns).ravel(), there.inverse_depth.ravel()
    )
    # Closing mends the cracks through which a surface that comes nearer shows its background.
    scattered = cv2.morphologyEx(canvas[1:-1, 1:-1], cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    back = land(scattered, np.linalg.inv(other_from_own))
    # Scattering rounds positions to whole pixels; reading the values back does not.
    exact = back.sample(there.inverse_depth)
    np.copyto(scattered, exact, where=np.abs(exact - scattered) < 0.03 * scattered)
    return scattered, back
