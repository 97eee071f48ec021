"""Matching frames that are too far apart for optical flow."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Bool, Float32

from annotate.geometry.tracking.flow import Gray, Guides, Positions

_MAX_FEATURES = 1500
_RATIO_TEST = 0.8
# Any seven matches fit some epipolar geometry, and a few more do by chance.
_MIN_MATCHES = 15


@dataclass(frozen=True)
class Described:
    positions: Positions
    descriptors: Float32[np.ndarray, "point 128"]
    """RootSIFT, of unit length."""

    @classmethod
    def of(cls, gray: Gray, is_clear: Bool[np.ndarray, "height width"]) -> "Described":
        sift = cv2.SIFT.create(_MAX_FEATURES, contrastThreshold=0.01)
        points, histograms = sift.detectAndCompute(gray, is_clear.view(np.uint8))
        if not points:
            return cls(np.zeros((0, 2), np.float32), np.zeros((0, 128), np.float32))
        shares = histograms / (histograms.sum(axis=1, keepdims=True) + 1)
        return cls(np.asarray(cv2.KeyPoint.convert(points)), np.sqrt(shares))

    def match(self, other: "Described") -> Guides:
        """The unambiguous matches that agree with one epipolar geometry."""
        nothing = self.positions[:0], other.positions[:0]
        if min(len(self.positions), len(other.positions)) < _MIN_MATCHES:
            return nothing
        similarity = self.descriptors @ other.descriptors.T
        own, nearest = np.arange(len(similarity)), similarity.argmax(axis=1)
        best, is_mutual = similarity[own, nearest], similarity.argmax(axis=0)[nearest] == own
        similarity[own, nearest] = 0
        is_clear = is_mutual & (1 - best < _RATIO_TEST**2 * (1 - similarity.max(axis=1)))
        start, end = self.positions[is_clear], other.positions[nearest[is_clear]]
        if len(start) < _MIN_MATCHES:
            return nothing
        fundamental, agrees = cv2.findFundamentalMat(start, end, cv2.FM_RANSAC, 2.0, 0.999)
        if fundamental is None or agrees.sum() < _MIN_MATCHES:
            return nothing
        return start[agrees[:, 0] > 0], end[agrees[:, 0] > 0]
