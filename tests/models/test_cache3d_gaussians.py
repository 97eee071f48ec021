"""What is particular to Gaussians, lifted from depth or predicted."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch

from clipset import InputError
from clipset.cameras import centres
from clipset.formats.pose_file import read_pose_file
from clipset.images import resize
from clipset.video import frames_at
from models.cache3d import Views, create_cache
from models.cache3d.gaussians import Gaussians
from models.cache3d.harmonics import matte
from models.cache3d.mvsplat import MVSplat
from tests.models.scenes import (
    ENDS,
    MIDDLE,
    RED,
    card_before_wall,
    filled,
    psnr,
    render,
    room,
    sideways,
    views_of,
)


def middle_psnr(tour, **changes):
    cache = filled("gaussians", views_of(tour, ENDS, **changes))
    return psnr(render(cache, tour, MIDDLE).frames, tour.frames[MIDDLE])


def test_a_given_view_comes_back_sharp_whatever_the_others_say():
    tour = room()
    frames = tour.frames[ENDS]
    frames[1] = 255 - frames[1]
    drawn, masks = render(filled("gaussians", views_of(tour, ENDS, frames=frames)), tour, [0])
    assert masks.all() and psnr(drawn, frames[0]) > 40


def test_a_closer_camera_sees_no_gaps():
    views = views_of(room(), [0])
    zoomed = views.intrinsics * np.array([[6, 1, 1], [1, 6, 1], [1, 1, 1]])
    masks = filled("gaussians", views).render(views.camera_from_world, zoomed, 72, 96).masks
    assert masks.float().mean() > 0.99


def test_holes_in_depth_cost_little():
    tour = room()
    holes = np.random.default_rng(0).random((2, 9, 12)).repeat(8, 1).repeat(8, 2) < 0.3
    assert middle_psnr(tour, depth=tour.depth[ENDS] * ~holes) > middle_psnr(tour) - 2


def masked_middle(tour, depth):
    """The share of the middle frame that is in the mask, and the PSNR within it."""
    frames, masks = render(filled("gaussians", views_of(tour, ENDS, depth=depth)), tour, MIDDLE)
    return masks.float().mean(), psnr(frames[masks], tour.frames[MIDDLE][masks.numpy()])


def test_a_large_hole_is_outside_the_mask_unless_another_view_shows_it():
    tour = room()
    depth = tour.depth[ENDS]
    _, best = masked_middle(tour, depth)
    for view, shares in [(0, (0.85, 1)), (1, (0.25, 0.45))]:
        depth[view, :, 32:] = 0
        share, quality = masked_middle(tour, depth)
        assert shares[0] < share <= shares[1] and quality > best - 3


def test_small_holes_are_in_the_mask():
    tour = room()
    holes = np.random.default_rng(0).random((2, 36, 48)).repeat(2, 1).repeat(2, 2) < 0.3
    assert masked_middle(tour, tour.depth[ENDS] * ~holes)[0] > 0.98


@pytest.mark.parametrize("unit", [0.1, 1, 100])
def test_a_large_hole_is_seen_from_the_views_own_place_only(unit):
    frames = room().frames[:1]
    depth = np.full(frames.shape[:3], unit) * (np.arange(96) < 32)
    cache = filled("gaussians", Views(frames, *sideways(0), depth))
    drawn, masks = cache.render(*sideways(0, 0.002 * unit, 0.02 * unit), 72, 96)
    assert masks[:, 36, [16, 64]].tolist() == [[True, True], [True, True], [True, False]]
    assert masks[0].all() and psnr(drawn[0], frames[0]) > 40


def test_a_view_that_has_no_depth_and_can_borrow_none_vouches_for_nothing_elsewhere():
    views = card_before_wall(0, 0)
    turned = np.diag([-1.0, 1, -1, 1])
    views.camera_from_world[1], views.depth[1] = turned, 0
    poses, intrinsics = sideways(0, 0.25)
    masks = filled("gaussians", views).render(turned @ poses, intrinsics, 64, 64).masks
    assert masks[0].all() and not masks[1].any()


def test_a_view_without_depth_borrows_it():
    tour = room()
    depth = tour.depth[ENDS] * [[[0]], [[1]]]
    cache = filled("gaussians", views_of(tour, ENDS, depth=depth))
    assert psnr(render(cache, tour, [0]).frames, tour.frames[0]) > 40
    assert middle_psnr(tour, depth=depth) > middle_psnr(tour) - 3


def test_a_camera_that_only_turns_needs_no_depth():
    pan = room("pan")
    assert middle_psnr(pan, depth=np.zeros((2, 4, 4))) > middle_psnr(pan) - 1 > 27


def test_without_depth_a_view_is_shown_at_its_own_place_only():
    views = Views(np.full((1, 16, 16, 3), 100, np.uint8), *sideways(0), np.zeros((1, 4, 4)))
    masks = filled("gaussians", views).render(*sideways(0, 0.009, 0.011), 16, 16).masks
    assert masks[:, 8, 8].tolist() == [True, True, False]


def test_a_change_of_exposure_leaves_no_seam():
    frames = np.full((2, 32, 32, 3), [[[[100]]], [[[144]]]], np.uint8)
    cache = filled("gaussians", Views(frames, *sideways(0, 0.5), np.ones((2, 32, 32))))
    first, between, last = cache.render(*sideways(0, 0.25, 0.5), 32, 32).frames * 255
    for frame, level in ((first, 100), (between, 120), (last, 144)):
        assert np.allclose(frame, level, atol=1)


def test_a_wall_that_one_view_sees_stays_behind_a_card_that_only_another_sees():
    views = card_before_wall(0, 0.25)
    views.frames[1], views.depth[1] = views.frames[1, 0, 0], 4
    (frame,), _ = filled("gaussians", views).render(*sideways(0.125), 64, 64)
    assert np.allclose(frame[22:42, 20:28] * 255, RED, atol=5)


def test_real_frames_with_a_sensors_depth(shared_data):
    folder = shared_data / "clips" / "7scenes_redkitchen"
    path = read_pose_file(folder / "7scenes_redkitchen.txt")
    times = path.timestamps_us[[0, 5, 10]]
    decoded = frames_at(folder / "7scenes_redkitchen.mp4", times)
    frames = np.stack([resize(frame, 120, 160) for frame in decoded])
    depth = [cv2.imread(str(folder / "depth" / f"{time}.png"), -1) / 1000 for time in times[::2]]
    poses, intrinsics = path.camera_from_world[[0, 5, 10]], path.intrinsics[:3]
    cache = filled("gaussians", Views(frames[::2], poses[::2], intrinsics[::2], np.stack(depth)))
    drawn = cache.render(poses[1:2], intrinsics[1:2], 120, 160).frames
    assert psnr(drawn, frames[1]) > 3 + max(psnr(each / 255, frames[1]) for each in frames[::2])


def predicting(opacity):
    """A cache whose network predicts one grey Gaussian, far wider than any frame."""
    fog = Gaussians(
        torch.tensor([[0.0, 0, 1]]),
        1e4 * torch.eye(3)[None],
        torch.tensor([opacity]),
        matte(torch.full((1, 3), 0.5)),
    )
    network = SimpleNamespace(predict=lambda *views: fog)
    return filled("mvsplat", card_before_wall(0), network=network)


def test_the_mask_is_where_opacity_passes_its_threshold():
    frames, masks = predicting(0.81).render(*sideways(0), 8, 8)
    assert masks.all() and np.allclose(frames, 0.81 * 0.5, atol=1e-3)
    assert not predicting(0.79).render(*sideways(0), 8, 8).masks.any()


def test_the_mask_closes_small_gaps_only():
    depth = np.ones((1, 16, 16))
    depth[0, 2:4, 2:4] = depth[0, 8:11, 8:11] = 0
    views = Views(np.zeros((1, 16, 16, 3), np.uint8), *sideways(0), depth)
    (mask,) = filled("points", views).render(*sideways(0), 16, 16).masks
    assert not mask[8:11, 8:11].any() and (~mask).sum() == 9


@pytest.mark.parametrize(
    ("unit", "depth", "given"), [(1, 4, 4), (0.1, 4, 2), (1000, 4, 20), (1000, 0, 4000)]
)
def test_a_scene_beyond_the_networks_reach_is_scaled_for_it_and_back(unit, depth, given):
    """A ball four times as far away as the cameras are apart, which the network makes out."""
    distances = []

    def predict(frames, camera_from_world, intrinsics):
        distances.append(distance := 4 * centres(camera_from_world.numpy())[1, 0])
        mean, covariance = torch.tensor([[0, 0, distance]]), distance**2 * torch.eye(3)[None]
        return Gaussians(mean, covariance, torch.ones(1), matte(torch.ones(1, 3)))

    maps = np.full((2, 1, 1), depth * unit)
    views = Views(np.zeros((2, 4, 4, 3), np.uint8), *sideways(0, unit), maps)
    scene = filled("mvsplat", views, network=SimpleNamespace(predict=predict)).scene
    assert distances == pytest.approx([given])
    assert np.allclose(scene.means, [0, 0, 4 * unit])
    assert np.allclose(scene.covariances, (4 * unit) ** 2 * np.eye(3))


def test_mvsplat_takes_the_reference_and_up_to_four_context_views_without_depth():
    tour, cache = room(), create_cache("mvsplat", MVSplat().eval())
    frames = np.stack([resize(frame, 32, 32) for frame in tour.frames])
    small = replace(tour, frames=frames)
    for count in (2, 5):
        cache.update(views_of(small, list(range(count)), depth=None))
        assert len(cache.scene) == count * 32 * 32
        assert render(cache, small, MIDDLE).frames.std() > 0
    with pytest.raises(InputError, match="6 views are more"):
        cache.update(views_of(small, [0] * 6))
    with pytest.raises(InputError, match="views of one size"):
        cache.update(views_of(tour, [0]), accumulate=True)
