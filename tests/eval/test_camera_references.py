"""Which reference cameras a video is compared with."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clipset.cameras import pinhole
from clipset.errors import InputError
from clipset.formats.pose_file import Trajectory, write_pose_file
from clipset.images import resize_and_crop
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.video import write_video
from eval import camera_metrics
from eval.camera.framing import centre_crop
from eval.camera.references import pair_with_references
from eval.camera_metrics import evaluate_cameras
from tests.eval.commands import run
from tests.eval.frames import write_frames
from tests.eval.paths import random_path

CAMERAS = random_path(0, 10)


def write_poses(folder, frames):
    folder.mkdir(exist_ok=True)
    frames = np.array(frames)
    intrinsics = pinhole(1 + frames / 10, 1.0)
    write_pose_file(folder / "clip.txt", Trajectory("", 1000 * frames, intrinsics, CAMERAS[frames]))
    return folder


@pytest.fixture
def generated(tmp_path):
    write_frames(tmp_path / "generated" / "clip", np.zeros((3, 8, 8, 3), np.uint8))
    return tmp_path / "generated"


def pair(videos, reference, stride=None, frames=None):
    return pair_with_references(videos, reference, None, stride, frames).videos["clip"]


def test_a_longer_reference_needs_a_stride_that_fits(generated, tmp_path):
    poses = write_poses(tmp_path / "poses", range(10))
    with pytest.raises(InputError, match=r"3 frames and there are 10 .* --stride or --frames"):
        pair(generated, poses)
    with pytest.raises(InputError, match="too few for --stride 5"):
        pair(generated, poses, stride=5)
    assert pair(generated, poses, stride=4).camera_from_world == pytest.approx(
        CAMERAS[[0, 4, 8]], abs=1e-7
    )


def test_the_frame_list_of_generate_names_the_frames(generated, tmp_path):
    poses = write_poses(tmp_path / "poses", range(10))
    lists = write_poses(tmp_path / "cameras", [2, 3, 9])
    for case in (
        pair(generated, poses),
        pair(generated, poses, frames=lists),
        pair(generated, lists),
    ):
        assert case.camera_from_world == pytest.approx(CAMERAS[[2, 3, 9]], abs=1e-7)
        assert case.intrinsics[0, 0, 0] == pytest.approx(1.2)
    with pytest.raises(InputError, match="timestamp 9000 is not in"):
        pair(generated, write_poses(tmp_path / "shorter", range(9)))
    with pytest.raises(InputError, match="lists 2 frames, and its video has 3"):
        pair(generated, poses, frames=write_poses(tmp_path / "other", [2, 3]))


@pytest.mark.parametrize("kind", ["reference", "estimated"])
def test_shards_give_their_reference_cameras_where_they_have_any(generated, tmp_path, kind):
    tour = render_tour(0, 3, 32, 48)
    columns = {"camera_from_world": CAMERAS[:3]}
    if kind == "estimated":
        columns |= dict.fromkeys(["reference_camera_from_world", "reference_intrinsics"])
    write_rows(tmp_path / "output", [tour_row(tour, "clip", **columns)])
    case = pair(generated, tmp_path / "output")
    expected = tour.camera_from_world if kind == "reference" else CAMERAS[:3]
    assert np.array_equal(case.camera_from_world, expected)
    assert f"the {kind} cameras" in case.source


@given(st.integers(20, 90), st.integers(20, 90))
def test_a_centre_crop_is_the_one_that_training_makes(height, width):
    intrinsics = pinhole(300 / 640, 300 / 360, 0.48, 0.53)
    _, cropped = resize_and_crop(np.zeros((1, 360, 640), np.uint8), intrinsics, height, width)
    assert centre_crop(intrinsics, height, width) == pytest.approx(cropped, rel=0.01)


@pytest.mark.parametrize(
    "options",
    [
        {"trials": 0},
        {"estimator": "colmap"},
        {"stride": 0},
        {"seed": -1},
        {"stride": 2, "frames": "lists"},
    ],
)
def test_impossible_settings_are_refused(generated, options):
    with pytest.raises(InputError, match=f"--{next(iter(options))}"):
        evaluate_cameras(generated, generated, **options)


def test_a_run_in_which_nothing_pairs_is_refused(generated, shared_data):
    with pytest.raises(InputError, match=r"no video in .* has the name of a reference"):
        evaluate_cameras(generated, shared_data / "poses")


def test_a_stride_cannot_overrule_the_frame_list(generated, tmp_path):
    poses = write_poses(tmp_path / "poses", range(10))
    write_poses(tmp_path / "cameras", [0, 3, 6])
    assert pair(generated, poses, stride=3).frames == [0, 3, 6]
    with pytest.raises(InputError, match=r"lists other frames .* than --stride 4"):
        pair(generated, poses, stride=4)


def test_frame_lists_are_found_from_anywhere_among_the_generated_videos(tmp_path, monkeypatch):
    poses = write_poses(tmp_path / "poses", range(10))
    (tmp_path / "cameras").mkdir()
    write_poses(tmp_path / "cameras" / "test", [2, 3, 9])
    (tmp_path / "generated" / "test").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "generated")
    write_video("test/clip.mp4", np.zeros((3, 16, 16, 3), np.uint8), [0, 10**5, 2 * 10**5])
    for videos in (".", "test", "test/..", "test/clip.mp4"):
        (case,) = pair_with_references(Path(videos), poses, None, None, None).videos.values()
        assert case.frames == [2, 3, 9]


def test_a_video_of_one_frame_fails_and_a_missing_one_is_named(tmp_path, capsys):
    poses = write_poses(tmp_path / "poses", range(10))
    shutil.copy(poses / "clip.txt", poses / "lost.txt")
    write_video(tmp_path / "clip.mp4", np.zeros((1, 16, 16, 3), np.uint8), [0])
    with pytest.raises(SystemExit, match="has one frame"):
        options = "--reference", poses, "--stride", 1, "--cache", None
        run(camera_metrics, tmp_path, *options, folder=tmp_path)
    assert "References without a video: 1 (lost)" in capsys.readouterr().out


def test_a_stray_image_is_not_taken_for_a_frame(generated, tmp_path):
    shutil.copy(generated / "clip" / "frame_0.png", generated / "clip" / "cover.png")
    with pytest.raises(InputError, match=r"clip: cover\.png and frame_0\.png differ"):
        pair(generated, write_poses(tmp_path / "poses", range(10)), stride=2)
