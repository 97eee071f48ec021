"""Reprojecting inverse depth maps from one camera into another, quickly and in float32.

Positions here are OpenCV's: in pixels, with the first pixel's centre at (0, 0).
"""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, Float32, UInt8

from clipset.cameras import Intrinsics, Transforms, in_pixels, projection_matrix
from clipset.images import resize
from clipset.support.compiling import compiled
from clipset.support.image_ops import Image, grey

FloatMap = Float32[np.ndarray, "height width"]

_SHORT_SIDE, _COARSE_SHORT_SIDE = 256, 128
# Pictures that are wider than this get no more coarse pixels.
_WIDE_ASPECT = 1.8
# A point counts as behind a camera under this share of its depth, and then gets this x.
_BEHIND, _OUTSIDE = np.float32(1e-3), np.float32(-1e4)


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
        frames: UInt8[np.ndarray, "frame height width 3"] | list[Image],
        camera_from_world: Transforms,
        intrinsics: Intrinsics,
        shape: tuple[int, ...] | None = None,
    ) -> None:
        self.height, self.width = shape or _shrunk(frames[0].shape, _SHORT_SIDE)
        self.images = [_resized(frame, self.height, self.width) for frame in frames]
        self.greys = [grey(image) for image in self.images]
        self._cameras = camera_from_world, intrinsics
        self._projections = pixel_from_world(*self._cameras, self.height, self.width)
        self._inverses = np.linalg.inv(self._projections)

    def coarse(self) -> "PosedImages":
        """The same at the size where depth is searched for, whatever the size of the video."""
        aspect = max(self.height, self.width) / min(self.height, self.width)
        return self.shrunk(_COARSE_SHORT_SIDE * min(1.0, _WIDE_ASPECT / aspect) ** 0.5)

    def shrunk(self, short_side: float) -> "PosedImages":
        shape = _shrunk((self.height, self.width), short_side)
        return PosedImages(self.images, *self._cameras, shape)

    def transfer(self, target: int | np.ndarray, source: int) -> Float[np.ndarray, "*target 4 4"]:
        """Takes (x, y, 1, inverse depth) in `source` to a multiple of the same in `target`."""
        return self._projections[target] @ self._inverses[source]


def _resized(image: Image, height: int, width: int) -> Image:
    # Up to a factor of two, linear interpolation averages as well, in far less time.
    if height < len(image) <= 2 * height:
        return cv2.resize(image, (width, height))
    return resize(image, height, width)


def _shrunk(shape: tuple[int, ...], short_side: float) -> tuple[int, int]:
    shrink = min(1.0, short_side / min(shape[:2]))
    return round(shrink * shape[0]), round(shrink * shape[1])


def reciprocal(values: np.ndarray) -> np.ndarray:
    """Depth from inverse depth or the reverse, in float32. Whatever is not positive gives 0."""
    flat = np.require(values, np.float32, ("C", "W")).ravel()
    return _reciprocal(flat).reshape(values.shape)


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
    return Reprojection(*_project(inverse_depth, other_from_own.astype(np.float32)))


def forward_warp(
    inverse_depth: FloatMap, other_from_own: np.ndarray
) -> tuple[FloatMap, Reprojection]:
    """The surface as the other camera sees it (0: unseen), and the way back to this one."""
    there = reproject(inverse_depth, other_from_own)
    canvas = _nearest_on_canvas(there.x, there.y, there.inverse_depth)
    # Closing mends the cracks through which a surface that comes nearer shows its background.
    scattered = cv2.morphologyEx(canvas, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    back = reproject(scattered, np.linalg.inv(other_from_own))
    # Scattering rounds positions to whole pixels; reading the values back does not.
    exact = back.sample(there.inverse_depth)
    return where_close(exact, scattered, 0.03), back


@compiled
def where_close(preferred: FloatMap, fallback: FloatMap, share: float) -> FloatMap:
    """`preferred` where it is within this `share` of `fallback`, and `fallback` elsewhere."""
    result = np.empty_like(fallback)
    for row in range(result.shape[0]):
        for column in range(result.shape[1]):
            new, old = preferred[row, column], fallback[row, column]
            result[row, column] = new if abs(new - old) < np.float32(share) * old else old
    return result


@compiled
def _reciprocal(values: np.ndarray) -> np.ndarray:
    result = np.empty_like(values)
    for index in range(len(values)):
        result[index] = np.float32(1) / values[index] if values[index] > 0 else np.float32(0)
    return result


@compiled
def _project(inverse_depth: FloatMap, matrix: np.ndarray) -> tuple[FloatMap, FloatMap, FloatMap]:
    xs, ys = np.empty_like(inverse_depth), np.empty_like(inverse_depth)
    projected = np.empty_like(inverse_depth)
    (xx, xy, x1, xd), (yx, yy, y1, yd), (zx, zy, z1, zd) = matrix[0], matrix[1], matrix[2]
    for row in range(inverse_depth.shape[0]):
        for column in range(inverse_depth.shape[1]):
            x, y, d = np.float32(np.int32(column)), np.float32(row), inverse_depth[row, column]
            z = zx * x + zy * y + z1 + zd * d
            scale = np.float32(1) / z if z > _BEHIND else np.float32(1)
            across = (xx * x + xy * y + x1 + xd * d) * scale
            xs[row, column] = across if z > _BEHIND else _OUTSIDE
            ys[row, column] = (yx * x + yy * y + y1 + yd * d) * scale
            projected[row, column] = d * scale
    return xs, ys, projected


@compiled
def _nearest_on_canvas(xs: FloatMap, ys: FloatMap, inverse_depth: FloatMap) -> FloatMap:
    height, width = inverse_depth.shape
    canvas = np.zeros_like(inverse_depth)
    for row in range(height):
        for column in range(width):
            x, y = xs[row, column] + 0.5, ys[row, column] + 0.5
            if 0 <= x < width and 0 <= y < height:
                cell = np.uint32(y), np.uint32(x)
                canvas[cell] = max(canvas[cell], inverse_depth[row, column])
    return canvas
