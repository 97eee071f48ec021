"""Predicting where patches went between two frames."""

import cv2
import numpy as np
from jaxtyping import Bool, Float32, UInt8
from scipy.spatial import KDTree

from annotate.geometry.tracking.patches import Warps

Gray = UInt8[np.ndarray, "height width"]
Positions = Float32[np.ndarray, "point 2"]

MIN_GUIDES = 8
_NEAREST_GUIDES = 5
_RATIO_TEST = 0.8
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.03)


def follow(before: Gray, after: Gray, start: Positions, guess: Positions, levels: int) -> Positions:
    """Pyramidal Lucas-Kanade flow from `start`, searched around `guess`."""
    end, _, _ = cv2.calcOpticalFlowPyrLK(
        before,
        after,
        np.ascontiguousarray(start),
        guess.copy(),
        winSize=(16, 16),
        maxLevel=levels,
        criteria=_STOP,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        minEigThreshold=1e-6,
    )
    return end


def follow_guided(
    before: Gray, after: Gray, warps: Warps, guides: tuple[Positions, Positions]
) -> tuple[Warps, Bool[np.ndarray, "patch"]]:
    """Warps in `after`, and which of them lead back to where they came from.

    `guides` are known matches. Their homography takes out rotation, zoom and most perspective,
    which Lucas-Kanade cannot follow; the nearest of them give each patch its parallax.
    """
    homography, _ = cv2.findHomography(*guides, cv2.RANSAC, 0.02 * max(before.shape))
    if homography is None or np.linalg.det(homography) < 1e-3:
        homography = np.eye(3)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    steadied = cv2.warpPerspective(
        after, homography, after.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    steadied = _with_exposure_of(before, steadied)
    start = warps[:, :, 2]
    parallax = _through(np.linalg.inv(homography), guides[1]) - guides[0]
    _, nearest = KDTree(guides[0]).query(start, _NEAREST_GUIDES)
    shift = np.median(parallax[nearest], axis=1)
    end = follow(before, steadied, start, start + shift, levels=2)
    back = follow(steadied, before, end, end - shift, levels=2)
    position = _through(homography, end)
    axes = [_through(homography, end + warps[:, :, axis]) - position for axis in range(2)]
    return np.stack([*axes, position], axis=-1), np.linalg.norm(back - start, axis=1) < 0.7


def match_descriptors(before: Gray, after: Gray) -> tuple[Positions, Positions]:
    """SIFT matches that agree with one epipolar geometry."""
    sift = cv2.SIFT.create(1500, contrastThreshold=0.01)
    (points, descriptors), (others, other_descriptors) = (
        sift.detectAndCompute(image, None) for image in (before, after)
    )
    nothing = np.zeros((0, 2), np.float32)
    if min(len(points), len(others)) < MIN_GUIDES:
        return nothing, nothing
    # Compared as RootSIFT: the dot product of the square roots of the normalised histograms.
    one, other = (
        np.sqrt(d / (d.sum(1, keepdims=True) + 1)) for d in (descriptors, other_descriptors)
    )
    distance = np.sqrt(np.maximum(2 - 2 * one @ other.T, 0))
    best, second = np.partition(distance, 1, axis=1)[:, :2].T
    is_clear = best < _RATIO_TEST * second
    start = cv2.KeyPoint.convert(points)[is_clear]
    end = cv2.KeyPoint.convert(others)[distance.argmin(axis=1)[is_clear]]
    if len(start) < 2 * MIN_GUIDES:
        return nothing, nothing
    fundamental, agrees = cv2.findFundamentalMat(start, end, cv2.FM_RANSAC, 2.0, 0.999)
    if fundamental is None:
        return nothing, nothing
    return start[agrees[:, 0] > 0], end[agrees[:, 0] > 0]


def _through(homography: np.ndarray, points: Positions) -> Positions:
    return cv2.perspectiveTransform(np.ascontiguousarray(points)[None], homography)[0]


def _with_exposure_of(model: Gray, image: Gray) -> Gray:
    gain = (cv2.mean(model)[0] + 1) / (cv2.mean(image)[0] + 1)
    return cv2.convertScaleAbs(image, alpha=gain)
