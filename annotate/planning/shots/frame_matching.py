"""Whether two frames show one scene, by their features."""

from functools import cached_property

import cv2
import numpy as np

from annotate.geometry.sift import SiftFeatures, ransac_inliers
from annotate.planning.shots.changes import LIKE_PALETTE, palette, palette_distance
from clipset.support.image_ops import Image, grey

CONFIRM_SIZE = 480
"""The long side at which a suspect frame is looked at."""
# A logo or a subtitle outlasts a cut, but covers less of the image than this.
MIN_MATCHED_AREA = 0.08
# It also keeps its place, so matches that travel this share of a side need only span as much.
MIN_TRAVEL = 0.1
# With fewer features than this, two views of one scene may well have no matches.
FEW_FEATURES = 60


class View:
    """A frame, whose features are found when they are first needed."""

    def __init__(self, image: Image) -> None:
        self.image = image

    @cached_property
    def features(self) -> SiftFeatures:
        return _features(self.image)

    @cached_property
    def coarse_features(self) -> SiftFeatures:
        """A quarter of the work, and enough for most frames that do show one scene."""
        return _features(cv2.pyrDown(self.image))


def is_one_scene(before: View, after: View) -> bool:
    if _share_geometry(before.coarse_features, after.coarse_features):
        return True
    if _share_geometry(before.features, after.features):
        return True
    is_bare = max(len(view.features.keypoints) for view in (before, after)) < FEW_FEATURES
    return is_bare and have_like_colours(before, after)


def have_like_colours(one: View, other: View) -> bool:
    return palette_distance(palette(one.image), palette(other.image)) < LIKE_PALETTE


def span_of(points: np.ndarray) -> np.ndarray:
    """In x and y, by their middle half, so that a few chance matches cannot stretch it."""
    low, high = np.percentile(points, (25, 75), axis=0)
    return 2 * (high - low)


def _features(image: Image) -> SiftFeatures:
    return SiftFeatures(grey(image), contrast=0.02, mask=None, root=False)


def _share_geometry(before: SiftFeatures, after: SiftFeatures) -> bool:
    # Without parallax only the homography is defined.
    matches, fits = before.match(after, ratio=0.75), (cv2.findFundamentalMat, cv2.findHomography)
    size = after.image.shape[::-1]
    return any(
        _are_on_the_scene(*np.divide(ransac_inliers(matches, fit, 1.5), size)) for fit in fits
    )


def _are_on_the_scene(points: np.ndarray, partners: np.ndarray) -> bool:
    """Whether these matches, in shares of the image's sides, are more than an overlay's."""
    if not len(points):
        return False
    span, travel = span_of(points), np.median(np.linalg.norm(partners - points, axis=1))
    return bool(span.prod() >= MIN_MATCHED_AREA or min(*span, travel) >= MIN_TRAVEL)
