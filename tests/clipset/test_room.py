import cv2
import numpy as np
import pytest

from clipset.cameras import centres, depth_to_world, invert, project, transform_points
from clipset.formats.pose_file import read_pose_file
from clipset.room import Room, render_tour
from clipset.video import read_video


def test_a_seed_fixes_the_room():
    first, again, other = (render_tour(seed, 1, 48, 64).frames for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert np.abs(first.astype(int) - other).mean() > 10


@pytest.mark.parametrize(("seed", "height", "width"), [(2, 120, 160), (3, 161, 91)])
def test_depth_and_cameras_carry_one_frame_onto_another(seed, height, width):
    tour = render_tour(seed, 2, height, width, fps=3)
    world = depth_to_world(tour.depth[0], tour.intrinsics[0], tour.camera_from_world[0])
    there = transform_points(tour.camera_from_world[1], world)
    pixels = (project(there, tour.intrinsics[1]) * (width, height) - 0.5).astype(np.float32)
    seen = ((pixels > 0) & (pixels < (width - 1, height - 1))).all(axis=-1)

    inverse_depth = cv2.remap(1 / tour.depth[1], pixels, None, cv2.INTER_LINEAR)
    assert np.median(np.abs(inverse_depth * there[..., 2] - 1)[seen]) < 1e-4

    def colour_error(shift):
        warped = cv2.remap(tour.frames[1], pixels + np.float32(shift), None, cv2.INTER_LINEAR)
        return np.abs(warped.astype(int) - tour.frames[0])[seen].mean()

    assert colour_error(0) < min(4, colour_error(0.3), colour_error(-0.3))


def test_depth_is_in_metres_and_the_room_has_no_cracks():
    tour, room = render_tour(4, 6, 60, 80, fps=0.5), Room(4)
    assert tour.depth.min() > 0.3
    for view in zip(tour.depth, tour.intrinsics, tour.camera_from_world, strict=True):
        points = depth_to_world(*view)
        assert room.clearance(points).max() < 1e-4
        assert (np.abs(points - room.size * (0, 0, 0.5)) < room.size / 2 + 1e-4).all()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("path", ["tour", "straight"])
def test_cameras_keep_clear_of_the_furniture(seed, path):
    tour = render_tour(seed, 24, 4, 4, path=path, fps=1)
    assert Room(seed).clearance(centres(tour.camera_from_world)).min() > 0.3


@pytest.mark.parametrize(
    ("path", "moves", "turns"),
    [
        ("tour", True, True),
        ("straight", True, False),
        ("pan", False, True),
        ("still", False, False),
    ],
)
def test_paths_move_and_turn_as_named(path, moves, turns):
    first, last = render_tour(0, 2, 8, 8, path=path, fps=1).camera_from_world
    step = last @ invert(first)
    assert (np.linalg.norm(step[:3, 3]) > 1e-9) == moves
    assert (np.abs(step[:3, :3] - np.eye(3)).max() > 1e-9) == turns


def test_an_unknown_path_is_refused():
    with pytest.raises(ValueError, match="orbit"):
        render_tour(0, 1, 8, 8, path="orbit")


def test_a_saved_tour_reads_back(tmp_path):
    tour = render_tour(0, 3, 48, 64)
    tour.save(tmp_path, "room")
    trajectory = read_pose_file(tmp_path / "room.txt")
    np.testing.assert_allclose(trajectory.camera_from_world, tour.camera_from_world, atol=1e-6)
    assert np.abs(read_video(tmp_path / "room.mp4").astype(int) - tour.frames).mean() < 8
    png = cv2.imread(str(tmp_path / f"depth/{tour.timestamps_us[2]}.png"), cv2.IMREAD_UNCHANGED)
    np.testing.assert_allclose(png / 1000, tour.depth[2], atol=0.00051)
