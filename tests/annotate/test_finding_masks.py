from functools import cache

import numpy as np
import pytest

from annotate.geometry.interface import Anchors
from annotate.geometry.stereo import find_masks, measure_depth
from clipset.masks import MaskLabel
from clipset.room import render_tour
from tests.annotate.true_anchors import true_anchors

FRAMES = 16


@cache
def filmed(path, *movers):
    return render_tour(3, FRAMES, 108, 192, path=path, fps=10, movers=movers)


def measured(tour, frames=None, *, parallax=True):
    anchors = true_anchors(tour.depth * ~tour.moving) if parallax else Anchors.none()
    frames = tour.frames if frames is None else frames
    return measure_depth(frames, tour.camera_from_world, tour.intrinsics, anchors, range(FRAMES))


def assert_finds(masks, moving, recall=0.75):
    found = masks == MaskLabel.MOVING
    assert moving.mean() > 0.02
    assert found[moving].mean() > recall
    assert found[~moving].mean() < 0.12


@pytest.mark.parametrize("path", ["still", "pan"])
def test_a_walker_is_found_without_parallax(path):
    tour = filmed(path, "walker")
    maps = measured(tour, parallax=False)
    assert_finds(maps.masks, tour.moving)
    assert not maps.depth.any()


# A body that the camera circles matches at a false depth, so its limbs are what is seen to move.
@pytest.mark.parametrize(("path", "recall"), [("tour", 0.5), ("straight", 0.75)])
def test_one_who_walks_with_the_camera_is_found_and_keeps_no_false_depth(path, recall):
    tour = filmed(path, "companion")
    maps = measured(tour)
    assert_finds(maps.masks, tour.moving, recall)
    assert not maps.depth[maps.masks != MaskLabel.STATIC].any()
    assert np.mean(maps.depth[tour.moving] > 0) < 0.1
    assert np.mean(maps.depth[~tour.moving] > 0) > 0.6


def test_a_network_s_depth_gets_masks_of_its_own_size():
    tour = filmed("tour", "companion")
    depth = tour.depth[:, ::2, ::2]
    masks = find_masks(tour.frames, tour.camera_from_world, tour.intrinsics, depth)
    assert masks.shape == depth.shape and masks.dtype == np.uint8
    assert_finds(masks, tour.moving[:, ::2, ::2])


def test_wrong_depth_in_a_still_room_is_not_taken_for_motion():
    tour = filmed("tour")
    depth = tour.depth.copy()
    depth[:, 30:80, 60:130] /= 2
    masks = find_masks(tour.frames, tour.camera_from_world, tour.intrinsics, depth)
    assert np.mean(masks != MaskLabel.STATIC) < 0.01


def test_borders_and_a_blue_sky_are_labelled_under_a_fixed_camera():
    tour = filmed("still", "walker")
    frames = tour.frames.copy()
    frames[:, :10], frames[:, 10:30] = 0, (110, 160, 230)
    masks = measured(tour, frames, parallax=False).masks
    assert (masks[:, :10] == MaskLabel.OVERLAY).all()
    assert np.mean(masks[:, 10:30] == MaskLabel.SKY) > 0.8
    assert not (masks[:, 36:] == MaskLabel.SKY).any()
