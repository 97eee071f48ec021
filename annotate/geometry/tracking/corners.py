"""Choosing where new tracks start."""

import cv2
import numpy as np
from jaxtyping import Float32

from annotate.geometry.tracking.flow import Positions
from annotate.geometry.tracking.patches import RADIUS, Image

# A patch whose weaker gradient has less than this share of the energy is an edge, and would slide.
_MIN_ROUNDNESS = 0.04


def find_corners(image: Image, live: Positions, cell: int, min_gradient: float) -> Positions:
    """The strongest corner of each empty cell, so that no one object has most of them."""
    gradients = [cv2.Sobel(image, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1))]
    tensor = [gradients[0] ** 2, gradients[0] * gradients[1], gradients[1] ** 2]
    strength = _smaller_eigenvalue(*(cv2.blur(entry, (5, 5)) for entry in tensor))
    is_peak = strength >= cv2.dilate(strength, np.ones((5, 5), np.uint8))

    occupied = live.round().astype(int)
    marks = np.zeros(image.shape, np.uint8)
    marks[occupied[:, 1], occupied[:, 0]] = 1
    is_taken = cv2.dilate(marks, np.ones((cell // 2 | 1,) * 2, np.uint8))
    y, x = np.nonzero(is_peak & (strength > min_gradient**2) & (is_taken == 0))

    xx, xy, yy = (cv2.blur(entry, (2 * RADIUS - 3,) * 2)[y, x] for entry in tensor)
    is_round = _smaller_eigenvalue(xx, xy, yy) > _MIN_ROUNDNESS * (xx + yy)
    y, x = y[is_round], x[is_round]

    corners = np.stack([x, y], axis=1)[np.argsort(-strength[y, x], kind="stable")]
    cells = np.concatenate([occupied, corners]) // cell @ [1, image.shape[1]]
    firsts = np.unique(cells, return_index=True)[1] - len(live)
    return corners[firsts[firsts >= 0]].astype(np.float32)


def _smaller_eigenvalue(
    xx: np.ndarray, xy: np.ndarray, yy: np.ndarray
) -> Float32[np.ndarray, "..."]:
    return (xx + yy - np.sqrt(np.square(xx - yy) + 4 * np.square(xy))) / 2
