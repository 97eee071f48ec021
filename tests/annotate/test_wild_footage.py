"""Cameras where steps are wide, things look alike, or much of the picture moves."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from annotate.geometry.interface import GeometryError
from annotate.geometry.sfm import BACKEND
from annotate.geometry.solve import solve_clip
from benchmarks.variations.cases import Case
from clipset.cameras import centres, rigid
from clipset.room import render_tour
from clipset.video import frame_times_us, frames_at
from eval.pose_errors import ate_rmse
from tests.annotate.footage import chunked_tracks, film, read_clip, solve, worst_rotation


def frames_of(shared_data, name, wanted):
    video = shared_data / "wild/clips" / name / f"{name}.mp4"
    return np.stack(list(frames_at(video, frame_times_us(video)[wanted])))


def assert_near(solution, truth, degrees):
    assert worst_rotation(solution.camera_from_world, truth) < degrees
    extent = np.linalg.norm(np.ptp(centres(truth), axis=0))
    assert ate_rmse(solution.camera_from_world, truth, "sim3") < 0.01 * extent


def test_a_row_of_windows_does_not_mislead_wide_steps(shared_data):
    frames, reference = read_clip(shared_data / "wild", "strecha_castle", slice(19, 27))
    assert_near(solve(frames), reference.camera_from_world, degrees=1.5)


def test_a_chunk_in_pieces_is_joined_through_another():
    # The camera turns away along an arc, and then jumps back to what only the first chunk saw.
    degrees = np.r_[np.arange(0, 200, 10), 5, 15, 25]
    turns = Rotation.from_euler("y", degrees[:, None], degrees=True).as_matrix()
    first = render_tour(1, 1, 180, 320)
    cameras = rigid(turns, np.array([0, 0, -0.3])) @ first.camera_from_world
    tour = film(1, cameras, first.intrinsics.repeat(len(cameras), axis=0), 180, 320)
    chunks, tracks = chunked_tracks(tour.frames, chunk_frames=13)
    geometries = [BACKEND.from_tracks(own, None, 0) for own in tracks]
    assert not geometries[-1].has_parallax
    assert_near(solve_clip(chunks, geometries, tracks, None), cameras, degrees=1.5)


def test_cars_on_plain_asphalt_are_not_the_scene(shared_data):
    solution = solve(frames_of(shared_data, "fixed_cars", slice(50, 80)))
    assert "no_parallax" in solution.flags
    assert worst_rotation(solution.camera_from_world, np.tile(np.eye(4), (30, 1, 1))) < 0.5


def test_a_lorry_alongside_is_no_zoom(shared_data):
    solution = solve(frames_of(shared_data, "kitti_traffic", slice(0, 56)))
    path = centres(solution.camera_from_world)
    assert "varying_focal" not in solution.flags
    assert (np.diff(path[::5, 2]) > 0).all()
    assert np.abs(path[:, :2]).max() < 0.1 * path[-1, 2]


@pytest.mark.parametrize("blank", [[0], [7], [7, 8], [13]], ids=str)
def test_a_flash_gets_its_camera_from_its_neighbours(blank):
    tour = render_tour(1, 14, 144, 256, fps=20)
    tour.frames[blank] = 255
    solution = solve(tour.frames)
    assert solution.scores["interpolated_frames"] == len(blank)
    assert_near(solution, tour.camera_from_world, degrees=1.0)


def test_a_blank_frame_between_wide_steps_is_refused(shared_data):
    frames, _ = read_clip(shared_data / "wild", "strecha_castle", slice(7, 12))
    frames[2] = 255
    with pytest.raises(GeometryError, match="a frame has only 0 features"):
        solve(frames)


def test_a_person_whom_the_camera_follows_is_not_the_scene(shared_data):
    footage = Case("movers", 8).footage(shared_data)
    assert_near(solve(footage.frames), footage.camera_from_world, degrees=1.0)


def test_a_thing_that_nears_a_panning_camera_gives_it_no_path(shared_data):
    footage = Case("pasted", 11).footage(shared_data)
    solution = solve(footage.frames)
    assert "no_parallax" in solution.flags
    assert worst_rotation(solution.camera_from_world, footage.camera_from_world) < 0.5
