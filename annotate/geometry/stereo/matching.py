"""How badly a guess at a keyframe's depth explains its source frames."""

from collections.abc import Iterable

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from clipset.stereo.keyframe import MAX_COST, Cost, Keyframe
from clipset.stereo.reprojection import PosedImages, reproject
from clipset.support.compiling import compiled
from clipset.support.image_ops import Grey, Mask, dilate, exposure_gain, gradient

Descriptors = UInt8[np.ndarray, "height width 4"]

WINDOW = (3, 3)
# The slope, in grey levels per pixel, under which texture is taken for noise and is not amplified.
NOISE = 2.0
# Levels of a descriptor per unit of relative slope, which rarely exceeds 2.
GRADIENT_LEVELS = 50
# The most that a pixel costs when no source sees it: between a true match and a false one.
UNSEEN_COST = 14

# A source is interpolated once, to this many times its size, and then read at the nearest pixel.
_ZOOM = 3
_ENLARGED_FROM_SOURCE = np.array([[_ZOOM, 0, _ZOOM / 2], [0, _ZOOM, _ZOOM / 2], [0, 0, 1]])


class Matcher:
    """Matching costs of one keyframe, from 0 to `MAX_COST`."""

    def __init__(self, views: PosedImages, keyframe: Keyframe, overlays: Mask) -> None:
        self.keyframe = keyframe
        self.image = views.images[keyframe.frame]
        usable = ~dilate(overlays, 1)
        # Two pixels are compared only if their last channels are equal, as only usable ones are.
        own = views.greys[keyframe.frame]
        self._own = _describe(own, 1.0, np.where(usable, np.float32(255), np.float32(128)))
        wall = np.full(overlays.shape, keyframe.median_inverse_depth, np.float32)

        def prepare(source: int) -> tuple[Descriptors, np.ndarray]:
            image, transfer = views.greys[source], views.transfer(source, keyframe.frame)
            gain = exposure_gain(own, reproject(wall, transfer).sample(image))
            return _describe(image, gain, np.float32(255) * usable), transfer

        self._sources = [prepare(source) for side in keyframe.sources for source in side]
        # A plain pixel matches anything cheaply, so leaving the sources' view must be as cheap:
        # it costs what it would against a blank wall.
        across, down = cv2.split(cv2.convertScaleAbs(self._own, beta=-128))[:2]
        texture = cv2.blur(cv2.addWeighted(across, 0.3, down, 0.6, 0), WINDOW)
        self._unseen = np.minimum(texture + 2, UNSEEN_COST)

    def plane_costs(self, planes: Iterable[Float[np.ndarray, "3"]]) -> list[Cost]:
        """For each plane, the cost of inverse depth = plane . (x, y, 1)."""
        height, width = self._unseen.shape
        enlarged = np.zeros((len(self._sources), _ZOOM * height + 1, _ZOOM * width, 4), np.uint8)
        for (descriptors, _), own in zip(self._sources, enlarged, strict=True):
            cv2.resize(descriptors, (_ZOOM * width, _ZOOM * height), own[:-1])
        transfers = _ENLARGED_FROM_SOURCE @ np.array([each[:3] for _, each in self._sources])
        homographies = (transfers[..., :3] + transfers[..., 3:] * plane for plane in planes)
        return [self._cost(enlarged, each.astype(np.float32)) for each in homographies]

    def _cost(self, enlarged: np.ndarray, homographies: np.ndarray) -> Cost:
        split, own = len(self.keyframe.sources[0]), _as_words(self._own)
        means = _mean_costs(_as_words(enlarged), homographies, own, split, self._unseen)
        both, first, second = (cv2.blur(mean, WINDOW) for mean in means)
        # One side may be occluded, but it may also be what rules out a false match.
        return cv2.addWeighted(cv2.min(both, cv2.min(first, second)), 0.5, both, 0.5, 0)


def _as_words(descriptors: np.ndarray) -> np.ndarray:
    return descriptors.view(np.uint32).reshape(descriptors.shape[:-1])


@compiled
def _mean_costs(
    sources: np.ndarray, homographies: np.ndarray, own: np.ndarray, split: int, unseen: Cost
) -> np.ndarray:
    """Over the sources that see each pixel: all, those before `split`, and the rest.

    Descriptors come as 32-bit words, so that the loops are vectorised.
    """
    height, width = own.shape
    means = np.empty((3, height, width), np.uint8)
    totals, counts = np.empty((2, width), np.float32), np.empty((2, width), np.float32)
    theirs = np.empty(width, np.uint32)
    for row in range(height):
        totals.fill(0)
        counts.fill(0)
        for source in range(len(sources)):
            side = int(source >= split)
            total, count, ours = totals[side], counts[side], own[row]
            _warp_row(sources[source], homographies[source], row, theirs)
            for x in range(width):
                a, b = theirs[x], ours[x]
                cost = np.float32(0.3) * _gap(a, b, 0) + np.float32(0.6) * _gap(a, b, 8)
                cost = min(cost + np.float32(0.1) * _gap(a, b, 16), np.float32(MAX_COST))
                seen = np.float32(_gap(a, b, 24) == 0)
                total[x] += cost * seen
                count[x] += seen
        for x in range(width):
            both = totals[0, x] + totals[1, x]
            means[0, row, x] = _mean(both, counts[0, x] + counts[1, x], np.float32(unseen[row, x]))
        for side in range(2):
            for x in range(width):
                worst = np.float32(MAX_COST)
                means[1 + side, row, x] = _mean(totals[side, x], counts[side, x], worst)
    return means


@compiled
def _warp_row(source: np.ndarray, homography: np.ndarray, row: int, out: np.ndarray) -> None:
    """The last row of `source` is blank, and stands for all that lies outside it."""
    height, width, y = np.float32(len(source) - 1), np.float32(source.shape[1]), np.float32(row)
    (xx, xy, x1), (yx, yy, y1), (zx, zy, z1) = homography[0], homography[1], homography[2]
    # Half a pixel of the source at its rim cannot be interpolated.
    rim = np.float32(_ZOOM // 2)
    right, bottom, blank = width - rim, height - rim, height * width
    for column in range(len(out)):
        x = np.float32(np.int32(column))
        scale = np.float32(1) / (zx * x + (zy * y + z1))
        u, v = (xx * x + (xy * y + x1)) * scale, (yx * x + (yy * y + y1)) * scale
        is_inside = (u >= rim) & (u <= right) & (v >= rim) & (v <= bottom)
        # In floats, since numba widens integers to 64 bits, which vectors multiply slowly.
        cell = np.floor(v) * width + np.floor(u)
        out[column] = np.int32(cell if is_inside else blank)
    flat = source.reshape(-1)
    for column in range(len(out)):
        out[column] = flat[out[column]]


@compiled
def _gap(first: int, second: int, shift: int) -> np.float32:
    return abs(np.float32(np.uint8(first >> shift)) - np.float32(np.uint8(second >> shift)))


@compiled
def _mean(total: np.float32, count: np.float32, otherwise: np.float32) -> np.int32:
    return np.int32(total / count + np.float32(0.5) if count > 0 else otherwise)


def _describe(image: Grey, gain: float, marker: np.ndarray) -> Descriptors:
    """Slopes across and down, brightness and `marker`."""
    brightness = gain * image.astype(np.float32)
    across, down = slopes = gradient(brightness)
    # Slopes are divided by the local contrast, so that exposure and blur matter little.
    energy = cv2.blur(across * across + down * down, WINDOW)
    across, down = GRADIENT_LEVELS * slopes / np.sqrt(energy + NOISE**2)
    # The first channel is doubled, as `_mean_costs` gives it half the weight of the second.
    channels = [128 + 2 * across, 128 + down, brightness, marker]
    return cv2.merge([cv2.convertScaleAbs(np.maximum(channel, 0)) for channel in channels])
