"""Finding where one shot of a video ends and the next begins."""

from collections.abc import Callable, Iterable, Iterator

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from clipset.display import Image

SEARCH_SIZE = 64
"""The long side at which every frame is compared with the one before."""
CONFIRM_SIZE = 480
"""The long side at which a suspected cut is looked at."""

# A change is suspect if it is twice its neighbours' and visible, or large whatever they are.
SPIKE_RATIO, VISIBLE_CHANGE, LARGE_CHANGE = 2.0, 6.0, 35.0
NEIGHBOURS = 4
# Seven matches fit any epipolar geometry, and a few more do by chance.
MIN_MATCHES = 15
# A logo or a subtitle outlasts a cut, but covers less of the image than this.
MIN_MATCHED_AREA = 0.08
# Less deviation than this, in grey levels, leaves nothing to track.
MIN_CONTRAST = 5.0


def is_blank(image: Image) -> bool:
    """Whether it is of one colour, as in the middle of a fade."""
    return bool(cv2.meanStdDev(image)[1].max() < MIN_CONTRAST)


def change(before: Image, after: Image) -> float:
    """The mean absolute difference, in grey levels."""
    return cv2.norm(before, after, cv2.NORM_L1) / before.size


def find_cuts(
    changes: Float[np.ndarray, "frame"], read: Callable[[list[int]], Iterable[Image]]
) -> list[int]:
    """The frames that begin a new shot, given each one's `change` from the one before.

    A flash or a jerk changes the picture as much as a cut does, so a cut must also break the
    scene's geometry. `read` gives frames by number, at `CONFIRM_SIZE`.
    """
    suspects = {frame for frame in range(1, len(changes)) if _is_suspect(changes, frame)}
    needed = sorted(suspects | {frame - 1 for frame in suspects})
    return list(_confirmed(suspects, zip(needed, read(needed), strict=True)))


def _is_suspect(changes: Float[np.ndarray, "frame"], frame: int) -> bool:
    if not VISIBLE_CHANGE < changes[frame] < LARGE_CHANGE:
        return bool(changes[frame] >= LARGE_CHANGE)
    sides = changes[max(1, frame - NEIGHBOURS) : frame], changes[frame + 1 : frame + 1 + NEIGHBOURS]
    usual = max((np.median(side) for side in sides if len(side)), default=0.0)
    return bool(changes[frame] > SPIKE_RATIO * usual)


def _confirmed(suspects: set[int], frames: Iterable[tuple[int, Image]]) -> Iterator[int]:
    detector, previous = cv2.SIFT.create(1500, contrastThreshold=0.02), None
    for number, image in frames:
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        keypoints, descriptors = detector.detectAndCompute(grey, None)
        features = np.array([point.pt for point in keypoints], np.float32), descriptors
        if number in suspects and previous is not None and not _match(previous, features, grey):
            yield number
        previous = features


def _match(before: tuple, after: tuple, grey: UInt8[np.ndarray, "height width"]) -> bool:
    """Whether two frames' features show one scene."""
    if min(len(before[0]), len(after[0])) < MIN_MATCHES:
        return False
    nearest = cv2.BFMatcher().knnMatch(before[1], after[1], k=2)
    pairs = {
        one.trainIdx: one.queryIdx for one, two in nearest if one.distance < 0.75 * two.distance
    }
    if len(pairs) < MIN_MATCHES:
        return False
    points, next_points = before[0][list(pairs.values())], after[0][list(pairs)]
    agree = np.zeros(len(points), bool)
    # Without parallax only the homography is defined.
    for fit in (cv2.findFundamentalMat, cv2.findHomography):
        _, inliers = fit(points, next_points, cv2.RANSAC, 1.5)
        if inliers is not None and np.count_nonzero(inliers) > agree.sum():
            agree = inliers.ravel() > 0
    if agree.sum() < MIN_MATCHES:
        return False
    # The middle half of the points, so that a few chance matches cannot stretch a logo's area.
    low, high = np.percentile(points[agree], (25, 75), axis=0)
    return bool(np.prod(2 * (high - low)) >= MIN_MATCHED_AREA * grey.size)
