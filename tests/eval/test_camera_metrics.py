"""Real footage through real Ray."""

import os
import shutil

import cv2
import numpy as np
import pytest

from clipset.errors import InputError
from clipset.formats.pose_file import Trajectory, read_pose_file, write_pose_file
from clipset.images import resize_and_crop
from clipset.video import read_video, write_video
from eval import camera_metrics
from eval.camera import glomap
from eval.camera.path_errors import motionless
from eval.camera.references import PosedVideo
from eval.camera.scores import score_video
from eval.camera.trial import Estimate, Trial
from eval.camera_metrics import evaluate_cameras
from eval.compare import compare_runs
from tests.eval.commands import run
from tests.eval.frames import write_frames
from tests.eval.paths import random_path

SOUND, OTHER, MISJUDGED = "3f79dc32d575bcdc", "0f47577ab3441480", "0c11dbe781b1c11c"


def load_clip(shared_data, name, side=256, step=1, count=16):
    """A square centre crop, and the poses of the uncropped video."""
    stem = shared_data / "clips" / name / name
    frames, poses = read_video(f"{stem}.mp4"), read_pose_file(f"{stem}.txt")
    kept = slice(0, count * step, step)
    columns = (poses.timestamps_us, poses.intrinsics, poses.camera_from_world)
    frames, _ = resize_and_crop(frames[kept], poses.intrinsics[0], side, side)
    return frames, Trajectory(name, *(column[kept] for column in columns))


def add_video(folder, name, frames, poses):
    folder.mkdir(exist_ok=True)
    write_video(folder / f"{name}.mp4", frames, poses.timestamps_us, {"crf": "10"})
    write_pose_file(folder / f"{name}.txt", poses)


@pytest.fixture(scope="module")
def mixed(shared_data, tmp_path_factory, ray_cluster):
    """One video for each fate, and the options and the report of a run on them."""
    folder = tmp_path_factory.mktemp("mixed")
    videos = folder / "videos"
    frames, poses = load_clip(shared_data, SOUND, side=192, step=2)
    other, _ = load_clip(shared_data, OTHER, side=192, step=2)
    add_video(videos, "sound", frames, poses)
    add_video(videos, "cut", [*frames[:5], *other[5:]], poses)
    add_video(videos, "frozen [$x^$]", frames[[0] * 8], poses)
    add_video(
        videos,
        "blank",
        np.ones_like(frames) * np.uint8(range(0, 80, 10))[:, None, None, None],
        poses,
    )
    add_video(videos, "truncated", frames, poses)
    os.truncate(videos / "truncated.mp4", 5000)
    write_frames(videos / "stray", frames[:2])
    options = videos, "--reference", videos, "--trials", 2, "--cache", folder / "cache"
    return folder, options, run(camera_metrics, *options, "--plot", folder / "plots", folder=folder)


def test_real_footage_scores_near_zero_at_the_cropped_focal_length(mixed, shared_data):
    row = mixed[2]["per_video"]["sound"]
    assert row["rot_err"] < 0.1 < row["no_motion"]["rot_err"]
    assert row["trans_err"] < 0.3 and row["notes"] == []
    fy = read_pose_file(shared_data / "poses" / f"{SOUND}.txt").intrinsics[0, 1, 1]
    assert row["focal_px"] == pytest.approx(192 * fy)
    first, second = (trial["rot_err"] for trial in row["trials"])
    assert first != second and row["rot_err"] == pytest.approx((first + second) / 2)


def test_every_video_is_accounted_for(mixed):
    folder, _, report = mixed
    rows = report["per_video"]
    counts = [report[key] for key in ("videos", "failed", "partly_registered", "frozen")]
    assert counts == [5, 3, 1, 1] and report["unpaired"] == ["stray"]
    assert report["frame_counts"] == [8]
    assert rows["cut"]["notes"] == ["registered 5 of 8 frames"] and rows["cut"]["rot_err"] is None
    assert rows["blank"]["notes"] == ["no reconstruction"]
    assert "truncated" in rows["truncated"]["notes"][0]
    still = rows["sound"]["no_motion"]["cam_mc"]
    assert rows["frozen [$x^$]"]["cam_mc"] == still
    assert report["cam_mc"] == pytest.approx((rows["sound"]["cam_mc"] + still) / 2)
    charged = report["failures_as_no_motion"]["cam_mc"]
    assert charged == pytest.approx((rows["sound"]["cam_mc"] + 3 * still) / 4)
    assert report["cam_mc_all"] == pytest.approx((rows["sound"]["cam_mc"] + 4 * still) / 5)
    assert cv2.imread(str(folder / "plots" / "frozen [$x^$].png")).std() > 0


def test_a_run_resumes_and_does_again_only_what_changed(mixed, tmp_path, capsys):
    folder, options, report = mixed
    again = run(camera_metrics, *options, folder=tmp_path)
    assert (report["from_cache"], again["from_cache"]) == (0, 4)
    assert again["per_video"] == report["per_video"]
    assert "frozen [$x^$]" in capsys.readouterr().out

    changed = shutil.copytree(folder / "videos", tmp_path / "changed")
    shutil.copy(changed / "blank.mp4", changed / "sound.mp4")
    report = evaluate_cameras(changed, changed, trials=2, cache=folder / "cache")
    assert report["per_video"]["sound"]["failed"]


def test_a_seed_gives_the_same_result_on_any_number_of_threads(mixed):
    folder, _, report = mixed
    video = folder / "videos" / "sound.mp4"
    alone = evaluate_cameras(video, video.with_suffix(".txt"), trials=1, seed=1, cache=None)
    assert alone["rot_err"] == report["per_video"]["sound"]["trials"][1]["rot_err"]


def test_the_command_fails_when_every_video_does(mixed, tmp_path):
    folder, options, _ = mixed
    with pytest.raises(SystemExit, match=r"no video could be reconstructed \(blank: no recon"):
        run(camera_metrics, folder / "videos" / "blank.mp4", *options[1:], folder=tmp_path)


def test_a_trial_that_crashes_is_counted_and_not_cached(mixed, tmp_path, monkeypatch):
    def solve(matched, seed):
        os._exit(1)

    monkeypatch.setattr(glomap, "solve", solve)
    video = mixed[0] / "videos" / "blank.mp4"
    report = evaluate_cameras(video, video.with_suffix(".txt"), trials=1, cache=tmp_path)
    assert report["failed"] == 1 and "crashed" in report["per_video"]["blank"]["notes"][0]
    assert not any(tmp_path.iterdir())


def test_the_protocols_misjudgement_is_flagged(shared_data, tmp_path, ray_cluster):
    add_video(tmp_path, "misjudged", *load_clip(shared_data, MISJUDGED))
    report = evaluate_cameras(tmp_path, tmp_path, trials=2, cache=None)
    assert (report["poor"], report["failed"]) == (1, 0)


def test_no_homography_turns_a_path(shared_data, tmp_path, ray_cluster):
    add_video(tmp_path, "flat", *load_clip(shared_data, "018f7907401f2fef", step=8, count=8))
    # Where homographies give the poses, both of these seeds score 0.8.
    report = evaluate_cameras(tmp_path, tmp_path, trials=2, seed=2, cache=None)
    assert report["rot_err"] < 0.2 and not report["poor"]


def test_the_second_opinion_is_right_about_every_realestate_clip(
    shared_data, tmp_path, ray_cluster
):
    for path in (shared_data / "poses").glob("*.txt"):
        step = 2 if len(read_pose_file(path)) == 16 else 16
        add_video(tmp_path, path.stem, *load_clip(shared_data, path.stem, step=step, count=8))
    report = evaluate_cameras(tmp_path, tmp_path, estimator="sfm", cache=None)
    assert (report["videos"], report["failed"]) == (8, 0)
    assert max(row["rot_err"] for row in report["per_video"].values()) < 0.1
    assert max(row["trans_err"] for row in report["per_video"].values()) < 0.25


def test_straying_from_the_reference_is_no_sign_of_a_poor_reconstruction():
    case = PosedVideo(None, "", list(range(12)), motionless(12), np.eye(3))
    trials = [Trial(random_path(1), 12), Trial(random_path(1), 12), Trial(None, 7, "7 of 12")]
    row = score_video(case, Estimate(trials))
    assert row["notes"] == ["7 of 12", "the reference stays in one place"]
    assert (row["poor"], row["partly_registered"], row["solved_trials"]) == (False, True, 2)
    assert score_video(case, Estimate([*trials, Trial(random_path(2), 12)]))["poor"]


def test_runs_are_compared_on_the_videos_that_both_solved():
    def report(**errors):
        rows = {
            name: {"rot_err": error, "failed": error is None, "frames": 16}
            for name, error in errors.items()
        }
        return {"per_video": rows, "settings": {}}

    compared = compare_runs(report(a=1, b=5, c=9, d=None), report(a=2, b=6.2, c=None, d=0))
    assert (compared["videos"], compared["only_first"], compared["only_second"]) == (
        2,
        ["c"],
        ["d"],
    )
    assert compared["rot_err"]["interval"] == pytest.approx([1.1 - 1.2706, 1.1 + 1.2706], abs=1e-4)
    with pytest.raises(InputError, match="no video in common"):
        compare_runs(report(a=1), report(b=1))
