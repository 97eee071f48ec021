"""Predicting where patches went between two frames."""

import cv2
import numpy as np
from jaxtyping import Bool
from scipy.spatial import KDTree

from annotate.geometry.sift import Matches, Positions
from annotate.geometry.tracking.patches import Warps
from clipset.support.image_ops import Grey

MIN_GUIDES = 8
_NEAREST_GUIDES = 5
_MAX_AREA_RATIO = 25
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.03)


def optical_flow(
    before: Grey, after: Grey, start: Positions, levels: int, shift: np.ndarray | float = 0.0
) -> Positions:
    """Pyramidal Lucas-Kanade flow from `start`, searched around `start + shift`."""
    return cv2.calcOpticalFlowPyrLK(
        before,
        after,
        np.ascontiguousarray(start),
        start + shift,
        winSize=(16, 16),
        maxLevel=levels,
        criteria=_STOP,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        minEigThreshold=1e-6,
    )[0]


class GuidedFlow:
    """The `warps` in `after` of upright patches at `start`.

    The `guides` are known matches. Their homography takes out rotation, zoom and most perspective,
    which Lucas-Kanade cannot follow; the nearest of them give each patch its parallax.
    """

    def __init__(self, before: Grey, after: Grey, start: Positions, guides: Matches) -> None:
        homography = _homography(guides, tolerance=0.02 * max(before.shape))
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        rectified = cv2.warpPerspective(
            after, homography, after.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
        )
        rectified = _with_exposure_of(before, rectified)
        parallax = apply_homography(np.linalg.inv(homography), guides[1]) - guides[0]
        _, nearest = KDTree(guides[0]).query(start, _NEAREST_GUIDES)
        shift = np.median(parallax[nearest], axis=1)
        end = optical_flow(before, rectified, start, levels=2, shift=shift)
        at = apply_homography(homography, end)
        axes = [apply_homography(homography, end + step) - at for step in np.eye(2, dtype="f4")]
        self.warps: Warps = np.stack([*axes, at], axis=-1)
        self._images, self._start, self._end, self._shift = (rectified, before), start, end, shift

    def leading_back(self, wanted: Bool[np.ndarray, "patch"]) -> Bool[np.ndarray, "patch"]:
        """Those of `wanted` that the backward flow takes to their start."""
        returns = wanted.copy()
        if wanted.any():
            back = optical_flow(*self._images, self._end[wanted], 2, -self._shift[wanted])
            returns[wanted] = np.linalg.norm(back - self._start[wanted], axis=1) < 0.7
        return returns


def flows_agree(flowed: Matches, matched: Matches) -> bool:
    """Whether nearly all of `matched` have one of `flowed` close by that moves as they do."""
    if len(flowed[0]) < MIN_GUIDES:
        return False
    distance, nearest = KDTree(flowed[0]).query(matched[0])
    difference = (matched[1] - matched[0]) - (flowed[1] - flowed[0])[nearest]
    return np.mean(np.linalg.norm(difference, axis=1) < 2 + np.minimum(distance, 40) / 5) > 0.7


def _homography(guides: Matches, tolerance: float) -> np.ndarray:
    homography, _ = cv2.findHomography(*guides, cv2.RANSAC, tolerance)
    if homography is None:
        return np.eye(3)
    area_ratio = np.linalg.det(homography) / (homography[2] @ [*guides[0].mean(axis=0), 1]) ** 3
    return homography if 1 / _MAX_AREA_RATIO < area_ratio < _MAX_AREA_RATIO else np.eye(3)


def apply_homography(homography: np.ndarray, points: Positions) -> Positions:
    return cv2.perspectiveTransform(np.ascontiguousarray(points)[None], homography)[0]


def _with_exposure_of(model: Grey, image: Grey) -> Grey:
    gain = (cv2.mean(model)[0] + 1) / (cv2.mean(image)[0] + 1)
    return cv2.convertScaleAbs(image, alpha=gain)
