"""Depth of one keyframe by plane sweeping (Collins, 1996)."""

import cv2
import numpy as np

from clipset.stereo import semi_global
from clipset.stereo.fusion import Surface
from clipset.stereo.keyframe import Matching
from clipset.stereo.reprojection import FloatMap

# At the typical depth, planes are this many pixels apart in the widest source, within these counts.
PLANE_SPACING = 1.5
PLANE_COUNTS = (24, 48)
# A match that lies between planes further apart than this is missed, so wide steps get more.
MAX_SPACING, MAX_PLANES = 3.0, 128
# Steps are even in inverse depth far away, and even in ratio nearer than this share of the typical.
KNEE = 0.5
JUMP_PENALTY = 100
STEP_PENALTY = 6
# Confidence is 1 where the cost rises by this much on both sides, this many planes away.
SHARP_RISE = 10
RISE_PLANES = 2


def sweep(matcher: Matching, max_spacing: float = MAX_SPACING) -> Surface:
    """The best depth of every pixel. Confidence says how distinct its match is."""
    keyframe, typical = matcher.keyframe, matcher.keyframe.median_inverse_depth
    span = float(np.log1p(keyframe.max_inverse_depth / (KNEE * typical)))
    pixels = span * (1 + KNEE) * typical * keyframe.parallax
    count = int(np.clip(pixels / PLANE_SPACING, *PLANE_COUNTS))
    count = max(count, min(int(pixels / max_spacing), MAX_PLANES))

    def inverse_depth(plane: np.ndarray) -> np.ndarray:
        return KNEE * typical * np.expm1(plane * (span / (count - 1)))

    planes = inverse_depth(np.arange(count))[:, None] * (0, 0, 1)
    costs = np.stack(matcher.plane_costs(planes), axis=1)
    totals = semi_global.aggregate(costs, matcher.image, JUMP_PENALTY, STEP_PENALTY)
    best = semi_global.winner_takes_all(totals)
    height, width = best.shape
    first_plane = np.arange(height)[:, None] * count * width + np.arange(width)

    def read(volume: np.ndarray, offset: int) -> FloatMap:
        at = first_plane + (best + offset).clip(0, count - 1) * width
        return volume.take(at).astype(np.float32)

    # The lowest point of a parabola through three planes lies between them.
    before, here, after = (read(totals, offset) for offset in (-1, 0, 1))
    between = (before - after) / np.maximum(2 * (before + after - 2 * here), 1)
    plane = cv2.medianBlur(best.astype(np.float32) + between, 3).clip(0.01)
    rise = np.minimum(read(costs, -RISE_PLANES), read(costs, RISE_PLANES)) - read(costs, 0)
    confidence = (cv2.blur(rise, (3, 3)) / SHARP_RISE).clip(0, 1)
    return Surface(keyframe.frame, inverse_depth(plane), confidence)
