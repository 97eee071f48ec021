import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader

import clipset
import fdcomp
from clipset.cameras import depth_to_world, invert, project, scale_world, transform_points
from clipset.coverage import TYPICAL_MEDIAN_DEPTH
from clipset.errors import InputError
from clipset.images import resize, resize_and_crop
from clipset.room import Room, render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.samples import EVALUATION, Draw, Sampling, Stream, TrainingSamples, Window, load_sample
from clipset.samples.windows import draw_window

SMALL = Sampling(frames=4, size=(48, 48))
WINDOW = Window(range(2, 12, 3), (15, 0))


@pytest.fixture(scope="module")
def tour():
    return render_tour(0, 16, 72, 126, fps=8)


@pytest.fixture(scope="module")
def clips(tour, tmp_path_factory):
    """One tour, stored in the ways that annotation can store it."""
    tiny = replace(
        tour, depth=tour.depth / 50, camera_from_world=scale_world(tour.camera_from_world, 1 / 50)
    )
    no_reference = {"reference_camera_from_world": None, "reference_intrinsics": None}
    other_reference = {
        "depth_cameras": "estimated",
        "reference_camera_from_world": scale_world(tour.camera_from_world, 2),
        "reference_intrinsics": tour.intrinsics * [[0.9], [0.9], [1]],
    }
    coarse = np.stack([resize(depth, 50, 87, nearest=True) for depth in tour.depth])
    folder = tmp_path_factory.mktemp("rooms")
    write_rows(
        folder,
        [
            tour_row(tour, "exact"),
            tour_row(tour, "estimated", caption=None, **other_reference),
            tour_row(tour, "undistorted", flags=["undistorted"], **other_reference),
            tour_row(
                tiny, "unposed", scale_source="none", depth_cameras="estimated", **no_reference
            ),
            tour_row(tour, "coarse", depth=fdcomp.dumps(coarse.astype(np.float16), "trvl")),
        ],
    )
    return clipset.open(folder)


def same(first, second):
    if isinstance(first, dict):
        return all(same(first[key], second[key]) for key in first)
    return torch.equal(first, second) if isinstance(first, torch.Tensor) else first == second


def path_length(sample):
    return float(sample["target"]["camera_from_world"][-1, :3, 3].norm())


@pytest.mark.parametrize("size", [(48, 48), (24, 64), (90, 60)])
def test_rendering_the_room_with_a_samples_cameras_gives_the_sample(clips, tour, size):
    sample = load_sample(clips["exact"], WINDOW, Sampling(size=size, depth=True))
    room = Room(0)
    assert sample["target"]["camera_from_world"][0].numpy() == pytest.approx(np.eye(4), abs=1e-6)
    assert sample["context"]["indices"].tolist() == [15, 0]
    for views in sample["target"], sample["context"]:
        camera = views["camera_from_world"][-1].numpy() @ tour.camera_from_world[2]
        image, depth = room.render(camera, views["intrinsics"][-1].double().numpy(), *size)
        assert np.abs(views["frames"][-1].permute(1, 2, 0).numpy() - image.astype(int)).mean() < 6
        assert np.median(np.abs(views["depth"][-1].numpy() / depth - 1)) < 0.005


def test_frames_and_intrinsics_are_those_of_resize_and_crop(clips):
    clip, views = clips["exact"], load_sample(clips["exact"], WINDOW, SMALL)["context"]
    frames, intrinsics = resize_and_crop(clip.frames([15, 0]), clip.intrinsics[[15, 0]], 48, 48)
    assert views["intrinsics"].numpy() == pytest.approx(intrinsics)
    assert np.abs(views["frames"].permute(0, 2, 3, 1).numpy() - frames.astype(int)).mean() < 1.5


@pytest.mark.parametrize("name", ["estimated", "undistorted", "unposed", "coarse"])
def test_depth_comes_with_the_cameras_that_it_agrees_with(clips, name):
    views = load_sample(clips[name], WINDOW, replace(SMALL, depth=True))["target"]
    depth, cameras, intrinsics = (
        views[key].double().numpy() for key in ("depth", "camera_from_world", "intrinsics")
    )
    world = depth_to_world(depth[0], intrinsics[0], cameras[0]).reshape(-1, 3)
    points = transform_points(cameras[3], world)
    pixels = np.floor(project(points, intrinsics[3]) * 48).astype(int)
    seen = ((pixels >= 0) & (pixels < 48)).all(axis=1)
    assert seen.mean() > 0.3
    assert np.median(np.abs(depth[3][*pixels[seen].T[::-1]] / points[seen, 2] - 1)) < 0.01
    assert np.linalg.norm(invert(cameras[3])[:3, 3]) > 0.1 * np.median(depth)


def test_reference_cameras_are_used_unless_depth_is(clips):
    own = load_sample(clips["estimated"], WINDOW, replace(SMALL, depth=True))
    reference = load_sample(clips["estimated"], WINDOW, SMALL)
    declined = load_sample(clips["estimated"], WINDOW, replace(SMALL, reference_cameras=False))
    assert [each["cameras"] for each in (own, reference)] == ["estimated", "reference"]
    assert path_length(reference) == pytest.approx(2 * path_length(own))
    assert path_length(declined) == path_length(own)
    assert not same(reference["target"]["intrinsics"], own["target"]["intrinsics"])
    assert reference["caption"] == ""


def test_undistorted_frames_keep_their_own_intrinsics_under_reference_poses(clips):
    sample, exact = (load_sample(clips[name], WINDOW, SMALL) for name in ("undistorted", "exact"))
    assert same(sample["target"]["intrinsics"], exact["target"]["intrinsics"])
    assert path_length(sample) == pytest.approx(2 * path_length(exact))


def test_a_clip_without_scale_gets_the_typical_depth_with_or_without_depth(clips):
    whole = Sampling(size=(72, 126), depth=True, pixels=False)
    sample = load_sample(clips["unposed"], Window(range(16)), whole)
    assert "frames" not in sample["target"]
    assert sample["target"]["depth"].median() == pytest.approx(TYPICAL_MEDIAN_DEPTH, rel=0.05)
    assert sample["target"]["depth"].numpy() == pytest.approx(
        clips["unposed"].depth() * sample["scale"]
    )
    assert load_sample(clips["unposed"], WINDOW, SMALL)["scale"] == sample["scale"]
    assert load_sample(clips["exact"], WINDOW, whole)["scale"] == 1


@pytest.mark.parametrize("name", ["exact", "unposed"])
def test_median_depth_is_in_the_samples_unit(clips, name):
    whole = Sampling(size=(72, 126), depth=True, pixels=False)
    sample = load_sample(clips[name], Window(range(16)), whole)
    assert sample["target"]["depth"].median() == pytest.approx(sample["median_depth"], rel=0.05)


@given(st.integers(24, 400), st.integers(0, 2**32))
def test_evaluation_context_keeps_clear_of_a_target_that_strategies_share(frame_count, seed):
    after, following, furthest = (
        draw_window(
            frame_count, replace(EVALUATION, context_from=name), np.random.default_rng(seed)
        )
        for name in ("after", "next", "furthest")
    )
    target = after.target
    assert target == following.target == furthest.target
    assert (len(target), target.step) == (16, min(8, (frame_count - 9) // 15))
    assert 1 <= len(set(after.context)) == len(after.context) <= 4
    assert all(target[-1] + 4 < number < frame_count for number in after.context)
    assert following.context == (target[-1] + 1,)
    distances = [max(target[0] - n, n - target[-1]) for n in range(frame_count)]
    assert [distances[number] for number in furthest.context] == [max(distances)]
    assert max(distances) > 4


@pytest.mark.parametrize(("frame_count", "longest"), [(16, 1), (30, 1), (61, 4), (200, 10)])
def test_training_windows_reach_every_frame_and_every_stride_that_fits(frame_count, longest):
    rng = np.random.default_rng(0)
    windows = [draw_window(frame_count, Sampling(), rng) for _ in range(2000)]
    assert {each.target.step for each in windows} == set(range(1, longest + 1))
    assert {n for each in windows for n in each.target} == set(range(frame_count))
    assert {n for each in windows for n in each.context} == set(range(frame_count))
    assert {len(each.context) for each in windows} == {1, 2, 3, 4}


@pytest.mark.parametrize(
    "wrong", [{"frames": 0}, {"stride": (0, 3)}, {"context": (3, 1)}, {"context_from": "end"}]
)
def test_impossible_settings_are_refused(wrong):
    with pytest.raises(InputError, match=f"^{next(iter(wrong))} must"):
        Sampling(**wrong)


def test_forked_workers_give_the_batches_of_the_main_process(clips):
    samples = TrainingSamples(clips, replace(SMALL, depth=True))
    alone, forked = (
        list(DataLoader(samples, 3, sampler=Stream(samples, epochs=3), num_workers=workers))
        for workers in (0, 2)
    )
    assert len(forked) == 5 and all(map(same, alone, forked))
    assert alone[0]["target"]["frames"].shape == (3, 4, 3, 48, 48)
    assert len({batch["context"]["depth"].shape[1] for batch in alone}) > 1


def test_a_pickled_dataset_gives_the_same_sample(clips):
    samples = TrainingSamples(clips, SMALL)
    sample = samples[Draw(1, 7)]
    assert same(pickle.loads(pickle.dumps(samples))[Draw(1, 7)], sample)


def test_a_plain_loader_gets_new_windows_each_epoch_from_torchs_seed(clips):
    loader = DataLoader(TrainingSamples(clips, replace(SMALL, pixels=False)), batch_size=5)

    def two_epochs():
        torch.manual_seed(0)
        return [next(iter(loader))["target"]["indices"].tolist() for _ in range(2)]

    first, second = two_epochs()
    assert first != second and two_epochs() == [first, second]


def test_pairs_of_views_and_samples_without_context(clips):
    pair = TrainingSamples(clips, replace(SMALL, frames=1, context=(1, 1)))[0]
    assert pair["target"]["frames"].shape == pair["context"]["frames"].shape == (1, 3, 48, 48)
    batch = next(iter(DataLoader(TrainingSamples(clips, replace(SMALL, context=(0, 0))), 2)))
    assert batch["context"]["frames"].shape == (2, 0, 3, 48, 48)


def test_clips_in_turn_are_those_of_the_positions(clips, monkeypatch):
    monkeypatch.setattr("clipset.store.collection._ROWS_AT_ONCE", 2)
    samples = TrainingSamples([clips, clips], SMALL, exclude=["estimated"])
    found = [(clip.id, clip.scores, clip.blob("depth")) for clip in samples.clips()]
    asked = map(samples.clip, range(len(samples)))
    assert len(found) == 8
    assert found == [(clip.id, clip.scores, clip.blob("depth")) for clip in asked]


def test_each_frame_refuses_an_order_that_it_cannot_keep(clips):
    assert np.array_equal(list(clips[0].each_frame([2, -1])), clips[0].frames([2, -1]))
    with pytest.raises(ValueError, match="rising"):
        list(clips[0].each_frame([3, 3]))
