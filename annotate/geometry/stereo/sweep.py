"""Depth of one keyframe by plane sweeping (Collins, 1996)."""

import cv2
import numpy as np

from annotate.geometry.reprojection import Map
from annotate.geometry.stereo import semi_global
from annotate.geometry.stereo.matching import Matcher
from annotate.geometry.stereo.schedule import Keyframe

# Planes are this many pixels apart in the widest source, as far as their number allows.
PLANE_SPACING = 1.5
PLANE_COUNTS = (24, 64)
JUMP_PRICE = 100
STEP_PRICE = 8


def sweep(matcher: Matcher, keyframe: Keyframe, image: np.ndarray) -> tuple[Map, Map]:
    """Inverse depth, and how much worse the images fit a little nearer and a little farther."""
    count = int(np.clip(keyframe.nearest * keyframe.parallax / PLANE_SPACING, *PLANE_COUNTS))
    # Even steps in inverse depth are even steps in the images; the near planes are spread wider.
    levels = keyframe.nearest * _spread(np.linspace(0, 1, count))
    costs = np.stack([matcher.plane_cost(np.array([0, 0, level])) for level in levels], axis=1)
    totals = semi_global.aggregate(costs, image, JUMP_PRICE, STEP_PRICE)
    best = semi_global.cheapest(totals)

    height, width = best.shape
    origin = np.arange(height)[:, None] * count * width + np.arange(width)

    def read(volume: np.ndarray, offset: int) -> Map:
        return volume.take(origin + (best + offset).clip(0, count - 1) * width).astype(np.float32)

    before, here, after = (read(totals, offset) for offset in (-1, 0, 1))
    offset = (before - after) / np.maximum(2 * (before + after - 2 * here), 1)
    position = cv2.medianBlur((best.astype(np.float32) + offset) / (count - 1), 5).clip(0, 1)
    sharpness = np.minimum(read(costs, -3), read(costs, 3)) - read(costs, 0)
    return keyframe.nearest * _spread(position), cv2.blur(sharpness, (3, 3))


def _spread(position: np.ndarray) -> np.ndarray:
    return position * (1 + position) / 2
