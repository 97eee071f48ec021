"""The forms in which the app's versions and modes write a capture."""

import numpy as np
import pytest

from clipset.formats.reading import survey
from clipset.room import render_tour
from clipset.video import read_video
from tests.clipset import scene_layouts as layouts
from tests.clipset import videos


@pytest.fixture(scope="module")
def tour():
    return render_tour(3, 5, 48, 64, fps=15)


@pytest.fixture
def capture(tour, tmp_path):
    layouts.stray_scanner(tour, tmp_path)
    return tmp_path


def only(folder):
    found = survey(folder)
    assert len(found.sources) == 1 and not found.passed_over
    return found.sources[0]


def add_intrinsics(capture, is_tracked):
    """The focal length tells the frame's number. The lens's centre is left empty."""
    header, *rows = (capture / "odometry.csv").read_text().splitlines()
    lines = [f"{header}, fx, fy, cx, cy, distortion_center_x, distortion_center_y"]
    for time, frame, *pose in (row.split(", ") for row in rows):
        lens = [f"{50 + int(frame)}.0"] * 2 + ["31.5", "23.5", "", ""]
        lines.append(", ".join([time, frame, *(pose if is_tracked else ["nan"] * 7), *lens]))
    layouts.put(capture / "odometry.csv", "\n".join(lines))
    layouts.put(capture / "distortion/000000.bin", "")


def test_a_video_that_was_encoded_again_has_lost_frame_0(tour, capture):
    videos.write(capture / "rgb.mp4", read_video(capture / "rgb.mp4"))
    source = only(capture)
    expected = layouts.posed(tour.camera_from_world)
    assert source.reference().camera_from_world == pytest.approx(expected, abs=1e-6)
    assert source.sensor_depth().depth(0) == pytest.approx(tour.depth[0], abs=6e-4)


def test_early_versions_show_frame_0(tour, capture):
    videos.write(capture / "rgb.mp4", tour.frames[[-1, *range(5)]])
    assert only(capture).reference().frame_numbers.tolist() == [0, 1, 2, 4, 5]
    assert only(capture).sensor_depth().depth(1) == pytest.approx(tour.depth[0], abs=6e-4)


def test_each_frame_gets_its_own_intrinsics(capture):
    add_intrinsics(capture, is_tracked=True)
    assert only(capture).reference().frame_numbers.tolist() == [0, 1, 3, 4]
    assert [camera.fx for camera in only(capture).calibration().cameras] == [51, 52, 54, 55]


def test_a_capture_without_tracking_keeps_its_intrinsics_and_depth(tour, capture):
    add_intrinsics(capture, is_tracked=False)
    source = only(capture)
    assert not source.has_poses
    focals = [camera.fx for camera in source.calibration().cameras]
    assert np.delete(focals, layouts.UNPOSED).tolist() == [51, 52, 54, 55]
    assert source.sensor_depth().depth(4) == pytest.approx(tour.depth[4], abs=6e-4)
