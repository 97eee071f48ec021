"""The features of an image, and their matches with another's."""

from collections.abc import Callable

import cv2
import numpy as np
from jaxtyping import Float32

from annotate.geometry.sift.descriptors import describe
from annotate.geometry.sift.keypoints import Keypoints, find_keypoints
from clipset.support.compiling import compiled
from clipset.support.image_ops import Grey, Mask

Positions = Float32[np.ndarray, "point 2"]
Matches = tuple[Positions, Positions]
"""Where two frames see the same points, in OpenCV's pixels."""

_MAX_KEYPOINTS = 2000
# Any seven matches fit some epipolar geometry, and a few more do by chance.
_MIN_MATCHES = 15
_NO_POINTS = np.zeros((0, 2), np.float32)


class SiftFeatures:
    """An image's keypoints within `mask`, with plain descriptors or, if `root`, RootSIFT's."""

    def __init__(self, image: Grey, contrast: float, mask: Mask | None, *, root: bool) -> None:
        self.image, self.keypoints = image, _NO_POINTS
        self.descriptors = np.zeros((0, 128), np.float32)
        if levels := _strongest(list(find_keypoints(image, contrast)), mask):
            owners, found = describe(levels)
            self.keypoints = np.concatenate([level.positions for level in levels])[owners]
            self.descriptors = np.sqrt(found / found.sum(axis=1, keepdims=True)) if root else found

    def match(self, other: "SiftFeatures", ratio: float, cross_check: bool = False) -> Matches:
        """The one-to-one matches that pass Lowe's ratio test; none if they are too few to trust."""
        if min(len(self.keypoints), len(other.keypoints)) < _MIN_MATCHES:
            return _NO_POINTS, _NO_POINTS
        nearest, is_distinct, is_mutual = _nearest(self.descriptors @ other.descriptors.T, ratio)
        own = np.flatnonzero(is_distinct & is_mutual if cross_check else is_distinct)
        pairs = dict(zip(nearest[own].tolist(), own.tolist(), strict=True))
        if len(pairs) < _MIN_MATCHES:
            return _NO_POINTS, _NO_POINTS
        return self.keypoints[list(pairs.values())], other.keypoints[list(pairs)]


def ransac_inliers(matches: Matches, fit: Callable, pixels: float, **options: float) -> Matches:
    """Those within `pixels` of the model that OpenCV's `fit` finds; none if they are too few."""
    if not len(matches[0]):
        return matches
    model, agrees = fit(*matches, cv2.RANSAC, pixels, **options)
    if model is None or np.count_nonzero(agrees) < _MIN_MATCHES:
        return _NO_POINTS, _NO_POINTS
    return matches[0][agrees[:, 0] > 0], matches[1][agrees[:, 0] > 0]


def _strongest(levels: list[Keypoints], mask: Mask | None) -> list[Keypoints]:
    """The levels that have keypoints, with the strongest of those within `mask`."""
    if mask is not None:
        levels = [level[mask[*np.rint(level.positions.T[::-1]).astype(int)]] for level in levels]
    strengths = np.sort(np.concatenate([[0], *(level.strengths for level in levels)]))
    least = strengths[-_MAX_KEYPOINTS:][0]
    levels = [level[level.strengths >= least] for level in levels]
    return [level for level in levels if len(level.sizes)]


@compiled
def _nearest(cosines: Float32[np.ndarray, "own other"], ratio: float) -> tuple[np.ndarray, ...]:
    """Each row's best column, whether the next is clearly worse, and whether it is mutual."""
    rows, columns = cosines.shape
    nearest, is_distinct = np.zeros(rows, np.int64), np.empty(rows, np.bool_)
    bests, column_bests = np.empty(rows, np.float32), np.zeros(columns, np.float32)
    for row in range(rows):
        own, best, second = cosines[row], np.float32(0), np.float32(0)
        for column in range(columns):
            column_bests[column] = max(column_bests[column], own[column])
        for column in range(columns):
            cosine = own[column]
            if cosine > second:
                if cosine > best:
                    nearest[row] = column
                best, second = max(best, cosine), min(best, cosine)
        # Between unit vectors, 1 - cosine is half the squared distance.
        bests[row], is_distinct[row] = best, 1 - best < ratio**2 * (1 - second)
    is_mutual = bests >= column_bests[nearest]
    return nearest, is_distinct, is_mutual
