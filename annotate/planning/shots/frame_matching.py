"""Whether two frames show one scene, by their features."""

import cv2
import numpy as np

from annotate.geometry.image_ops import Image, grey
from annotate.geometry.sift import SiftFeatures, ransac_inliers

# A logo or a subtitle outlasts a cut, but covers less of the image than this.
MIN_MATCHED_AREA = 0.08


def features_of(image: Image) -> SiftFeatures:
    return SiftFeatures(grey(image), contrast=0.02, mask=None, root=False)


def is_one_scene(before: SiftFeatures, after: SiftFeatures) -> bool:
    # Without parallax only the homography is defined.
    matches, fits = before.match(after, ratio=0.75), (cv2.findFundamentalMat, cv2.findHomography)
    points = max((ransac_inliers(matches, fit, 1.5)[0] for fit in fits), key=len)
    if not len(points):
        return False
    # The middle half of the points, so that a few chance matches cannot stretch a logo's area.
    low, high = np.percentile(points, (25, 75), axis=0)
    return bool(np.prod(2 * (high - low)) >= MIN_MATCHED_AREA * after.image.size)
