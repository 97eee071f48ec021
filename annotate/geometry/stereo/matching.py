"""How badly a guess at a keyframe's depth explains its source frames."""

from collections.abc import Callable

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from annotate.geometry.reprojection import Map, land
from annotate.geometry.stereo.schedule import Keyframe
from annotate.geometry.stereo.views import Views

Cost = UInt8[np.ndarray, "height width"]
Descriptors = UInt8[np.ndarray, "height width 4"]

# One source can add no more than this, so that an occlusion or a highlight does not decide.
MAX_COST = 40
# What a pixel costs that no source sees: more than a fair match, less than a mismatch.
UNSEEN_COST = 14
# Contrast, in grey levels, under which texture is taken for noise and is not amplified.
NOISE = 2.0
WINDOW = (5, 5)
GAIN = 40
BRIGHT = 1.0
MINW = 0.7


class Matcher:
    """Matching costs of one keyframe, from 0 to `MAX_COST`."""

    def __init__(self, views: Views, keyframe: Keyframe) -> None:
        frame = keyframe.frame
        self._own = _describe(views.grey(frame), views.usable)
        self._ignored = ~views.usable if not views.usable.all() else None
        self._groups = [
            [
                (
                    _describe(views.grey(source), views.usable, _exposure(views, keyframe, source)),
                    views.transfer(source, frame),
                )
                for source in group
            ]
            for group in keyframe.source_groups
        ]

    def plane_cost(self, plane: Float[np.ndarray, "3"]) -> Cost:
        """The cost of inverse depth = `plane` . (x, y, 1)."""
        size = self._own.shape[1::-1]

        def warp(source: Descriptors, source_from_own: np.ndarray) -> Descriptors:
            homography = source_from_own[:3, :3] + source_from_own[:3, 3:] * plane
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            return cv2.warpPerspective(source, homography, size, flags=flags)

        return self._cost(warp)

    def surface_cost(self, inverse_depth: Map) -> Cost:
        return self._cost(lambda source, transfer: land(inverse_depth, transfer).sample(source))

    def _cost(self, warp: Callable[[Descriptors, np.ndarray], Descriptors]) -> Cost:
        shape = self._own.shape[:2]
        totals, counts = np.zeros((2, len(self._groups), *shape), np.uint8)
        for group, total, count in zip(self._groups, totals, counts, strict=True):
            for source in group:
                difference = cv2.absdiff(warp(*source), self._own)
                seen = (cv2.extractChannel(difference, 3) == 0).view(np.uint8)
                cost = cv2.cvtColor(difference, cv2.COLOR_RGBA2GRAY)
                total += cv2.threshold(cost, MAX_COST, 0, cv2.THRESH_TRUNC)[1] * seen
                count += seen
        overall = _mean(totals.sum(axis=0, dtype=np.uint8), counts.sum(axis=0, dtype=np.uint8))
        best = np.minimum.reduce([overall, *map(_mean, totals, counts)])
        return cv2.addWeighted(best, MINW, overall, 1 - MINW, 0)


def _mean(total: Cost, count: Cost) -> Cost:
    mean = cv2.divide(total, count) + (count == 0).view(np.uint8) * np.uint8(UNSEEN_COST)
    return cv2.blur(mean, WINDOW)


def _exposure(views: Views, keyframe: Keyframe, source: int) -> float:
    """The gain that makes `source` as bright as the keyframe."""
    wall = np.full((views.height, views.width), keyframe.typical, np.float32)
    theirs = land(wall, views.transfer(source, keyframe.frame)).sample(views.grey(source))[::4, ::4]
    ours = views.grey(keyframe.frame)[::4, ::4]
    both = (theirs > 10) & (ours > 10)
    return float(np.median(ours[both] / theirs[both])) if both.any() else 1.0


def _describe(grey: np.ndarray, usable: np.ndarray, gain: float = 1.0) -> Descriptors:
    """Brightness, the two slopes divided by local contrast, and 255 where the pixel is usable."""
    brightness = gain * grey.astype(np.float32)
    across = cv2.Sobel(brightness, cv2.CV_32F, 1, 0, scale=1 / 8)
    down = cv2.Sobel(brightness, cv2.CV_32F, 0, 1, scale=1 / 8)
    contrast = np.sqrt(cv2.blur(across * across + down * down, (5, 5)).clip(0) + NOISE**2)
    # `cvtColor` sums the channels with weights 0.30, 0.59 and 0.11.
    channels = [
        128 + 2 * GAIN * across / contrast,
        128 + GAIN * down / contrast,
        BRIGHT * brightness,
        255.0 * usable,
    ]
    return cv2.merge([np.rint(channel).clip(0, 255).astype(np.uint8) for channel in channels])
