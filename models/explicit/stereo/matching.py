"""Matching costs between views that may be far apart.

Such views differ in scale and slant. So each source is warped by the plane first and compared then,
whereas annotation, whose frames are close, describes a source once for all planes.
"""

from collections.abc import Iterable

import cv2
import numpy as np
from jaxtyping import Float

from clipset.stereo.keyframe import MAX_COST, Cost, Keyframe
from clipset.stereo.reprojection import FloatMap, PosedImages
from clipset.support.image_ops import dilate

WINDOW = (5, 5)
# The variance, in squared grey levels, under which texture is taken for noise.
NOISE = 12.0
# Unlikeness is 0 for equal windows and 1 for unrelated ones. An occluded source adds at most this.
MAX_UNLIKENESS = 0.8
# Out of a source's sight, a plain pixel and a textured one: a little less than a false match.
UNSEEN_PLAIN, UNSEEN_TEXTURED = 0.1, 0.7
# Brightness tells plain surfaces apart, but counts little, since exposure changes.
PER_GREY_LEVEL, MAX_GREY_LEVELS = 0.004, 20


class WarpingMatcher:
    """Matching costs of one view, from 0 to `MAX_COST`."""

    def __init__(self, views: PosedImages, keyframe: Keyframe) -> None:
        self.keyframe, self.image = keyframe, views.images[keyframe.frame]
        self._own = views.greys[keyframe.frame].astype(np.float32)
        self._variance = _variance(self._own)
        texture = self._variance / (self._variance + NOISE)
        self._unseen = UNSEEN_PLAIN + (UNSEEN_TEXTURED - UNSEEN_PLAIN) * texture
        self._sources = [
            (views.greys[source].astype(np.float32), views.transfer(source, keyframe.frame)[:3])
            for side in keyframe.sources
            for source in side
        ]

    def plane_costs(self, planes: Iterable[Float[np.ndarray, "3"]]) -> list[Cost]:
        """For each plane, the cost of inverse depth = plane . (x, y, 1)."""
        return [self._cost(plane) for plane in planes]

    def _cost(self, plane: Float[np.ndarray, "3"]) -> Cost:
        total = np.zeros_like(self._own)
        for source, transfer in self._sources:
            total += self._unlikeness(source, transfer[:, :3] + transfer[:, 3:] * plane)
        return cv2.convertScaleAbs(total, alpha=MAX_COST / MAX_UNLIKENESS / len(self._sources))

    def _unlikeness(self, source: FloatMap, homography: Float[np.ndarray, "3 3"]) -> FloatMap:
        if np.linalg.det(homography) <= 0:  # The source lies behind the plane.
            return self._unseen
        flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, self._own.shape[::-1]
        warped = cv2.warpPerspective(source, homography, size, flags=flags, borderValue=(np.nan,))
        is_outside = np.isnan(warped)
        np.copyto(warped, self._own, where=is_outside)
        difference = warped - self._own
        unlikeness = _variance(difference) / (_variance(warped) + self._variance + NOISE)
        unlikeness += PER_GREY_LEVEL * np.minimum(np.abs(difference), MAX_GREY_LEVELS)
        return np.where(dilate(is_outside, 1), self._unseen, np.minimum(unlikeness, MAX_UNLIKENESS))


def _variance(values: FloatMap) -> FloatMap:
    return cv2.blur(values * values, WINDOW) - cv2.blur(values, WINDOW) ** 2
