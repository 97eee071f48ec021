"""The cameras of real clips, and their refinement and checks."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from annotate.geometry.interface import Geometry, GeometryError
from annotate.geometry.sfm import estimate_cameras
from annotate.geometry.solve import ReferenceMismatchError, solve_clip
from clipset.cameras import centres, rigid, scale_world
from clipset.formats.pose_file import Trajectory
from clipset.room import render_tour
from clipset.video import frame_times_us, frames_at
from eval.pose_errors import pair_accuracy
from tests.annotate.footage import (
    chunked_tracks,
    depth_ratios,
    read_clip,
    solve,
    trajectory,
    with_passer_by,
    with_watermark,
    worst_rotation,
)

GLIDE = "018f7907401f2fef"


@cache
def tracked(shared_data, name, count=None):
    frames, reference = read_clip(shared_data, name, slice(count))
    return *chunked_tracks(frames), reference


def solved(chunks, tracks, reference):
    geometries = [
        estimate_cameras(own, reference and reference.intrinsics[chunk])
        for chunk, own in zip(chunks, tracks, strict=True)
    ]
    return solve_clip(chunks, geometries, tracks, reference)


def as_a_network_would(reference, chunks, degrees=1.0):
    """Cameras that wander and jitter, with focal lengths that are off, in worlds of their own."""
    rng, count = np.random.default_rng(0), len(reference.camera_from_world)
    spread = centres(reference.camera_from_world).std(axis=0).max()
    noise = rng.normal(0, 0.3, (count, 6)) + np.linspace(0, rng.normal(0, 1, 6), count)
    turns = Rotation.from_rotvec(noise[:, :3] * degrees, degrees=True).as_matrix()
    cameras = rigid(turns, noise[:, 3:] * 0.05 * spread) @ reference.camera_from_world
    intrinsics = reference.intrinsics.copy()
    intrinsics[:, [0, 1], [0, 1]] *= rng.normal(1.08, 0.01, (count, 2))
    geometries = []
    for chunk, scale in zip(chunks, rng.uniform(0.3, 3, len(chunks)), strict=True):
        depth = np.float32(scale * rng.normal(3, 0.1, (len(chunk), 18, 32)))
        own = scale_world(cameras[chunk], scale)
        geometries.append(Geometry(own, intrinsics[chunk], depth, np.ones_like(depth)))
    return geometries


@pytest.mark.parametrize("name", [GLIDE, "3c35b868a8ec3433", "0c11dbe781b1c11c"])
@pytest.mark.parametrize("has_pose_file", [True, False])
def test_real_estate_clips(shared_data, name, has_pose_file):
    chunks, tracks, reference = tracked(shared_data, name)
    solution = solved(chunks, tracks, reference if has_pose_file else None)
    scores = pair_accuracy(solution.camera_from_world, reference.camera_from_world)
    assert scores["rra_5"] == 100
    assert scores["rta_5"] > 95
    assert solution.scores["reprojection_error"] < 0.5


def test_a_rolling_shutter_is_modelled(shared_data):
    chunks, tracks, reference = tracked(shared_data, "tum_fr2_desk")
    solution = solved(chunks, tracks, reference)
    assert "rolling_shutter" in solution.flags
    assert pair_accuracy(solution.camera_from_world, reference.camera_from_world)["rta_5"] > 97


def test_a_slight_distortion_does_not_bend_a_long_path(shared_data):
    frames, reference = read_clip(shared_data, "7scenes_redkitchen", slice(0, 240, 2))
    solution = solve(frames)
    assert "undistorted" in solution.flags
    assert pair_accuracy(solution.camera_from_world, reference.camera_from_world)["rra_5"] > 99


@pytest.mark.parametrize("wanted", [np.r_[0:8:2, 8:31:2, 31:45], np.r_[20:50]])
def test_a_jump_to_another_viewpoint_is_bridged(shared_data, wanted):
    # Frames 30 and 31 share next to nothing. The last frame is the one most like those before.
    frames, reference = read_clip(shared_data, "nerf_fox", wanted)
    solution = solve(frames, reference)
    assert pair_accuracy(solution.camera_from_world, reference.camera_from_world)["rta_5"] > 99


@pytest.mark.parametrize(
    ("name", "wanted", "spoil"),
    [(GLIDE, slice(0, 100, 4), with_passer_by), ("0bf152ef84195293", slice(None), with_watermark)],
)
def test_what_has_more_corners_than_a_plain_room_does_not_drag(shared_data, name, wanted, spoil):
    frames, reference = read_clip(shared_data, name, wanted)
    scores = pair_accuracy(solve(spoil(frames)).camera_from_world, reference.camera_from_world)
    assert scores["rra_5"] == 100
    assert scores["rta_5"] > 85


def test_a_seed_that_takes_a_turn_for_a_shift_is_overruled(shared_data):
    frames, reference = read_clip(shared_data, "0bf152ef84195293", slice(0, 16, 2))
    margin = frames.shape[1] * 3 // 8
    solution = solve(frames[:, margin:-margin])
    assert pair_accuracy(solution.camera_from_world, reference.camera_from_world)["rra_5"] == 100


def test_a_fast_blurred_pan_has_right_rotations(shared_data):
    chunks, tracks, reference = tracked(shared_data, "tum_fr1_rpy", 45)
    solution = solved(chunks, tracks, reference)
    assert pair_accuracy(solution.camera_from_world, reference.camera_from_world)["rra_5"] > 95


@pytest.mark.parametrize("name", [GLIDE, "3c35b868a8ec3433"])
def test_refinement_mends_a_networks_cameras(shared_data, name):
    chunks, tracks, reference = tracked(shared_data, name)
    geometries = as_a_network_would(reference, chunks)
    rough = solve_clip(chunks, geometries, tracks, None, refine=False, check=False)
    refined = solve_clip(chunks, geometries, tracks, None)
    before, after = (
        pair_accuracy(solution.camera_from_world, reference.camera_from_world)["rta_5"]
        for solution in (rough, refined)
    )
    assert before < 90
    assert after > 95
    assert refined.scores["refinement_gain"] > 0.5
    assert np.ptp(refined.intrinsics, axis=0).max() < 1e-9
    np.testing.assert_allclose(refined.intrinsics, reference.intrinsics, rtol=0.04)
    assert rough.for_chunk(0).anchors is None
    assert len(refined.for_chunk(0).anchors.depth) > 50 * len(chunks[0])


def test_the_self_check_refuses_cameras_that_miss_the_tracks(shared_data):
    chunks, tracks, reference = tracked(shared_data, "3c35b868a8ec3433")
    geometries = as_a_network_would(reference, chunks, degrees=3)
    with pytest.raises(GeometryError, match="miss"):
        solve_clip(chunks, geometries, tracks, None, refine=False)


def test_refinement_is_dropped_where_held_out_tracks_do_not_gain():
    tour = render_tour(1, 8, 180, 320, fps=8)
    chunks, tracks = chunked_tracks(tour.frames)
    exact = Geometry(tour.camera_from_world, tour.intrinsics, tour.depth, np.sign(tour.depth))
    # Five tracks in six now tell of a roll that never was; every sixth is held out.
    own = tracks[0]
    roll = np.where((own.track + 1) % 6, own.frame * 0.003, 0)[:, None]
    misled = replace(
        own, pixels=np.float32(own.pixels + (own.pixels - (160, 90))[:, ::-1] * [1, -1] * roll)
    )
    solution = solve_clip(chunks, [exact], [misled], None, check=False)
    assert solution.scores["refinement_gain"] == 0
    assert worst_rotation(solution.camera_from_world, tour.camera_from_world) < 1e-6


def test_a_networks_translation_is_dropped_where_the_camera_only_turns():
    tour = render_tour(1, 12, 180, 320, path="pan", fps=12)
    chunks, tracks = chunked_tracks(tour.frames)
    invented = rigid(np.eye(3), np.linspace(0, (0.2, 0, 0.1), 12)) @ tour.camera_from_world
    geometry = Geometry(invented, tour.intrinsics, tour.depth, np.sign(tour.depth))
    solution = solve_clip(chunks, [geometry], tracks, None)
    assert not centres(solution.camera_from_world).any()
    assert (solution.flags, solution.for_chunk(0).depth_scale) == (("no_parallax",), 1)


def test_reference_cameras_are_kept_and_given_matching_depth():
    tour = render_tour(1, 20, 180, 320, fps=12)
    chunks, tracks = chunked_tracks(tour.frames, chunk_frames=16)
    solution = solve_clip(chunks, None, tracks, trajectory(tour), keep_reference=True)
    assert (solution.camera_from_world == tour.camera_from_world).all()
    assert (solution.intrinsics == tour.intrinsics).all()
    assert np.median(np.abs(depth_ratios(solution, tour.depth)[1] - 1)) < 0.02


@pytest.mark.parametrize(
    ("name", "count", "shift"),
    [(GLIDE, 100, 30), ("tum_fr2_desk", 54, 30), ("0f68374b76390082", 12, 4)],
)
def test_a_video_that_is_a_second_off_its_pose_file_is_refused(shared_data, name, count, shift):
    frames, whole = read_clip(shared_data, name)
    chunks, tracks = chunked_tracks(frames[:count])

    def check(start):
        columns = whole.timestamps_us, whole.intrinsics, whole.camera_from_world
        reference = Trajectory(name, *(column[start : start + count] for column in columns))
        return solve_clip(chunks, None, tracks, reference, keep_reference=True)

    assert check(0).scores["reference_epipolar_error"] < 2
    with pytest.raises(ReferenceMismatchError, match="does not match its pose file"):
        check(shift)


@pytest.mark.parametrize("start", [514, 667])
def test_things_carried_past_a_fixed_camera_are_no_parallax(shared_data, start):
    video = shared_data / "videos/static_camera_bottles.mp4"
    solution = solve(np.stack(list(frames_at(video, frame_times_us(video)[start : start + 81]))))
    assert solution.flags == ("no_parallax", "uncertain_focal")
    np.testing.assert_allclose(solution.camera_from_world - np.eye(4), 0, atol=0.005)


def test_a_logo_does_not_fix_a_camera_that_waits_before_it_moves():
    tour = render_tour(3, 8, 180, 320, fps=8)
    order = [0] * 24 + list(range(8))
    frames = tour.frames[order]
    logo = np.random.default_rng(0).integers(0, 2, (6, 20, 1)).repeat(6, 0).repeat(6, 1)
    frames[:, 20:56, 20:140] = 255 * logo
    found = solve(frames).camera_from_world
    assert pair_accuracy(found, tour.camera_from_world[order])["rra_5"] == 100
