"""Reprojecting inverse depth maps from one camera into another, quickly and in float32.

Positions here are OpenCV's: in pixels, with the first pixel's centre at (0, 0).
"""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, Float32

from annotate.geometry.interface import Frames
from clipset.cameras import Intrinsics, Transforms, in_pixels, projection_matrix

FloatMap = Float32[np.ndarray, "height width"]

_SHORT_SIDE = 256
# The x that points behind a camera get.
_OUTSIDE = -1e4


def pixel_from_world(
    camera_from_world: Transforms, intrinsics: Intrinsics, height: int, width: int
) -> Transforms:
    """Takes a homogeneous world point to a multiple of (x, y, 1, inverse depth)."""
    in_opencv_pixels = in_pixels(intrinsics, height, width)
    in_opencv_pixels[..., :2, 2] -= 0.5
    projection = projection_matrix(camera_from_world, in_opencv_pixels)
    return np.concatenate([projection, camera_from_world[..., 3:, :]], axis=-2)


class PosedImages:
    """A chunk's frames with their cameras, as RGB `images` of `shape`, or of stereo's size."""

    def __init__(
        self,
        frames: Frames,
        camera_from_world: Transforms,
        intrinsics: Intrinsics,
        shape: tuple[int, ...] | None = None,
    ) -> None:
        shrink = min(1.0, _SHORT_SIDE / min(frames.shape[1:3]))
        self.height, self.width = shape or (round(shrink * side) for side in frames.shape[1:3])
        size = (self.width, self.height)
        self.images = [cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in frames]
        self._projections = pixel_from_world(camera_from_world, intrinsics, self.height, self.width)

    def transfer(self, target: int | np.ndarray, source: int) -> Float[np.ndarray, "*target 4 4"]:
        """Takes (x, y, 1, inverse depth) in `source` to a multiple of the same in `target`."""
        return self._projections[target] @ np.linalg.inv(self._projections[source])


def reciprocal(values: np.ndarray) -> np.ndarray:
    """Depth from inverse depth or the reverse, in float32. Whatever is not positive gives 0."""
    return np.divide(1, values, out=np.zeros(values.shape, np.float32), where=values > 0)


@dataclass(frozen=True)
class Reprojection:
    """Where each pixel of one camera lies in another, and its inverse depth there."""

    x: FloatMap
    y: FloatMap
    inverse_depth: FloatMap

    def sample(self, image: np.ndarray, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
        """The other camera's `image` at each pixel of this one; 0 outside it."""
        return cv2.remap(image, self.x, self.y, interpolation)


def reproject(inverse_depth: FloatMap, other_from_own: np.ndarray) -> Reprojection:
    """Project every pixel. `other_from_own` is a matrix like `PosedImages.transfer`."""
    height, width = inverse_depth.shape
    columns, rows = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
    x, y, z = (
        parallax * inverse_depth + (per_column * columns + constant) + per_row * rows
        for per_column, per_row, constant, parallax in other_from_own[:3].tolist()
    )
    behind = z < 1e-3
    z[behind], x[behind] = 1, _OUTSIDE
    return Reprojection(x / z, y / z, inverse_depth / z)


def forward_warp(
    inverse_depth: FloatMap, other_from_own: np.ndarray
) -> tuple[FloatMap, Reprojection]:
    """The surface as the other camera sees it (0: unseen), and the way back to this one."""
    height, width = inverse_depth.shape
    there = reproject(inverse_depth, other_from_own)
    # A margin of one pixel catches whatever lands outside the image.
    columns = np.rint(there.x + 1).clip(0, width + 1).astype(np.int32)
    rows = np.rint(there.y + 1).clip(0, height + 1).astype(np.int32)
    canvas = np.zeros((height + 2, width + 2), np.float32)
    cells = (rows * (width + 2) + columns).ravel()
    np.maximum.at(canvas.ravel(), cells, there.inverse_depth.ravel())
    # Closing mends the cracks through which a surface that comes nearer shows its background.
    scattered = cv2.morphologyEx(canvas[1:-1, 1:-1], cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    back = reproject(scattered, np.linalg.inv(other_from_own))
    # Scattering rounds positions to whole pixels; reading the values back does not.
    exact = back.sample(there.inverse_depth)
    np.copyto(scattered, exact, where=np.abs(exact - scattered) < 0.03 * scattered)
    return scattered, back
