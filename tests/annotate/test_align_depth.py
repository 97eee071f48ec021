from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotate.geometry.align_depth import align_depth
from annotate.geometry.interface import Anchors
from clipset.room import render_tour
from eval.depth_errors import depth_errors
from tests.annotate.true_anchors import true_anchors


@pytest.fixture(scope="module", params=["rendered", "sensor"])
def truth(request):
    if request.param == "rendered":
        return render_tour(1, 4, 60, 80, fps=2).depth
    path = request.getfixturevalue("shared_data") / "depth/sensor_kinect_tum_fr1_rpy.npz"
    return np.load(path)["depth"][::10, ::6, ::6].astype(np.float32) / 5000


def as_a_network_errs(truth, rng):
    """Each frame with a scale, a stretch of its range and a slow bend of its own."""
    bends = [
        cv2.resize(rng.normal(0, 0.08, (3, 3)), truth.shape[:0:-1], interpolation=cv2.INTER_CUBIC)
        for _ in truth
    ]
    scale, power = rng.uniform((0.6, 0.8), (1.6, 1.2), (len(truth), 2)).T[..., None, None]
    return (scale * truth**power * np.exp(bends)).astype(np.float32)


@given(seed=st.integers(0, 1000))
def test_a_networks_errors_are_undone_despite_bad_anchors(truth, seed):
    rng = np.random.default_rng(seed)
    anchors = true_anchors(truth, 300, seed)
    spread = np.where(rng.random(len(anchors.depth)) < 0.15, 0.7, 0.01)
    anchors = replace(anchors, depth=anchors.depth * rng.lognormal(0, spread))
    disturbed = as_a_network_errs(truth, rng)
    disturbed.flags.writeable = False
    aligned = align_depth(disturbed, anchors)
    errors = depth_errors(aligned, truth)
    assert errors["median_relative_error"] < 0.02
    assert errors["within_1_25"] > 0.98
    assert aligned.dtype == np.float32
    np.testing.assert_array_equal(aligned > 0, truth > 0)


def test_right_depth_stays(truth):
    np.testing.assert_allclose(align_depth(truth, true_anchors(truth)), truth, rtol=1e-5)
    np.testing.assert_array_equal(align_depth(truth, Anchors.none()), truth)


def test_a_frame_without_anchors_takes_its_neighbours_scale(truth):
    anchored = truth.copy()
    anchored[1] = 0
    np.testing.assert_allclose(align_depth(3 * truth, true_anchors(anchored)), truth, rtol=1e-5)
