"""Depth for moving things between keyframes, which no camera's move carries to the right place."""

import cv2
import numpy as np

from annotate.geometry.interface import DepthMaps
from annotate.geometry.prediction.model import FrameNumbers
from clipset.stereo.reprojection import (
    FloatMap,
    PosedImages,
    Reprojection,
    reciprocal,
    reproject,
)
from clipset.support.image_ops import Image, dilate, exposure_gain, grey

# A difference of colour, in levels, above noise and gloss, in a window of this many pixels.
_MISMATCH = 14
_WINDOW = 5
# Thinner mismatches are outlines that are a pixel off.
_MIN_WIDTH = 7
_SAME_THING = 1.25


def follow_movers(
    depth: FloatMap, frame: int, views: PosedImages, keyframes: FrameNumbers, key_depth: DepthMaps
) -> FloatMap:
    """`depth`, with the keyframes' own wherever optical flow explains what a still scene cannot."""
    after = int(np.searchsorted(keyframes, frame))
    sides = {int(keyframes[i]): key_depth[i] for i in (after - 1, after) if 0 <= i < len(keyframes)}
    image, inverse_depth = views.images[frame], reciprocal(depth)
    still = (reproject(inverse_depth, views.transfer(key, frame)) for key in sides)
    errors = [_error(image, way, views.images[key]) for key, way in zip(sides, still, strict=True)]
    still_error = np.minimum.reduce(errors)
    window = np.ones((_MIN_WIDTH,) * 2, np.uint8)
    suspect = cv2.erode((still_error > _MISMATCH).view(np.uint8), window).view(bool)
    if not suspect.any() or min(depth.shape) < 4 * _MIN_WIDTH:
        return depth

    flows = [_flow(image, views.images[key]) for key in sides]
    errors = [_error(image, way, views.images[key]) for key, way in zip(sides, flows, strict=True)]
    carried = [
        way.sample(own, cv2.INTER_NEAREST) for own, way in zip(sides.values(), flows, strict=True)
    ]
    best = np.where(errors[0] <= errors[-1], carried[0], carried[-1])
    if len(sides) == 2:  # A thing that both keyframes see comes nearer evenly.
        first, last = sides
        is_same = np.maximum(*carried) < _SAME_THING * np.minimum(*carried)
        share = np.float32((frame - first) / (last - first))
        best = np.where(is_same, carried[0] + share * (carried[1] - carried[0]), best)
    follows = dilate(suspect, 2 * _MIN_WIDTH) & (2 * np.minimum.reduce(errors) < still_error)
    return np.where(follows & (best > 0) & (depth > 0), best, depth)


def _flow(image: Image, other: Image) -> Reprojection:
    matcher = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    matcher.setFinestScale(1)
    flow = matcher.calc(grey(image), grey(other), None)  # type: ignore[call-overload]
    rows, columns = np.indices(image.shape[:2], np.float32)
    return Reprojection(columns + flow[..., 0], rows + flow[..., 1], np.zeros_like(rows))


def _error(image: Image, way: Reprojection, other: Image) -> FloatMap:
    warped = way.sample(other)
    warped = cv2.convertScaleAbs(warped, alpha=exposure_gain(image, warped))
    difference = np.maximum.reduce(cv2.split(cv2.absdiff(image, warped)))
    return cv2.blur(difference.astype(np.float32), (_WINDOW, _WINDOW))
