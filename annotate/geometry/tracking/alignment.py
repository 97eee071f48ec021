"""Compiled loops that sample patches, and align them with their templates."""

import numpy as np
from jaxtyping import Float32

from clipset.support.compiling import compiled, compiled_sum

Image = Float32[np.ndarray, "height width"]
Warps = Float32[np.ndarray, "patch 2 3"]
"""Affine maps from offsets in a patch to OpenCV pixels; the last column is the track's position."""
Patch = Float32[np.ndarray, "pixel"]
"""With zero mean and unit variance under the window."""

RADIUS = 7
_SIDE = 2 * RADIUS + 1
# The last pixel, in a corner that the window hardly sees, is left out: the rest fill whole vectors.
PIXELS = _SIDE**2 - 1
_Y, _X = (np.indices((_SIDE, _SIDE), np.float32).reshape(2, -1)[:, :PIXELS] - RADIUS).copy()
_WINDOW = np.exp(-(_X**2 + _Y**2) / (2 * (0.7 * RADIUS) ** 2))
_WINDOW /= _WINDOW.sum()
_STEPS = 4
_SETTLED_PIXELS = 0.02


@compiled_sum
def extract_templates(
    image: Image,
    warps: Warps,
    templates: Float32[np.ndarray, "patch pixel"],
    products: Float32[np.ndarray, "patch 7 7"],
) -> None:
    """Writes them, and the covariances of their six derivatives by the warp and themselves."""
    scratch, cells = np.empty((6, PIXELS), np.float32), np.empty(PIXELS, np.uint32)
    slopes, terms = np.empty((2, PIXELS), np.float32), np.empty((7, PIXELS), np.float32)
    for index in range(len(warps)):
        template = templates[index]
        _sample(image, warps[index], template, scratch, cells)
        _differentiate(template, slopes)
        for at in range(PIXELS):
            across, down, x, y = slopes[0, at], slopes[1, at], _X[at], _Y[at]
            terms[0, at], terms[1, at], terms[2, at] = across * x, across * y, across
            terms[3, at], terms[4, at], terms[5, at] = down * x, down * y, down
            terms[6, at] = template[at]
        for i in range(7):
            _subtract_mean(terms[i])
            for j in range(i + 1):
                products[index, i, j] = products[index, j, i] = _covariance(terms[i], terms[j])


@compiled_sum
def align_templates(
    image: Image,
    templates: Float32[np.ndarray, "patch pixel"],
    step_from_moments: Float32[np.ndarray, "patch 6 7"],
    warps: Warps,
) -> Float32[np.ndarray, "patch"]:
    """Moves the `warps` in place, and gives the correlations."""
    scratch, cells = np.empty((6, PIXELS), np.float32), np.empty(PIXELS, np.uint32)
    slopes, seen = np.empty((2, PIXELS), np.float32), np.empty(PIXELS, np.float32)
    correlations, step = np.empty(len(warps), np.float32), np.empty(6, np.float32)
    for index in range(len(warps)):
        template, warp = templates[index], warps[index]
        _differentiate(template, slopes)
        for number in range(_STEPS + 1):
            _sample(image, warp, seen, scratch, cells)
            if number == _STEPS:
                break
            moments = _moments(seen, template, slopes)
            for i in range(6):
                step[i] = 0
                for j in range(7):
                    step[i] += step_from_moments[index, i, j] * moments[j]
            for axis in range(2):
                by_x, by_y = warp[axis, 0], warp[axis, 1]
                for column in range(3):
                    warp[axis, column] -= by_x * step[column] + by_y * step[3 + column]
            if abs(step[2]) + abs(step[5]) < _SETTLED_PIXELS:
                break
        correlations[index] = _covariance(seen, template)
    return correlations


@compiled_sum
def _moments(seen: Patch, template: Patch, slopes: np.ndarray) -> tuple[np.float32, ...]:
    """The covariances of the error with the template's derivatives and with the template."""
    a = b = c = d = e = f = g = np.float32(0)
    for at in range(PIXELS):
        error = (seen[at] - template[at]) * _WINDOW[at]
        across, down, x, y = error * slopes[0, at], error * slopes[1, at], _X[at], _Y[at]
        a, b, c = a + across * x, b + across * y, c + across
        d, e, f, g = d + down * x, e + down * y, f + down, g + error * template[at]
    return a, b, c, d, e, f, g


@compiled
def _sample(
    image: Image, warp: np.ndarray, out: Patch, scratch: np.ndarray, cells: np.ndarray
) -> None:
    """Bilinear. Only the loop that reads the image does not run in vectors."""
    (height, width), zero, flat = image.shape, np.float32(0), image.reshape(-1)
    if min(height, width) < 2:
        out.fill(0)
        return
    last_x, last_y = np.float32(width - 1.001), np.float32(height - 1.001)
    (xx, xy, x1), (yx, yy, y1) = warp[0], warp[1]
    for at in range(PIXELS):
        x, y = xx * _X[at] + xy * _Y[at] + x1, yx * _X[at] + yy * _Y[at] + y1
        # In this order, a warp that is NaN stays inside the image too.
        x, y = min(x if x > 0 else zero, last_x), min(y if y > 0 else zero, last_y)
        column, row = np.int32(x), np.int32(y)
        cells[at] = row * np.int32(width) + column
        scratch[4, at], scratch[5, at] = x - np.float32(column), y - np.float32(row)
    one, down = np.uint64(1), np.uint64(width)
    for at in range(PIXELS):
        cell = np.uint64(cells[at])
        scratch[0, at], scratch[1, at] = flat[cell], flat[cell + one]
        scratch[2, at], scratch[3, at] = flat[cell + down], flat[cell + down + one]
    for at in range(PIXELS):
        upper = scratch[0, at] + scratch[4, at] * (scratch[1, at] - scratch[0, at])
        lower = scratch[2, at] + scratch[4, at] * (scratch[3, at] - scratch[2, at])
        out[at] = upper + scratch[5, at] * (lower - upper)
    _subtract_mean(out)
    scale = np.float32(1 / np.sqrt(_covariance(out, out) + 1e-4))
    for at in range(PIXELS):
        out[at] *= scale


@compiled
def _differentiate(patch: Patch, out: Float32[np.ndarray, "2 pixel"]) -> None:
    """Central differences, and one-sided ones at the rim."""
    half = np.float32(0.5)
    for at in range(PIXELS - 2):
        out[0, at + 1] = half * (patch[at + 2] - patch[at])
    for at in range(PIXELS - 2 * _SIDE):
        out[1, at + _SIDE] = half * (patch[at + 2 * _SIDE] - patch[at])
    for line in range(_SIDE):
        left, bottom = line * _SIDE, PIXELS - 1 - line
        right = min(left + _SIDE, PIXELS) - 1
        out[0, left], out[0, right] = patch[left + 1] - patch[left], patch[right] - patch[right - 1]
        out[1, line] = patch[line + _SIDE] - patch[line]
        out[1, bottom] = patch[bottom] - patch[bottom - _SIDE]


@compiled_sum
def _subtract_mean(values: np.ndarray) -> None:
    mean = np.float32(0)
    for at in range(PIXELS):
        mean += values[at] * _WINDOW[at]
    for at in range(PIXELS):
        values[at] -= mean


@compiled_sum
def _covariance(one: np.ndarray, other: np.ndarray) -> np.float32:
    total = np.float32(0)
    for at in range(PIXELS):
        total += one[at] * other[at] * _WINDOW[at]
    return total
