"""SIFT matching with RANSAC, for frames that are too far apart for optical flow."""

from collections.abc import Callable

import cv2
import numpy as np
from jaxtyping import Float32

from annotate.geometry.image_ops import Grey, Mask

Positions = Float32[np.ndarray, "point 2"]
Matches = tuple[Positions, Positions]
"""Where two frames see the same points, in OpenCV's pixels."""

_MAX_FEATURES = 1500
# Any seven matches fit some epipolar geometry, and a few more do by chance.
_MIN_MATCHES = 15
_NO_POINTS = np.zeros((0, 2), np.float32)


class SiftFeatures:
    """An image's keypoints within `mask`, with plain descriptors or, if `root`, RootSIFT's."""

    def __init__(self, image: Grey, contrast: float, mask: Mask | None, *, root: bool) -> None:
        sift = cv2.SIFT.create(_MAX_FEATURES, contrastThreshold=contrast)
        found, histograms = sift.detectAndCompute(image, None if mask is None else mask.view("u1"))
        if not found:
            histograms = np.zeros((0, sift.descriptorSize()), np.float32)
        if root:
            histograms = np.sqrt(histograms / (histograms.sum(axis=1, keepdims=True) + 1))
        self.image, self.root, self.descriptors = image, root, histograms
        self.keypoints = np.array([keypoint.pt for keypoint in found], np.float32)

    def match(self, other: "SiftFeatures", ratio: float, cross_check: bool = False) -> Matches:
        """The one-to-one matches that pass Lowe's ratio test; none if they are too few to trust."""
        if min(len(self.keypoints), len(other.keypoints)) < _MIN_MATCHES:
            return _NO_POINTS, _NO_POINTS
        products = self.descriptors @ other.descriptors.T
        if self.root:  # Between unit vectors, this is half the squared distance.
            distances, ratio = 1 - products, ratio**2
        else:
            ours, theirs = (np.square(each.descriptors).sum(axis=1) for each in (self, other))
            distances = np.sqrt(ours[:, None] + theirs - 2 * products).astype(np.float64)
        own, nearest = np.arange(len(distances)), distances.argmin(axis=1)
        best = distances[own, nearest]
        is_kept = best <= distances.min(axis=0)[nearest] if cross_check else True
        distances[own, nearest] = np.inf
        is_kept &= best < ratio * distances.min(axis=1)
        pairs = dict(zip(nearest[is_kept], own[is_kept], strict=True))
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
