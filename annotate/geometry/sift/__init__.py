"""SIFT (Lowe, 2004), for frames that are too far apart for optical flow.

OpenCV's takes three times as long, mostly since its descriptors read every pixel around a keypoint.
"""

from annotate.geometry.sift.features import Matches, Positions, SiftFeatures, ransac_inliers

__all__ = ["Matches", "Positions", "SiftFeatures", "ransac_inliers"]
