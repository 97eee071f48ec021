"""SIFT finds the same points again, in a picture that was turned and scaled."""

import cv2
import numpy as np
import pytest

from annotate.geometry.sift import SiftFeatures


def blobs(seed):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(160, 200)), (0, 0), 2.5)
    return (128 + 40 * noise / noise.std()).clip(0, 255).astype(np.uint8)


def features(image, mask=None):
    return SiftFeatures(image, 0.02, mask, root=True)


@pytest.mark.parametrize(("degrees", "scale"), [(0, 1.0), (37, 0.8), (180, 1.0), (-100, 1.4)])
def test_matches_follow_a_similarity_to_a_fraction_of_a_pixel(degrees, scale):
    image, warp = blobs(0), cv2.getRotationMatrix2D((97.3, 81.6), degrees, scale)
    moved = cv2.warpAffine(image, warp, image.shape[::-1], flags=cv2.INTER_CUBIC)
    start, end = features(image).match(features(moved), 0.8, cross_check=True)
    errors = np.linalg.norm(start @ warp[:, :2].T + warp[:, 2] - end, axis=1)
    assert len(errors) > 100
    assert np.median(errors) < 0.2
    assert np.mean(errors < 1) > 0.95


def test_keypoints_keep_within_the_mask():
    mask = np.indices((160, 200))[1] < 90
    x = features(blobs(0), mask).keypoints[:, 0]
    assert len(x) > 50
    assert x.max() < 90


@pytest.mark.parametrize("other", [blobs(1), np.full((160, 200), 90, np.uint8), blobs(0)[:3, :1]])
def test_an_unrelated_or_empty_picture_has_no_matches(other):
    start, _ = features(blobs(0)).match(features(np.ascontiguousarray(other)), 0.7)
    assert not len(start)
