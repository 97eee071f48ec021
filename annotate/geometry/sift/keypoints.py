"""Keypoints: the extrema of differences of Gaussians, over position and scale."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from math import ceil

import cv2
import numpy as np
from jaxtyping import Bool, Float32

from clipset.support.compiling import compiled
from clipset.support.image_ops import Grey

Volume = Float32[np.ndarray, "level height width"]

_LEVELS = 3  # In an octave.
_BLURS = 1.6 * 2 ** (np.arange(_LEVELS + 3) / _LEVELS)
_BORDER = 5
_MAX_MOVES = 5
# An extremum whose curvatures differ by more than this factor lies on an edge, and would slide.
_MAX_ELONGATION = 10


def _half_kernel(sigma: float) -> Float32[np.ndarray, "tap"]:
    reach = 2 * ceil(1.5 * sigma)
    return cv2.getGaussianKernel(2 * reach + 1, sigma, cv2.CV_32F)[reach:, 0]


# Each leads to the next level. A picture that was doubled has a blur of one pixel already.
_KERNELS = [_half_kernel(sigma) for sigma in np.sqrt(np.diff(_BLURS**2, prepend=1))]


@dataclass(frozen=True)
class Keypoints:
    """Those of one level of the scale space, in the pixels of its `image`."""

    image: Float32[np.ndarray, "height width"]
    pixel_size: float
    """In pixels of the picture."""
    centres: Float32[np.ndarray, "point 2"]
    sizes: Float32[np.ndarray, "point"]
    strengths: Float32[np.ndarray, "point"]

    def __getitem__(self, wanted: Bool[np.ndarray, "point"]) -> "Keypoints":
        names = "centres", "sizes", "strengths"
        return replace(self, **{name: getattr(self, name)[wanted] for name in names})

    @property
    def positions(self) -> Float32[np.ndarray, "point 2"]:
        """In the picture. Doubling it has moved the first pixel's centre by a quarter."""
        return self.centres * np.float32(self.pixel_size) - np.float32(0.25)


def find_keypoints(picture: Grey, contrast: float) -> Iterator[Keypoints]:
    """`contrast` is the least one of a keypoint, as a share of white."""
    doubled = cv2.resize(picture.astype(np.float32), None, fx=2, fy=2)
    first, pixel_size = _blurred(doubled, _KERNELS[0]), 0.5
    while min(first.shape) > 2 * _BORDER + 2:
        images = list(accumulate(_KERNELS[1:], _blurred, initial=first))
        differences = np.empty((_LEVELS + 2, *first.shape), np.float32)
        for level, difference in enumerate(differences):
            np.subtract(images[level + 1], images[level], out=difference)
        found = np.empty((first.size // 16, 4), np.float32)
        found = found[: _extrema(differences, np.float32(255 * contrast / _LEVELS), found)]
        # Two extrema may lead to one peak.
        found = found[np.unique(found[:, :2] @ [1, first.shape[1]], return_index=True)[1]]
        for level in range(1, _LEVELS + 1):
            own = found[np.rint(found[:, 2]) == level]
            sizes = np.float32(_BLURS[0]) * 2 ** (own[:, 2] / _LEVELS)
            yield Keypoints(images[level], pixel_size, own[:, :2], sizes, own[:, 3])
        first, pixel_size = np.ascontiguousarray(images[_LEVELS][::2, ::2]), 2 * pixel_size


@compiled
def _blurred(image: np.ndarray, kernel: Float32[np.ndarray, "tap"]) -> np.ndarray:
    """In half the time of OpenCV's blur. The `kernel` runs from its middle outwards."""
    (height, width), reach = image.shape, len(kernel) - 1
    result, padded = np.empty_like(image), np.empty(width + 2 * reach, np.float32)
    line = padded[reach : reach + width]
    for y in range(height):
        own, out = image[y], result[y]
        for x in range(width):
            line[x] = kernel[0] * own[x]
        for tap in range(1, reach, 2):
            a, b = image[max(y - tap, 0)], image[min(y + tap, height - 1)]
            c, d = image[max(y - tap - 1, 0)], image[min(y + tap + 1, height - 1)]
            near, far = kernel[tap], kernel[tap + 1]
            for x in range(width):
                line[x] += near * (a[x] + b[x]) + far * (c[x] + d[x])
        padded[:reach], padded[reach + width :] = line[0], line[-1]
        for x in range(width):
            out[x] = kernel[0] * line[x]
        for tap in range(1, reach, 2):
            a, b = padded[reach - tap :], padded[reach + tap :]
            c, d = padded[reach - tap - 1 :], padded[reach + tap + 1 :]
            near, far = kernel[tap], kernel[tap + 1]
            for x in range(width):
                out[x] += near * (a[x] + b[x]) + far * (c[x] + d[x])
    return result


@compiled
def _extrema(values: Volume, least: np.float32, out: Float32[np.ndarray, "point 4"]) -> int:
    """Writes each one's x, y, level and strength, and gives their number."""
    levels, height, width = values.shape
    flags, count = np.zeros(8 * (width // 8 + 1), np.uint8), 0
    words = flags.view(np.uint64)
    for level in range(1, levels - 1):
        for y in range(_BORDER, height - _BORDER):
            # Rows are sifted by six neighbours, in vectors. Few pixels are left after that.
            row, above, below = values[level, y], values[level, y - 1], values[level, y + 1]
            finer, coarser = values[level - 1, y], values[level + 1, y]
            for left in range(width - 2):
                x = left + 1
                near = row[left], row[x + 1], above[x], below[x], finer[x], coarser[x]
                high = max(near[0], near[1], near[2], near[3], near[4], near[5], least)
                low = min(near[0], near[1], near[2], near[3], near[4], near[5], -least)
                flags[x] = (row[x] >= high) | (row[x] <= low)
            flags[:_BORDER] = flags[width - _BORDER :] = 0
            for word in range(len(words)):
                for x in range(8 * word, 8 * word + 8 if words[word] else 0):
                    if flags[x] and count < len(out) and _is_extreme(values, level, y, x):
                        count += _locate(values, level, y, x, out[count])
    return count


@compiled
def _is_extreme(values: Volume, level: int, y: int, x: int) -> bool:
    value = values[level, y, x]
    for other in range(level - 1, level + 2):
        for row in range(y - 1, y + 2):
            for column in range(x - 1, x + 2):
                if (values[other, row, column] - value) * value > 0:
                    return False
    return True


@compiled
def _locate(v: Volume, s: int, y: int, x: int, out: Float32[np.ndarray, "4"]) -> bool:
    """Fits a quadratic around an extremum, and says whether its peak is near and round."""
    levels, height, width = v.shape
    for _ in range(_MAX_MOVES):
        twice = 2.0 * v[s, y, x]
        gx, xx = (v[s, y, x + 1] - v[s, y, x - 1]) / 2, v[s, y, x + 1] + v[s, y, x - 1] - twice
        gy, yy = (v[s, y + 1, x] - v[s, y - 1, x]) / 2, v[s, y + 1, x] + v[s, y - 1, x] - twice
        gs, ss = (v[s + 1, y, x] - v[s - 1, y, x]) / 2, v[s + 1, y, x] + v[s - 1, y, x] - twice
        xy = (v[s, y + 1, x + 1] - v[s, y + 1, x - 1] - v[s, y - 1, x + 1] + v[s, y - 1, x - 1]) / 4
        xs = (v[s + 1, y, x + 1] - v[s + 1, y, x - 1] - v[s - 1, y, x + 1] + v[s - 1, y, x - 1]) / 4
        ys = (v[s + 1, y + 1, x] - v[s + 1, y - 1, x] - v[s - 1, y + 1, x] + v[s - 1, y - 1, x]) / 4
        # Cramer's rule.
        a, b, c = yy * ss - ys * ys, xs * ys - xy * ss, xy * ys - xs * yy
        d, e, f = xx * ss - xs * xs, xy * xs - xx * ys, xx * yy - xy * xy
        scale = -1 / (xx * a + xy * b + xs * c)
        dx, dy = scale * (a * gx + b * gy + c * gs), scale * (b * gx + d * gy + e * gs)
        ds = scale * (c * gx + e * gy + f * gs)
        if not abs(dx) + abs(dy) + abs(ds) < width:
            return False
        if max(abs(dx), abs(dy), abs(ds)) < 0.5:
            out[0], out[1], out[2] = x + dx, y + dy, s + ds
            out[3] = abs(twice + gx * dx + gy * dy + gs * ds) / 2
            return (xx + yy) ** 2 * _MAX_ELONGATION < (_MAX_ELONGATION + 1) ** 2 * f
        x, y, s = x + round(dx), y + round(dy), s + round(ds)
        if not 0 < s < levels - 1 or min(x, y, width - 1 - x, height - 1 - y) < _BORDER:
            return False
    return False
