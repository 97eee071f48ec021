"""Continuing measured surfaces across what could not be measured, such as plain walls.

Planes are proposed from the pixels' depths, and each unmeasured pixel takes the plane that fits the
images and its neighbours best (after Sinha, Steedly and Szeliski, 2009).
"""

import cv2
import numpy as np
from jaxtyping import Int

from clipset.stereo import semi_global
from clipset.stereo.fusion import Surface
from clipset.stereo.keyframe import Cost, Matching
from clipset.stereo.plane_fitting import fit_planes
from clipset.stereo.reprojection import reciprocal
from clipset.stereo.tidy import beside_edges
from clipset.support.image_ops import Image, largest_channel

# With less of the image measured, planes would be guesses.
MIN_MEASURED = 0.02
# Planes through the measured pixels, and through the rest, whose faint evidence may add up.
MEASURED_PLANES = 16
UNMEASURED_PLANES = 6
# What a plane pays where it contradicts a measurement, in full from this relative gap.
CONFLICT_PENALTY = 10
CONFLICT_GAP = 0.1
JUMP_PENALTY = 95
# Planes are first chosen for blocks of this many pixels; a pixel pays this for leaving its block's.
BLOCK = 3
BLOCK_PENALTY = 8
# The most that a label may cost for the aggregation to stay within a byte.
FORBIDDEN_COST = 255 - 2 * JUMP_PENALTY - BLOCK_PENALTY
# Of a filled pixel beside a measured one; it halves at this many pixels from it.
FILL_CONFIDENCE = 0.18
FILL_RADIUS = 10
# Under this level, the faint shading that chooses among planes sinks into the noise.
WELL_LIT = 80
# How far a matching window and its descriptors reach, in pixels.
REACH = 3


def complete(measured: Surface, swept: Surface, matcher: Matching) -> Surface:
    """`measured` without gaps, unless there is too little to go on. `swept` is its raw form."""
    # A plain pixel beside an outline matched at the outline's depth, whichever side it lies on.
    known = (measured.confidence > 0) & ~beside_edges(matcher.image, REACH)
    if known.mean() < MIN_MEASURED:
        return measured
    measured = Surface(measured.frame, measured.inverse_depth * known, measured.confidence * known)
    planes = fit_planes(measured.inverse_depth, known, MEASURED_PLANES)
    planes += fit_planes(swept.inverse_depth, ~known, UNMEASURED_PLANES)
    # A plane runs to infinity; a wall ends not far beyond the farthest thing that was measured.
    farthest = 0.6 * float(np.percentile(measured.inverse_depth[known], 1))
    nearest = matcher.keyframe.max_inverse_depth
    height, width = known.shape
    x, y = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
    penalty_per_gap = CONFLICT_PENALTY / CONFLICT_GAP * reciprocal(measured.inverse_depth)

    def cost(plane: np.ndarray, matching: Cost) -> Cost:
        on_plane = plane[0] * x + (plane[1] * y + plane[2])
        conflict = np.abs(on_plane - measured.inverse_depth) * penalty_per_gap
        total = matching + np.minimum(conflict, CONFLICT_PENALTY).astype(np.uint8)
        total[(on_plane < farthest) | (on_plane > nearest)] = FORBIDDEN_COST
        return total

    labels = _choose(list(map(cost, planes, matcher.plane_costs(planes))), matcher.image)
    per_column, per_row, constant = np.transpose(planes).take(labels, axis=1)
    filled = (per_column * x + per_row * y + constant).clip(farthest, nearest)
    inverse_depth = cv2.medianBlur(np.where(known, measured.inverse_depth, filled), 3)
    distance = cv2.distanceTransform((~known).view(np.uint8), cv2.DIST_L2, 3)
    guessed = FILL_CONFIDENCE / (1 + distance / FILL_RADIUS)
    brightness = cv2.blur(largest_channel(matcher.image), (5, 5)) / np.float32(WELL_LIT)
    guessed *= brightness.clip(0.1, 1) ** 2
    confidence = np.maximum(measured.confidence, guessed)
    return Surface(measured.frame, inverse_depth, confidence)


def _choose(costs: list[Cost], image: Image) -> Int[np.ndarray, "height width"]:
    """A label for each pixel, in large regions whose outlines follow the image's edges."""
    size = image.shape[1::-1]

    def shrink(values: np.ndarray) -> np.ndarray:
        small = (max(2, size[0] // BLOCK), max(2, size[1] // BLOCK))
        return cv2.resize(values, small, interpolation=cv2.INTER_AREA)

    blocks = np.stack([shrink(cost) for cost in costs], axis=1)
    # A second round spreads each row's and column's verdict sideways, which removes streaks.
    for _ in range(2):
        totals = semi_global.aggregate(blocks, shrink(image), JUMP_PENALTY)
        blocks = ((totals - totals.min(axis=1, keepdims=True)) // 16).astype(np.uint8)
    penalties = np.minimum(blocks, BLOCK_PENALTY).swapaxes(0, 1)
    guided = [cost + cv2.resize(extra, size) for cost, extra in zip(costs, penalties, strict=True)]
    totals = semi_global.aggregate(np.stack(guided, axis=1), image, JUMP_PENALTY)
    return semi_global.winner_takes_all(totals)
