"""How badly a guess at a keyframe's depth explains its source frames."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from annotate.geometry.image_ops import Image, Mask, dilate, exposure_gain, gradient, grey
from annotate.geometry.reprojection import FloatMap, PosedImages, reproject
from annotate.geometry.stereo.schedule import Keyframe

Cost = UInt8[np.ndarray, "height width"]
Descriptors = UInt8[np.ndarray, "height width 4"]

# One source adds no more than this, so that a highlight does not decide.
MAX_COST = 28
WINDOW = (5, 5)
# Slopes, in grey levels per pixel, under which texture is taken for noise and is not amplified.
FINE_NOISE = 2.0
COARSE_NOISE = 0.6
COARSE_SHARE = 0.3
# Levels of a descriptor per unit of relative slope, which rarely exceeds 2.
GRADIENT_LEVELS = 50
# The most that a pixel costs when no source sees it: between a true match and a false one.
UNSEEN_COST = 14

_BACKWARD = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


class Matcher:
    """Matching costs of one keyframe, from 0 to `MAX_COST`."""

    def __init__(self, views: PosedImages, keyframe: Keyframe, overlays: Mask) -> None:
        self.keyframe = keyframe
        self.image = views.images[keyframe.frame]
        usable = ~dilate(overlays, 2)
        # Two pixels are compared only if their last channels are equal, as only usable ones are.
        self._own = _describe(self.image, 1.0, np.where(usable, np.float32(255), np.float32(128)))
        wall = np.full(overlays.shape, keyframe.median_inverse_depth, np.float32)

        def prepare(source: int) -> tuple[Descriptors, np.ndarray]:
            image, transfer = views.images[source], views.transfer(source, keyframe.frame)
            gain = exposure_gain(self.image, reproject(wall, transfer).sample(image))
            return _describe(image, gain, np.float32(255) * usable), transfer

        self._sides = [[prepare(source) for source in side] for side in keyframe.sources]
        # A plain pixel matches anything cheaply, so leaving the sources' view must be as cheap:
        # it costs what it would against a blank wall.
        blank = self._own.copy()
        blank[..., :2] = 128
        texture = cv2.blur(_sum_channels(cv2.absdiff(self._own, blank)), WINDOW)
        self._unseen = np.minimum(texture + 2, UNSEEN_COST)

    def plane_cost(self, plane: Float[np.ndarray, "3"]) -> Cost:
        """The cost of inverse depth = `plane` . (x, y, 1)."""
        shape = self._unseen.shape
        totals, counts = np.zeros((2, len(self._sides), *shape), np.uint8)
        for side, total, count in zip(self._sides, totals, counts, strict=True):
            for descriptors, source_from_own in side:
                homography = source_from_own[:3, :3] + source_from_own[:3, 3:] * plane
                warped = cv2.warpPerspective(descriptors, homography, shape[::-1], flags=_BACKWARD)
                difference = cv2.absdiff(warped, self._own)
                seen = (cv2.extractChannel(difference, 3) == 0).view(np.uint8)
                capped = cv2.threshold(_sum_channels(difference), MAX_COST, 0, cv2.THRESH_TRUNC)[1]
                total += capped * seen
                count += seen
        both = _mean(totals.sum(0, np.uint8), counts.sum(0, np.uint8), self._unseen)
        best = both
        for total, count in zip(totals, counts, strict=True):
            best = np.minimum(best, _mean(total, count, np.uint8(MAX_COST)))
        # One side may be occluded, but it may also be what rules out a false match.
        return cv2.addWeighted(best, 0.5, both, 0.5, 0)


def _mean(total: Cost, count: Cost, unseen: Cost | np.uint8) -> Cost:
    """Over the sources that see each pixel, then over a window."""
    return cv2.blur(cv2.divide(total, count) + (count == 0) * unseen, WINDOW)


def _sum_channels(difference: Descriptors) -> Cost:
    """The first three channels, weighted 0.30, 0.59 and 0.11: OpenCV's fastest sum."""
    return cv2.cvtColor(difference, cv2.COLOR_RGBA2GRAY)


def _describe(image: Image, gain: float, marker: np.ndarray) -> Descriptors:
    """Slopes across and down, brightness and `marker`. Coarse slopes find blurred edges."""
    brightness = gain * grey(image).astype(np.float32)
    fine = _relative_gradient(brightness, FINE_NOISE, 5)
    coarse = _relative_gradient(cv2.GaussianBlur(brightness, (0, 0), 2), COARSE_NOISE, 11)
    across, down = GRADIENT_LEVELS * ((1 - COARSE_SHARE) * fine + COARSE_SHARE * coarse)
    # The first channel is doubled, as `_sum_channels` gives it half the weight of the second.
    channels = [128 + 2 * across, 128 + down, brightness, marker]
    return cv2.merge([np.rint(channel).clip(0, 255).astype(np.uint8) for channel in channels])


def _relative_gradient(brightness: FloatMap, noise: float, window: int) -> np.ndarray:
    """Divided by the local contrast, so that exposure and blur matter little."""
    across, down = vectors = gradient(brightness)
    energy = cv2.blur(across * across + down * down, (window, window))
    return vectors / np.sqrt(energy + noise**2)
