"""Choosing where new tracks start."""

import cv2
import numpy as np

from annotate.geometry.image_ops import dilate, gradient, structure_tensor
from annotate.geometry.sift import Positions
from annotate.geometry.tracking.patches import RADIUS, Image

# A patch whose weaker gradient has less than this share of the energy is an edge, and would slide.
_MIN_ROUNDNESS = 0.04


def find_corners(image: Image, active: Positions, cell: int, min_gradient: float) -> Positions:
    """The best Shi-Tomasi corner of each empty cell, so that no one object has most of them."""
    gradients = gradient(image)
    strength = _smaller_eigenvalue(*structure_tensor(gradients, 5))
    is_peak = strength >= cv2.dilate(strength, np.ones((5, 5), np.uint8))

    occupied = active.round().astype(int)
    is_taken = np.zeros(image.shape, bool)
    is_taken[occupied[:, 1], occupied[:, 0]] = True
    y, x = np.nonzero(is_peak & (strength > min_gradient**2) & ~dilate(is_taken, cell // 4))

    xx, xy, yy = (entry[y, x] for entry in structure_tensor(gradients, 2 * RADIUS - 3))
    is_round = _smaller_eigenvalue(xx, xy, yy) > _MIN_ROUNDNESS * (xx + yy)
    y, x = y[is_round], x[is_round]

    corners = np.stack([x, y], axis=1)[np.argsort(-strength[y, x], kind="stable")]
    cells = np.concatenate([occupied, corners]) // cell @ [1, image.shape[1]]
    firsts = np.unique(cells, return_index=True)[1] - len(active)
    return corners[firsts[firsts >= 0]].astype(np.float32)


def _smaller_eigenvalue(xx: np.ndarray, xy: np.ndarray, yy: np.ndarray) -> np.ndarray:
    return (xx + yy - np.sqrt(np.square(xx - yy) + 4 * np.square(xy))) / 2
