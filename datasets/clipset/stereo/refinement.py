"""Bringing a keyframe's coarse depth to the full size, and to a fraction of a pixel.

Each source is warped by the depth itself, so windows follow a slanted surface, unlike the sweep's.
What is left of the difference gives a Gauss-Newton step for every pixel (Lucas and Kanade, 1981).
"""

import cv2
import numpy as np

from clipset.stereo.fusion import Surface
from clipset.stereo.keyframe import Keyframe
from clipset.stereo.reprojection import FloatMap, PosedImages, reproject, where_close
from clipset.stereo.tidy import depth_edges, smoothed
from clipset.support.image_ops import Mask, dilate, exposure_gain, gradient

ROUNDS = 2
# Differences of brightness that are wider than this many pixels come from the light.
SHADING_WINDOW = (15, 15)
# A source counts less where it differs by more than noise over this window: it may be occluded.
MISFIT_WINDOW = (5, 5)
NOISE = 1.0
# The step is found in wide windows first. Each narrower one departs from it as far as its own
# evidence outweighs this doubt, which is a relative change of depth.
WINDOWS = (41, 15, 5)
DOUBT = 0.004
MAX_STEP = 0.015
# A surface is flat where it is within this share of its mean over this window.
FLAT, FLAT_WINDOW = 0.008, (15, 15)
# Brightness near a step in depth by this factor says nothing of either side.
EDGE = 1.04


def refine(surface: Surface, keyframe: Keyframe, views: PosedImages, overlays: Mask) -> Surface:
    """`surface`, which has the size of the `views`, moved to where the sources fit best."""
    sources = [source for side in keyframe.sources for source in side]
    own, *others = (
        cv2.GaussianBlur(views.greys[frame].astype(np.float32), (3, 3), 0)
        for frame in (keyframe.frame, *sources)
    )
    inverse_depth = smoothed(surface.inverse_depth)
    slopes = gradient(own) * ~dilate(depth_edges(inverse_depth, EDGE) | overlays, 2)
    for _ in range(ROUNDS):
        pull, stiffness = np.zeros((2, *own.shape), np.float32)
        for source, other in zip(sources, others, strict=True):
            warped = reproject(inverse_depth, views.transfer(source, keyframe.frame)).sample(other)
            seen = ~dilate(warped == 0, 1)
            difference = (exposure_gain(own, warped) * warped - own) * seen
            difference -= cv2.blur(difference, SHADING_WINDOW)
            change = _change(slopes, inverse_depth, views.transfer(keyframe.frame, source))
            weighted = change * seen / (NOISE**2 + cv2.blur(difference**2, MISFIT_WINDOW))
            cv2.accumulateProduct(weighted, difference, pull)
            cv2.accumulateProduct(weighted, change, stiffness)
        inverse_depth = inverse_depth * (1 + _step(pull, stiffness))
    # A plane is linear in inverse depth, so averaging removes its noise and nothing else.
    inverse_depth = where_close(cv2.blur(inverse_depth, FLAT_WINDOW), inverse_depth, FLAT)
    return Surface(surface.frame, inverse_depth, surface.confidence)


def _change(slopes: np.ndarray, inverse_depth: FloatMap, own_from_source: np.ndarray) -> FloatMap:
    """How much darker the warped source gets, per relative rise of inverse depth."""
    height, width = inverse_depth.shape
    x, y = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
    epipole_x, epipole_y, ahead = own_from_source[:3, 3].tolist()
    along = slopes[0] * (epipole_x - ahead * x) + slopes[1] * (epipole_y - ahead * y)
    return along * inverse_depth / np.maximum(1 - ahead * inverse_depth, 0.1)


def _step(pull: FloatMap, stiffness: FloatMap) -> FloatMap:
    step = np.zeros_like(pull)
    for window in WINDOWS:
        prior = 1 / (DOUBT * window) ** 2
        unexplained = cv2.blur(pull - stiffness * step, (window, window))
        step += unexplained / (cv2.blur(stiffness, (window, window)) + prior)
    return step.clip(-MAX_STEP, MAX_STEP)
