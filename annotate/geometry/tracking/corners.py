"""Choosing where new tracks start."""

import cv2
import numpy as np
from jaxtyping import Bool

from annotate.geometry.sift import Positions
from annotate.geometry.tracking.patches import RADIUS, Image
from clipset.support.compiling import compiled
from clipset.support.image_ops import Mask, dilate

# A patch whose weaker gradient has less than this share of the energy is an edge, and would slide.
_MIN_ROUNDNESS = 0.04
_REACH = RADIUS - 2


def find_corners(image: Image, active: Positions, cell: int, min_gradient: float) -> Positions:
    """The best Shi-Tomasi corner of each empty cell, so that no one object has most of them."""
    across, down = (cv2.Sobel(image, -1, dx, 1 - dx, scale=1 / 8) for dx in (1, 0))
    strength = _strength(across, down)
    occupied = active.round().astype(int)
    is_taken = np.zeros(image.shape, bool)
    is_taken[occupied[:, 1], occupied[:, 0]] = True
    is_peak = strength >= cv2.dilate(strength, np.ones((5, 5), np.uint8))
    peaks = np.flatnonzero(is_peak & (strength > min_gradient**2) & ~dilate(is_taken, cell // 4))

    y, x = np.divmod(peaks[np.argsort(-strength.take(peaks), kind="stable")], image.shape[1])
    cells_across = image.shape[1] // cell + 1
    is_full = np.zeros((image.shape[0] // cell + 1, cells_across), bool)
    is_full[occupied[:, 1] // cell, occupied[:, 0] // cell] = True
    is_chosen = _first_round_ones(across, down, x, y, is_full, cell)
    corners = np.stack([x, y], axis=1)[is_chosen]
    return corners[np.argsort(corners // cell @ [1, cells_across])].astype(np.float32)


@compiled
def _strength(across: Image, down: Image) -> Image:
    """The smaller eigenvalue of the structure tensor in a window of 5 by 5 pixels."""
    height, width = across.shape
    strength = np.zeros_like(across)
    xx, xy, yy = np.empty(width, np.float32), np.empty(width, np.float32), np.empty_like(down[0])
    for y in range(2, height - 2):
        xx[:] = xy[:] = yy[:] = 0
        for row in range(y - 2, y + 3):
            for x in range(width):
                xx[x] += across[row, x] * across[row, x]
                xy[x] += across[row, x] * down[row, x]
                yy[x] += down[row, x] * down[row, x]
        for x in range(width - 4):
            sums = _sum_of_five(xx, x), _sum_of_five(xy, x), _sum_of_five(yy, x)
            strength[y, x + 2] = _smaller_eigenvalue(*sums) / np.float32(25)
    return strength


@compiled
def _first_round_ones(
    across: Image, down: Image, xs: np.ndarray, ys: np.ndarray, is_full: Mask, cell: int
) -> Bool[np.ndarray, "peak"]:
    """In each cell that is not full, the first of the peaks that is no edge."""
    (height, width), is_chosen = across.shape, np.zeros(len(xs), np.bool_)
    for index in range(len(xs)):
        x, y = xs[index], ys[index]
        if is_full[y // cell, x // cell]:
            continue
        xx = xy = yy = np.float32(0)
        for row in range(max(y - _REACH, 0), min(y + _REACH + 1, height)):
            for column in range(max(x - _REACH, 0), min(x + _REACH + 1, width)):
                a, b = across[row, column], down[row, column]
                xx, xy, yy = xx + a * a, xy + a * b, yy + b * b
        is_round = _smaller_eigenvalue(xx, xy, yy) > _MIN_ROUNDNESS * (xx + yy)
        is_chosen[index] = is_full[y // cell, x // cell] = is_round
    return is_chosen


@compiled
def _sum_of_five(values: np.ndarray, at: int) -> np.float32:
    return values[at] + values[at + 1] + values[at + 2] + values[at + 3] + values[at + 4]


@compiled
def _smaller_eigenvalue(xx: np.float32, xy: np.float32, yy: np.float32) -> np.float32:
    return (xx + yy - np.sqrt((xx - yy) * (xx - yy) + np.float32(4) * xy * xy)) * np.float32(0.5)
