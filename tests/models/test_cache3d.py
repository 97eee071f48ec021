"""What every representation promises."""

import gc
import sys
from dataclasses import replace

import numpy as np
import psutil
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from clipset import InputError
from clipset.cameras import in_pixels, rigid, scale_world
from models.cache3d import Views, create_cache, tsdf
from tests.models.scenes import (
    BLUE,
    ENDS,
    FROM_DEPTH,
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

each_representation = pytest.mark.parametrize("representation", FROM_DEPTH)


@pytest.mark.parametrize(
    ("representation", "gain"), [("points", 6), ("tsdf", 2), ("gaussians", 11)]
)
def test_frame_k_is_what_camera_k_sees(representation, gain):
    tour, order = room(), [3, 1, 2]
    frames, masks = render(filled(representation, views_of(tour, ENDS)), tour, order)
    assert (frames.shape, masks.shape, masks.dtype) == ((3, 72, 96, 3), (3, 72, 96), torch.bool)
    assert 0 <= frames.min() < frames.max() <= 1
    assert masks.float().mean() > 0.95
    for frame, number in zip(frames, order, strict=True):
        neighbours = tour.frames[[number - 1, number + 1]] / 255
        best_copy = max(psnr(each, tour.frames[number]) for each in neighbours)
        assert psnr(frame, tour.frames[number]) > best_copy + gain


@each_representation
def test_near_things_hide_far_ones_and_what_they_hid_is_masked(representation):
    cache = filled(representation, card_before_wall(0), fill_unseen=False)
    (frame,), (mask,) = cache.render(*sideways(0.25), 64, 64)
    # The card has moved 16 pixels to the left, and the wall 4.
    assert np.allclose(frame[22:42, 12:19] * 255, RED, atol=25)
    assert np.allclose(frame[22:42, 42:56] * 255, BLUE, atol=5)
    assert mask[22:42, 12:19].all() and mask[:10, 4:56].all()
    assert not mask[22:42, 27:33].any() and not mask[:, 62:].any()
    assert not frame[~mask].any()


@each_representation
def test_unseen_pixels_take_the_colours_around_them(representation):
    (frame,), (mask,) = filled(representation, card_before_wall(0)).render(*sideways(0.25), 64, 64)
    assert not mask[:, -1].any()
    assert np.allclose(frame[:, -1] * 255, BLUE, atol=10)


@each_representation
@settings(max_examples=5)
@given(seed=st.integers(0, 10**6))
def test_the_worlds_axes_and_unit_do_not_matter(representation, seed):
    tour, rng = room(), np.random.default_rng(seed)
    motion = rigid(Rotation.random(rng=rng).as_matrix(), rng.normal(0, 3, 3))
    scale = 10 ** rng.uniform(-1, 3)
    poses = scale_world(tour.camera_from_world @ motion, scale)
    moved = replace(tour, camera_from_world=poses, depth=tour.depth * scale)
    here, there = (
        render(filled(representation, views_of(each, ENDS)), each, MIDDLE).frames
        for each in (tour, moved)
    )
    # A voxel grid keeps to the world's axes, so it samples the scene anew.
    assert (here - there).abs().mean() < (0.03 if representation == "tsdf" else 1e-3)


@each_representation
@pytest.mark.parametrize("step", [1, 3])
def test_depth_may_have_a_size_of_its_own(representation, step):
    views = card_before_wall(0)
    other = views.depth[:, ::4, ::8].repeat(step, axis=1).repeat(5 * step, axis=2)
    full, resized = (
        filled(representation, each).render(*sideways(0.25), 64, 64)
        for each in (views, replace(views, depth=other))
    )
    # Blending the two sides of the card's edge would put points in the air between them.
    assert (full.masks != resized.masks).float().mean() < 0.01
    assert (full.frames - resized.frames).abs().mean() < 0.005


@each_representation
def test_depth_that_is_no_distance_counts_as_unknown(representation):
    tour, results = room(), []
    for unknown in (0, np.nan, np.inf, -1):
        depth = tour.depth[ENDS]
        depth[:, 20:40, 30:50] = unknown
        cache = filled(representation, views_of(tour, ENDS, depth=depth))
        results.append(render(cache, tour, MIDDLE).frames)
    assert all(torch.equal(each, results[0]) for each in results)


@each_representation
def test_nothing_is_seen_without_views_or_without_depth_or_behind(representation):
    views = card_before_wall(0)
    poses, intrinsics = sideways(0.25)
    turned = np.diag([-1.0, 1, -1, 1]) @ poses
    for given_views, path in [
        (card_before_wall(), poses),
        (replace(views, depth=0 * views.depth), poses),
        (views, turned),
    ]:
        frames, masks = filled(representation, given_views).render(path, intrinsics, 9, 7)
        assert frames.shape == (1, 9, 7, 3) and not frames.any() and not masks.any()


@each_representation
@pytest.mark.parametrize("size", [(1, 1), (1, 9), (7, 2)])
def test_the_smallest_frames_work(representation, size):
    views = Views(np.full((2, *size, 3), 128, np.uint8), *sideways(0, 0), np.ones((2, *size)))
    frames, masks = filled(representation, views).render(*sideways(0), *size)
    assert frames.isfinite().all() and np.allclose(frames[masks], 0.5, atol=0.01)
    assert masks.all() or representation == "tsdf"  # A voxel can be wider than such a view.


@each_representation
def test_a_training_steps_half_precision_changes_nothing(representation):
    tour = room()
    views = views_of(tour, ENDS, depth=torch.tensor(tour.depth[ENDS], requires_grad=True))
    plain = render(filled(representation, views), tour, MIDDLE).frames
    with torch.autocast("cpu", torch.bfloat16):
        within = render(filled(representation, views), tour, MIDDLE).frames
    assert torch.equal(plain, within) and not within.requires_grad


@each_representation
def test_an_update_replaces_unless_it_accumulates(representation):
    tour, cache = room(), create_cache(representation, max_views=2)
    for number, accumulate, held in [
        (0, True, [0]),
        (1, True, [0, 1]),
        (4, True, [1, 4]),
        (3, False, [3]),
    ]:
        cache.update(views_of(tour, [number]), accumulate=accumulate)
        fresh = filled(representation, views_of(tour, held))
        assert len(cache) == len(held)
        assert torch.equal(render(cache, tour, MIDDLE).frames, render(fresh, tour, MIDDLE).frames)
    cache.clear()
    assert not render(cache, tour, MIDDLE).masks.any()


@each_representation
def test_memory_stays_flat_over_hundreds_of_updates(representation):
    cache, rng = create_cache(representation, max_views=2), np.random.default_rng(0)

    def memory_after(updates):
        for count in range(updates):
            cameras = sideways(0.01 * count)  # Ever new ground.
            frames = rng.integers(256, size=(1, 8, 8, 3), dtype=np.uint8)
            views = Views(frames, *cameras, np.ones((1, 8, 8)))
            cache.update(views, accumulate=count >= updates // 2)
            if count % 10 == 0:
                assert cache.render(*cameras, 64, 64).masks.any()
        gc.collect()
        # The interpreter keeps some hundreds of the attribute names that torch makes on the fly.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        return sys.getallocatedblocks(), psutil.Process().memory_info().rss

    objects, resident = np.diff([memory_after(80), memory_after(500)], axis=0)[0]
    # One object kept by each update of either kind would make 250, and the renderings 2.7 MB.
    assert objects < 100 and resident < 2e6


@pytest.mark.filterwarnings("error")
def test_arrays_may_be_reversed_or_read_only():
    views = card_before_wall(0, 0.25)
    arrays = vars(card_before_wall(0.25, 0)).values()
    backwards = [each[::-1] for each in arrays if each is not None]
    for each in backwards:
        each.flags.writeable = False
    expected = filled("points", views).render(*sideways(0, 0.25), 64, 64)
    found = filled("points", Views(*backwards)).render(*backwards[1:3], 64, 64)
    assert torch.equal(found.frames, expected.frames)


def test_a_scene_too_large_for_the_grid_gets_coarser_voxels(monkeypatch):
    tour = room()
    fine = filled("tsdf", views_of(tour, ENDS))
    monkeypatch.setattr(tsdf, "MAX_VOXELS", 10_000)
    coarse = filled("tsdf", views_of(tour, ENDS))
    assert len(coarse.scene) < len(fine.scene) / 2
    assert render(coarse, tour, MIDDLE).masks.float().mean() > 0.8


def test_the_grid_averages_views_that_disagree():
    frames = np.full((2, 32, 32, 3), [[[[100]]], [[[200]]]], np.uint8)
    depth = np.full((2, 32, 32), [[[1.95]], [[2.05]]])
    cache = filled("tsdf", Views(frames, *sideways(0, 0), depth))
    assert np.allclose(cache.scene.means[:, 2], 2, atol=1e-4)
    assert np.allclose(cache.render(*sideways(0), 32, 32).frames * 255, 150, atol=1)


@pytest.mark.parametrize(
    ("field", "spoil", "cause"),
    [
        ("frames", lambda frames: frames / 255, "must be uint8"),
        ("frames", lambda frames: frames.transpose(0, 3, 1, 2), "height, width, 3"),
        ("frames", lambda frames: frames[:1], "1 frames came with 2 cameras"),
        ("camera_from_world", lambda poses: poses[:, :3], "must have shapes"),
        ("camera_from_world", lambda poses: poses * np.nan, "not finite"),
        ("camera_from_world", lambda poses: poses * 2, "no scale"),
        ("camera_from_world", lambda poses: np.diag([1, -1, 1, 1]) @ poses, "is mirrored"),
        ("camera_from_world", lambda poses: poses.swapaxes(1, 2), "transposed"),
        ("intrinsics", lambda lenses: lenses.swapaxes(1, 2), "transposed"),
        ("intrinsics", lambda lenses: in_pixels(lenses, 64, 64), "divided by width and height"),
        ("depth", lambda depth: depth[0], r"depth must have shape \(2,"),
        ("depth", lambda depth: None, "have no depth"),
    ],
)
def test_bad_views_are_refused_and_the_scene_is_kept(field, spoil, cause):
    views = card_before_wall(0, 0.25)
    cache = filled("points", card_before_wall(0))
    with pytest.raises(InputError, match=cause):
        cache.update(replace(views, **{field: spoil(getattr(views, field))}))
    assert len(cache) == 1 and cache.render(*sideways(0), 64, 64).masks.all()


def test_bad_settings_are_refused():
    with pytest.raises(InputError, match="2 views are more than this cache's 1"):
        filled("points", card_before_wall(0, 0.25), max_views=1)
    with pytest.raises(InputError, match="'mesh' is none of"):
        create_cache("mesh")
    with pytest.raises(InputError, match="needs a network"):
        create_cache("mvsplat")
