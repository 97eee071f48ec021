"""Comparing a network's depth maps where they show the same things."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float

from annotate.geometry.interface import DepthMaps
from annotate.geometry.prediction.model import SIDE, Pictures
from clipset.cameras import ImagePoints, Intrinsics, Transforms, centres
from clipset.images import resize
from clipset.stereo.reprojection import pixel_from_world, reciprocal, reproject

_MIN_PIXELS = 30
# Greater differences of grey count as this, so that a thing counts by its size, not its contrast.
_UNLIKE = 12
# The error of two maps' ratio of scales, as a share of one pixel's: neighbours err together.
_SCALE_NOISE = 1 / 3
_MIN_NOISE = 3e-4
# Of maps that share no pixels: too much to tie their scales, and too little to be a failure.
_UNKNOWN_MISFIT = 0.1


@dataclass(frozen=True)
class Overlap:
    in_view: float
    """The share of the first frame's known pixels that lie in the second's view."""
    baseline: float
    """As a share of the depth."""
    log_scale: float
    """By how much the second's depth is the greater."""
    misfit: float
    """The median |log ratio| that is left without that."""


class SmallMaps:
    def __init__(
        self, depth: DepthMaps, camera_from_world: Transforms, intrinsics: Intrinsics
    ) -> None:
        self._maps = [reciprocal(resize(own, SIDE, SIDE, nearest=True)) for own in depth]
        self._cameras = pixel_from_world(camera_from_world, intrinsics, SIDE, SIDE)
        self._centres = centres(camera_from_world)

    def overlap(self, first: int, second: int) -> Overlap:
        own = self._maps[first]
        if np.count_nonzero(own) < _MIN_PIXELS:
            return Overlap(1.0, 0.0, 0.0, _UNKNOWN_MISFIT)
        there = reproject(own, self._second_from_first(first, second))
        in_view = float(there.sample(np.ones_like(own))[own > 0].mean())
        distance = np.linalg.norm(self._centres[first] - self._centres[second])
        baseline = float(distance * np.median(own[own > 0]))
        theirs = there.sample(self._maps[second], cv2.INTER_NEAREST)
        shared = (own > 0) & (theirs > 0)
        if shared.sum() < _MIN_PIXELS:
            return Overlap(in_view, baseline, 0.0, _UNKNOWN_MISFIT)
        ratios = np.log(there.inverse_depth[shared] / theirs[shared])
        middle = float(np.median(ratios))
        return Overlap(in_view, baseline, middle, float(np.median(np.abs(ratios - middle))))

    def way(self, first: int, second: int) -> ImagePoints:
        """Where each pixel of the first frame lies in the second; NaN without depth."""
        own = self._maps[first]
        there = reproject(own, self._second_from_first(first, second))
        return np.where(own[..., None] > 0, (np.dstack([there.x, there.y]) + 0.5) / SIDE, np.nan)

    def steps(self) -> list[Overlap]:
        """From each map to the next."""
        return [self.overlap(index, index + 1) for index in range(len(self._maps) - 1)]

    def _second_from_first(self, first: int, second: int) -> np.ndarray:
        return self._cameras[second] @ np.linalg.inv(self._cameras[first])


def picture_errors(pair: Pictures, *ways: ImagePoints) -> list[float]:
    """How far two pictures differ along each way, in grey levels, where all ways stay in view."""
    shared = np.logical_and.reduce([((way > 0) & (way < 1)).all(axis=-1) for way in ways])
    if shared.sum() < _MIN_PIXELS:
        return [0.0] * len(ways)
    errors = []
    for way in ways:
        x, y = (
            np.nan_to_num(way * SIDE - 0.5).clip(0, SIDE - 1).astype(np.float32).transpose(2, 0, 1)
        )
        difference = (pair[0] - cv2.remap(pair[1], x.copy(), y.copy(), cv2.INTER_LINEAR))[shared]
        errors.append(float(np.abs(difference - np.median(difference)).clip(0, _UNLIKE).mean()))
    return errors


def without_flicker(
    depth: DepthMaps, camera_from_world: Transforms, intrinsics: Intrinsics
) -> DepthMaps:
    """`depth`, with each map's scale brought into line with its neighbours'."""
    if len(depth) < 3:
        return depth
    steps = SmallMaps(depth, camera_from_world, intrinsics).steps()
    jumps = np.array([step.log_scale for step in steps])
    # Maps that differ in shape say that much less of their scale.
    noise = np.maximum([_SCALE_NOISE * step.misfit for step in steps], _MIN_NOISE)
    flicker = np.sqrt(max(jumps.var() - np.median(noise) ** 2, _MIN_NOISE**2) / 2)
    # The unknowns are each map's error, and a steady drift, which things that move can cause.
    count = len(depth)
    measured = np.c_[np.diff(np.eye(count), axis=0), np.ones(count - 1)] / noise[:, None]
    expected = np.diag(1 / np.r_[np.full(count, flicker), np.median(noise)])
    errors, *_ = np.linalg.lstsq(
        np.r_[measured, expected], np.r_[jumps / noise, np.zeros(count + 1)]
    )
    return rescaled(depth, -errors[:count])


def rescaled(depth: DepthMaps, log_factors: Float[np.ndarray, "frame"]) -> DepthMaps:
    return depth * np.exp(log_factors, dtype=np.float32)[:, None, None]
