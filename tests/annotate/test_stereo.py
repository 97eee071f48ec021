from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from annotate import load_geometry
from annotate.geometry.depth_checks import check_depth, depth_scores
from annotate.geometry.interface import Anchors
from annotate.geometry.stereo import dense_depth, interpolate_depth
from benchmarks.sensor_depth import sensor_depth
from benchmarks.truth import read_truth
from clipset.cameras import centres, depth_to_world, scale_world
from clipset.formats.pose_file import read_pose_file
from clipset.room import render_tour
from clipset.video import read_video
from eval.depth_errors import depth_errors
from tests.annotate.true_anchors import true_anchors

HEIGHT, WIDTH = 144, 208


@cache
def filmed(seed, path="tour", fps=15):
    """A tour with a sensor's noise, in read-only frames."""
    tour = render_tour(seed, 14, HEIGHT, WIDTH, path=path, fps=fps)
    noise = np.random.default_rng(seed).normal(0, 1, tour.frames.shape)
    frames = (tour.frames + noise).round().clip(0, 255).astype(np.uint8)
    frames.flags.writeable = False
    return replace(tour, frames=frames)


def estimate(tour, wanted=None, **changes):
    tour = replace(tour, **changes)
    wanted = range(len(tour.frames)) if wanted is None else wanted
    cameras = tour.camera_from_world, tour.intrinsics
    return dense_depth(tour.frames, *cameras, true_anchors(tour.depth), wanted)


def assert_meets_targets(depth, truth):
    errors = depth_errors(depth, truth)
    assert errors["coverage"] >= 0.9
    assert errors["median_relative_error"] <= 0.04
    assert errors["within_1_25"] >= 0.9


SHOTS = {
    "sideways": (11, "tour", 15),
    "forward": (12, "straight", 15),
    "wide baseline": (13, "tour", 4),
    "plain walls": (2, "tour", 15),
}


@cache
def solved(shot):
    tour = filmed(*SHOTS[shot])
    return tour, *estimate(tour)


@pytest.mark.parametrize("shot", SHOTS)
def test_depth_is_accurate_and_agrees_between_frames(shot):
    tour, depth, confidence = solved(shot)
    assert_meets_targets(depth, tour.depth)
    scores = depth_scores(depth, confidence, tour.camera_from_world, tour.intrinsics)
    assert scores["depth_disagreement"] < 0.01
    assert depth.dtype == confidence.dtype == np.float32
    np.testing.assert_array_equal(depth > 0, confidence > 0)


@pytest.mark.parametrize("shot", ["sideways", "plain walls"])
def test_a_small_copy_of_a_clip_passes_the_same_checks(shot):
    tour = filmed(*SHOTS[shot])
    half = [cv2.resize(f, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for f in tour.frames]
    depth, confidence = estimate(tour, frames=np.array(half))
    scores = depth_scores(depth, confidence, tour.camera_from_world, tour.intrinsics)
    check_depth(scores)
    assert scores["depth_disagreement"] < 0.02


def test_error_falls_as_confidence_rises():
    errors = np.array([np.abs(depth / tour.depth - 1) for tour, depth, _ in map(solved, SHOTS)])
    confidence = np.array([solved(shot)[2] for shot in SHOTS])
    bands = np.digitize(confidence, [1e-9, 0.05, 0.15, 0.3])
    assert (np.diff([errors[bands == band].mean() for band in range(1, 5)]) < 0).all()
    assert len(np.unique(confidence)) <= 12  # More levels would take more bytes than depth does.


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_the_unit_of_length_and_the_wanted_range_change_nothing(unit):
    tour = filmed(11)
    cameras = scale_world(tour.camera_from_world, unit)
    depth, _ = estimate(tour, range(5, 8), camera_from_world=cameras, depth=tour.depth * unit)
    assert_meets_targets(depth / unit, tour.depth[5:8])


@pytest.mark.parametrize("path", ["pan", "still"])
def test_no_parallax_gives_no_depth(path):
    depth, confidence = estimate(filmed(11, path))
    assert depth.shape == (14, HEIGHT, WIDTH)
    assert not depth.any() and not confidence.any()


def test_frames_that_turn_away_from_all_parallax_get_no_depth():
    walk, pan = filmed(11), render_tour(11, 4, HEIGHT, WIDTH, path="pan", fps=0.5)
    fields = ("frames", "depth", "camera_from_world", "intrinsics")
    joined = {
        name: np.concatenate([getattr(pan, name)[::-1], getattr(walk, name)]) for name in fields
    }
    depth, _ = estimate(walk, **joined)
    assert not depth[0].any()
    assert_meets_targets(depth[4:], walk.depth)


def test_large_frames_are_scaled_down_and_no_anchors_give_no_depth():
    tour = filmed(11)
    frames, cameras = np.zeros((2, 640, 360, 3), np.uint8), tour.camera_from_world[:2]
    depth, _ = dense_depth(frames, cameras, tour.intrinsics[:2], Anchors.none(), range(2))
    assert depth.shape == (2, 455, 256)
    assert not depth.any()


def test_blank_frames_give_no_depth():
    tour = filmed(11)
    assert not estimate(tour, frames=np.full_like(tour.frames, 120))[0].any()


def test_borders_and_watermarks_get_no_depth():
    tour = filmed(11)
    mark = (
        cv2.putText(np.zeros((HEIGHT, WIDTH), np.uint8), "Homes 24", (8, 120), 0, 0.6, 255, 2) > 127
    )
    frames, truth = tour.frames.copy(), tour.depth.copy()
    frames[:, mark] = 0.3 * frames[:, mark] + 0.7 * 255
    frames[:, :14] = frames[:, -14:] = truth[:, :14] = truth[:, -14:] = truth[:, 100:, :105] = 0
    depth, _ = estimate(tour, frames=frames)
    assert not depth[:, :14].any() and not depth[:, -14:].any()
    assert np.mean(depth[:, mark] > 0) < 0.05
    assert_meets_targets(depth, truth)


@pytest.mark.parametrize(("across", "down"), [(7, 0), (-4, 4)])
def test_a_walker_gets_no_depth(across, down):
    tour, rng = filmed(11), np.random.default_rng(0)
    coat = cv2.resize(rng.integers(0, 110, (8, 3, 3), np.uint8), (30, 80))
    frames, walker = tour.frames.copy(), np.zeros(tour.depth.shape, bool)
    for index in range(len(frames)):
        top, left = 32 + down * (index - 7), 90 + across * (index - 7)
        frames[index, top : top + 80, left : left + 30] = coat
        walker[index, top : top + 80, left : left + 30] = True
    depth, _ = estimate(tour, frames=frames)
    assert np.mean(depth[walker] > 0) < 0.2
    assert_meets_targets(depth, tour.depth * ~walker)


@pytest.mark.parametrize(
    ("horizon", "zenith", "cloudiness"),
    [
        ((175, 200, 235), (60, 110, 205), 0),
        ((235, 235, 237), (205, 210, 218), 0),
        ((255, 255, 255), (255, 255, 255), 0),
        ((150, 180, 225), (60, 110, 205), 1),
    ],
    ids=["clear", "overcast", "burnt out", "clouds"],
)
def test_the_sky_gets_no_depth(horizon, zenith, cloudiness):
    tour = filmed(5)
    world = np.array(list(map(depth_to_world, tour.depth, tour.intrinsics, tour.camera_from_world)))
    rays = world - centres(tour.camera_from_world)[:, None, None]
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    sky = world[..., 2] > 1.6  # Cutting off the top of the room leaves a courtyard.
    colour = horizon + rays[..., 2:] * np.subtract(zenith, horizon)
    clouds = np.sin(rays @ np.random.default_rng(0).normal(0, 25, (3, 6))).mean(axis=-1).clip(0)
    colour += cloudiness * clouds[..., None] * (250 - colour)
    depth, _ = estimate(tour, frames=np.where(sky[..., None], colour, tour.frames).astype(np.uint8))
    assert sky.mean() > 0.1
    assert np.mean(depth[sky] > 0) < 0.05
    assert_meets_targets(depth, tour.depth * ~sky)


def test_a_network_s_depth_is_carried_from_its_keyframes_into_the_other_frames():
    tour, keys = filmed(11), [0, 6, 13]
    given = tour.depth[keys, 1::3, 1::3]
    cameras = tour.camera_from_world, tour.intrinsics
    depth, confidence = interpolate_depth(tour.frames, *cameras, keys, given, 1 + given, range(14))
    np.testing.assert_array_equal(depth[keys], given)
    np.testing.assert_array_equal(depth > 0, confidence > 0)
    errors = depth_errors(depth, tour.depth[:, 1::3, 1::3])
    assert errors["coverage"] > 0.99 and errors["median_relative_error"] < 0.01


def test_real_footage_matches_its_depth_sensor(shared_data):
    folder = shared_data / "clips/7scenes_redkitchen"
    reference, chosen = read_pose_file(folder / f"{folder.name}.txt"), slice(100, 161, 2)
    frames = read_video(folder / f"{folder.name}.mp4")[chosen]
    geometry = load_geometry("sfm")(frames, reference.intrinsics[chosen])
    sensor = [sensor_depth(folder, time) for time in reference.timestamps_us[chosen][::5]]
    errors = depth_errors(geometry.depth[::5], np.array(sensor), align_scale=True)
    assert errors["coverage"] >= 0.9
    assert errors["median_relative_error"] <= 0.04
    assert errors["within_1_25"] >= 0.9


def test_plain_walls_that_sweep_past_keep_their_depth(shared_data):
    video = shared_data / "wild/clips/tartanair_indoor/tartanair_indoor.mp4"
    truth, chosen = read_truth(video), slice(8, 28)
    cameras = truth.camera_from_world[chosen], truth.intrinsics[chosen]
    frames, true = read_video(video)[chosen, ::2, ::2], truth.depth[chosen]
    depth, _ = dense_depth(frames, *cameras, true_anchors(true), range(len(frames)))
    errors = depth_errors(depth, true)
    assert errors["coverage"] >= 0.8
    assert errors["within_1_25"] >= 0.9


@pytest.mark.parametrize(("count", "height", "width"), [(1, 36, 64), (2, 37, 63), (3, 64, 9)])
def test_tiny_clips_give_finite_maps_of_their_own_size(count, height, width):
    depth, confidence = estimate(render_tour(1, count, height, width, fps=3))
    assert depth.shape == confidence.shape == (count, height, width)
    assert np.isfinite(depth).all() and depth.min() >= 0
    np.testing.assert_array_equal(depth > 0, confidence > 0)
