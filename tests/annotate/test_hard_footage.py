"""The cameras of rendered rooms, filmed badly."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from annotate import load_geometry
from annotate.geometry.interface import GeometryError
from clipset.cameras import centres, pinhole
from clipset.room import render_tour
from eval.depth_errors import depth_errors
from eval.pose_errors import pair_accuracy
from tests.annotate.footage import (
    depth_ratios,
    film,
    solve,
    through_barrel_lens,
    trajectory,
    with_borders,
    with_passer_by,
    with_watermark,
    worst_rotation,
)

HEIGHT, WIDTH = 180, 320


@cache
def tour_along(path, seed=1):
    return render_tour(seed, 24, HEIGHT, WIDTH, path=path, fps=12)


def assert_follows(solution, tour, degrees=1.0):
    assert worst_rotation(solution.camera_from_world, tour.camera_from_world) < degrees
    assert pair_accuracy(solution.camera_from_world, tour.camera_from_world)["rta_5"] > 90


def assert_only_turns(solution, tour):
    assert worst_rotation(solution.camera_from_world, tour.camera_from_world) < 0.5
    assert not centres(solution.camera_from_world).any()
    assert "no_parallax" in solution.flags
    assert solution.scale_source == "none"
    assert not len(solution.for_chunk(0).anchors.depth)


def zoomed(tour):
    focal = tour.intrinsics[:, 0, 0] * np.linspace(1, 1.5, len(tour.frames))
    return film(1, tour.camera_from_world, pinhole(focal, focal * WIDTH / HEIGHT), HEIGHT, WIDTH)


def test_a_plain_camera_is_found_and_left_plain():
    tour = tour_along("tour")
    solution = solve(tour.frames)
    assert_follows(solution, tour, degrees=0.4)
    np.testing.assert_allclose(solution.intrinsics, tour.intrinsics, rtol=0.01)
    assert (solution.flags, solution.scale_source) == ((), "none")


def test_results_repeat_exactly():
    one, other = (solve(tour_along("tour").frames[:12]) for _ in range(2))
    assert (one.camera_from_world == other.camera_from_world).all()


@pytest.mark.parametrize("path", ["tour", "straight"])
def test_scale_is_right_on_both_sides_of_a_chunk_border(path):
    tour = render_tour(2, 64, HEIGHT, WIDTH, path=path)
    solution = solve(tour.frames, trajectory(tour), chunk_frames=40)
    frames, ratios = depth_ratios(solution, tour.depth)
    before, after = np.median(ratios[frames < 32]), np.median(ratios[frames >= 32])
    assert before == pytest.approx(after, rel=0.01)
    assert before == pytest.approx(1, rel=0.02)
    assert_follows(solution, tour)


@pytest.mark.parametrize("path", ["pan", "still"])
@pytest.mark.parametrize("spoil", [np.copy, with_passer_by])
def test_a_camera_on_one_spot_gets_no_translation(path, spoil):
    tour = tour_along(path)
    assert_only_turns(solve(spoil(tour.frames), chunk_frames=16), tour)


def test_a_standstill_within_a_walk():
    walk, order = tour_along("tour"), np.r_[0:12, [12] * 40, 12:24]
    columns = {name: getattr(walk, name)[order] for name in ("frames", "depth", "intrinsics")}
    tour = replace(walk, **columns, camera_from_world=walk.camera_from_world[order])
    tour = replace(tour, timestamps_us=np.arange(len(order)) * 83_333)
    solution = solve(tour.frames, trajectory(tour), chunk_frames=28)
    assert solution.flags == ("partial_parallax",)
    assert worst_rotation(solution.camera_from_world, tour.camera_from_world) < 0.5
    frames, ratios = depth_ratios(solution, tour.depth)
    for side in (frames < 20, frames > 44):
        assert np.median(ratios[side]) == pytest.approx(1, rel=0.03)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_passer_by_does_not_drag_the_cameras(seed):
    tour = tour_along("tour", seed)
    assert_follows(solve(with_passer_by(tour.frames)), tour)


def test_watermarks_and_borders_do_not_drag_the_cameras():
    tour = tour_along("tour")
    assert_follows(solve(with_borders(with_watermark(tour.frames), rows=30, columns=0)), tour)


def test_distortion_is_found_and_removed():
    tour = tour_along("tour")
    bent = through_barrel_lens(tour.frames, 0.2)
    solution = solve(bent)
    assert solution.flags == ("undistorted",)
    assert_follows(solution, tour)
    pinhole_view = film(
        1, tour.camera_from_world[:1], solution.intrinsics[:1], HEIGHT, WIDTH
    ).frames
    misfit, uncorrected = (
        np.abs(frames.astype(float) - pinhole_view).mean()
        for frames in (solution.for_chunk(0).undistort(bent[:1]), bent[:1])
    )
    assert misfit < uncorrected / 2


@pytest.mark.parametrize("path", ["tour", "pan"])
def test_the_focal_length_follows_a_zoom(path):
    tour = zoomed(tour_along(path))
    solution = solve(tour.frames)
    np.testing.assert_allclose(solution.intrinsics, tour.intrinsics, rtol=0.03)
    (assert_follows if path == "tour" else assert_only_turns)(solution, tour)


def test_a_zoom_on_a_tripod_is_no_step_forward():
    tour = zoomed(tour_along("still"))
    assert_only_turns(solve(tour.frames), tour)


def test_the_back_end_gives_dense_depth():
    tour = tour_along("tour")
    geometry = load_geometry("sfm")(tour.frames[:8], tour.intrinsics[:8])
    errors = depth_errors(geometry.depth, tour.depth[:8], align_scale=True)
    assert errors["coverage"] > 0.8
    assert errors["median_relative_error"] < 0.04


@pytest.mark.parametrize("frames", [[0], [0, 0]])
def test_one_picture_is_a_still_camera(frames):
    geometry = load_geometry("sfm")(tour_along("tour").frames[frames])
    np.testing.assert_allclose(geometry.camera_from_world, [np.eye(4)] * len(frames), atol=1e-6)
    assert not geometry.has_parallax
    assert not geometry.depth.any()


def test_one_frame_with_a_pose_file():
    tour = render_tour(0, 1, 36, 64)
    assert solve(tour.frames, trajectory(tour)).flags == ("no_parallax",)


def test_two_frames_give_a_relative_pose():
    tour = tour_along("tour")
    geometry = load_geometry("sfm")(tour.frames[[0, 5]], tour.intrinsics[:2])
    assert pair_accuracy(geometry.camera_from_world, tour.camera_from_world[[0, 5]])["rta_5"] == 100


@pytest.mark.parametrize(
    "frames",
    [
        np.full((3, 90, 160, 3), 128, np.uint8),
        np.zeros((3, 1, 1, 3), np.uint8),
        np.random.default_rng(0).integers(0, 255, (4, 90, 160, 3), np.uint8),
    ],
    ids=["blank", "one pixel", "noise"],
)
def test_footage_without_a_scene_is_refused(frames):
    with pytest.raises(GeometryError):
        load_geometry("sfm")(frames)


def test_a_cut_is_refused():
    frames = np.r_[tour_along("tour").frames[:6], tour_along("tour", 2).frames[:6]]
    with pytest.raises(GeometryError, match="cut"):
        solve(frames)
