"""A failed, missing, collapsed or copied video never flatters a headline or a comparison."""

import shutil

import numpy as np
import pytest
from hypothesis import given, settings

from clipset.cameras import pinhole
from clipset.errors import InputError
from clipset.formats.pose_file import Trajectory, write_pose_file
from eval import camera_metrics, compare, video_metrics
from eval.camera import runner
from eval.camera.path_errors import LABELS, motionless, path_errors
from eval.camera.trial import Estimate, Trial
from eval.camera_metrics import evaluate_cameras
from eval.compare import compare_runs
from eval.report import write_json
from eval.video_metrics import evaluate_videos
from tests.eval.commands import run
from tests.eval.frames import write_frames
from tests.eval.networks import video_pair
from tests.eval.paths import cameras_at, in_another_world, random_path, seeds

FRAMES = 4
STEPS = np.arange(FRAMES)[:, None]
WALK = cameras_at(STEPS * [0, 0, 1.0])
TURNING_WALK = cameras_at(STEPS * [0, 0, 1.0], STEPS * [0, 0.1, 0])
BACKWARDS = cameras_at(STEPS * [0, 0, -1.0])
FAILED = Estimate([Trial(problem="no reconstruction")])
FROZEN = Estimate([Trial(motionless(FRAMES), FRAMES)], is_frozen=True)
NO_MOTION = path_errors(motionless(FRAMES), WALK)


@pytest.fixture(autouse=True)
def empty_hub(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))


def solved(path):
    return Estimate([Trial(path, FRAMES)])


def score_cameras(folder, estimates, reference=WALK, **options):
    """`estimates` holds what reconstruction finds in each video; None is a video that is absent."""
    folder.mkdir(parents=True, exist_ok=True)
    intrinsics = pinhole(np.ones(len(reference)), 1.0)
    for name, estimate in estimates.items():
        poses = Trajectory("", np.arange(len(reference)), intrinsics, reference)
        write_pose_file(folder / f"{name}.txt", poses)
        if estimate is not None:
            write_frames(folder / name, np.zeros((FRAMES, 8, 8, 3), np.uint8))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runner, "estimate_all", lambda *_: (estimates, 0))
        return evaluate_cameras(folder, folder, cache=None, **options)


@pytest.mark.parametrize(
    ("fate", "count"), [(FAILED, "failed"), (FROZEN, "frozen"), (None, "missing")]
)
def test_a_collapsed_video_counts_against_its_run(tmp_path, fate, count):
    sound = score_cameras(tmp_path / "sound", {"a": solved(WALK), "b": solved(WALK)})
    collapsed = score_cameras(tmp_path / "collapsed", {"a": solved(WALK), "b": fate})
    assert (sound["cam_mc_all"], collapsed["cam_mc_all"]) == (0, NO_MOTION["cam_mc"] / 2)
    assert collapsed["cam_mc"] == (collapsed["cam_mc_all"] if fate is FROZEN else 0)
    compared = compare_runs(sound, collapsed)
    assert compared["cam_mc_all"]["difference"] == NO_MOTION["cam_mc"] / 2
    assert compared["cam_mc"]["difference"] == collapsed["cam_mc"]
    assert (compared[count], compared["videos_all"]) == ({"first": 0, "second": 1}, 2)


@pytest.mark.parametrize("fate", [FAILED, FROZEN, None])
def test_failing_gains_nothing_where_a_motionless_camera_scores_well(tmp_path, fate):
    """The walk has no turn, so no motion is a perfect RotErr, and beats going backwards."""
    turning = solved(TURNING_WALK)
    strays = score_cameras(tmp_path / "strays", {"a": turning, "b": solved(BACKWARDS)})
    fails = score_cameras(tmp_path / "fails", {"a": turning, "b": fate})
    assert fails["rot_err_all"] == pytest.approx(0.6)
    compared = compare_runs(strays, fails)
    assert all(compared[f"{key}_all"]["difference"] >= 0 for key in LABELS)


def test_a_run_that_failed_throughout_loses_and_two_such_do_not_tie(tmp_path, capsys):
    for name, estimate in {"sound": solved(WALK), "failed": FAILED}.items():
        write_json(tmp_path / f"{name}.json", score_cameras(tmp_path / name, {"a": estimate}))
    report = run(compare, tmp_path / "sound.json", tmp_path / "failed.json", folder=tmp_path)
    assert report["trans_err_all"]["difference"] == 2 and report["trans_err"] is None
    assert "TransErr 0.000 2.000 2.000 -" in " ".join(capsys.readouterr().out.split())
    report = run(compare, tmp_path / "failed.json", tmp_path / "failed.json", folder=tmp_path)
    assert report["trans_err_all"] is None and report["failed"] == {"first": 1, "second": 1}
    assert "Every video failed in both runs" in capsys.readouterr().out


@pytest.mark.parametrize("fate", [FAILED, FROZEN])
def test_a_run_that_failed_throughout_has_no_camera_headline(tmp_path, capsys, fate):
    """On this walk it would be a perfect RotErr."""
    report = score_cameras(tmp_path, {"a": fate, "b": None})
    assert report["rot_err_all"] is None
    camera_metrics.print_report(report)
    assert "RotErr 0.000" not in " ".join(capsys.readouterr().out.split())


def test_an_unreadable_video_is_charged_for_the_frames_that_the_others_have(tmp_path):
    (tmp_path / "b.mp4").write_bytes(b"no video")
    longer = cameras_at(np.arange(20)[:, None] * [0, 0, 1.0])
    report = score_cameras(tmp_path, {"a": solved(WALK), "b": None}, longer, stride=2)
    assert report["failed"] == 1 and report["trans_err_all"] == pytest.approx(1)
    assert report["failures_as_no_motion"]["trans_err"] == 0


def test_a_long_reference_without_a_video_is_missing_only_beside_a_run_that_has_it(tmp_path):
    longer, both = (
        cameras_at(np.arange(7)[:, None] * [0, 0, 1.0]),
        dict.fromkeys("ab", solved(WALK)),
    )
    whole = score_cameras(tmp_path / "whole", both | {"c": None}, longer, stride=2)
    part = score_cameras(tmp_path / "part", both | {"b": None, "c": None}, longer, stride=2)
    assert part["missing"] is None and part["trans_err_all"] == 0
    compared = compare_runs(whole, part)
    assert compared["missing"] == {"first": 0, "second": 1}
    assert compared["trans_err_all"]["difference"] == pytest.approx(1)


def test_only_pose_files_that_were_made_for_the_videos_show_one_missing(tmp_path):
    (tmp_path / "notes.txt").write_text("Seed 3\n")
    assert list(score_cameras(tmp_path, {"a": solved(WALK), "b": None})["missing"]) == ["b"]
    shutil.rmtree(tmp_path / "a")
    longer = Trajectory("", np.arange(9), pinhole(np.ones(9), 1.0), random_path(0, 9))
    write_pose_file(tmp_path / "c.txt", longer)
    assert score_cameras(tmp_path, {"a": solved(WALK)})["missing"] is None


def test_a_mirrored_reference_is_another_target(tmp_path):
    """A motionless camera scores the same against both."""
    runs = (
        score_cameras(tmp_path / str(n), {"a": FAILED}, each)
        for n, each in enumerate([WALK, BACKWARDS])
    )
    with pytest.raises(InputError, match="a is scored against other reference cameras"):
        compare_runs(*runs)


@settings(max_examples=10, deadline=None)
@given(seeds)
def test_a_reference_in_another_world_is_the_same_target(tmp_path_factory, seed):
    path = random_path(seed, FRAMES)
    runs = (
        score_cameras(tmp_path_factory.mktemp("run"), {"a": solved(WALK)}, reference)
        for reference in (path, in_another_world(path, seed % 1000))
    )
    assert compare_runs(*runs)["cam_mc_all"]["difference"] == pytest.approx(0, abs=1e-3)


def test_the_headline_is_printed_before_the_published_figure(tmp_path, capsys):
    camera_metrics.print_report(score_cameras(tmp_path, {"a": solved(WALK), "b": FAILED}))
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    (row,) = (line for line in lines if line[:1] == ["TransErr"])
    assert (row[1], row[-1]) == ("1.000", "0.000")


def test_camera_results_of_release_0_2_are_compared_with_their_failures(tmp_path):
    def old(**errors):
        rows = {
            name: dict.fromkeys(LABELS, error)
            | {"failed": error is None, "frozen": False, "no_motion": NO_MOTION, "frames": FRAMES}
            for name, error in errors.items()
        }
        return {"per_video": rows, "settings": {"estimator": "glomap"}}

    new = score_cameras(tmp_path, {"a": solved(WALK), "b": solved(WALK)})
    for first in old(a=0, b=0), new:
        compared = compare_runs(first, old(a=0, b=None))
        assert (compared["trans_err"]["difference"], compared["trans_err_all"]["difference"]) == (
            0,
            1,
        )
    assert compared["exposure_unknown"] == {"first": 2, "second": 2}


def test_two_estimators_are_compared_on_the_same_videos_only(tmp_path):
    glomap = score_cameras(tmp_path / "ours", {"a": solved(WALK)})
    shutil.rmtree(tmp_path / "ours")
    sfm, other = (
        score_cameras(tmp_path / name, {"a": solved(TURNING_WALK)}, estimator="sfm")
        for name in ("ours", "theirs")
    )
    assert compare_runs(glomap, sfm)["rot_err"]["difference"] == pytest.approx(0.6)
    with pytest.raises(InputError, match="different estimators"):
        compare_runs(glomap, other)


def score_videos(folder, videos, targets):
    for side, each in {"generated": videos, "targets": targets}.items():
        for name, frames in each.items():
            write_frames(folder / side / name, frames)
    return evaluate_videos(folder / "generated", folder / "targets")


def test_a_copied_first_frame_earns_nothing(tmp_path):
    video, target = video_pair(0, FRAMES)
    drawn = score_videos(tmp_path / "drawn", {"a": video}, {"a": target})
    copied = score_videos(tmp_path / "copied", {"a": [target[0], *video[1:]]}, {"a": target})
    assert copied["psnr_all"] == pytest.approx(np.mean(drawn["per_frame"]["psnr"][1:]))
    compared = compare_runs(drawn, copied)
    assert compared["psnr_all"]["difference"] == 0 and compared["psnr"]["difference"] > 10
    assert copied["lpips_all"] is None


@pytest.mark.parametrize("fate", ["failed", "missing"])
def test_a_flat_or_missing_video_counts_as_0_db(tmp_path, capsys, fate):
    video, target = video_pair(0, FRAMES)
    targets = {"a": target, "b": target}
    sound = score_videos(tmp_path / "sound", {"a": video, "b": video}, targets)
    others = {"b": np.full_like(video, 128)} if fate == "failed" else {}
    collapsed = score_videos(tmp_path, {"a": video} | others, targets)
    assert collapsed["psnr_all"] == pytest.approx(sound["psnr_all"] / 2)
    compared = compare_runs(sound, collapsed)
    assert compared["ssim_all"]["difference"] == pytest.approx(-sound["ssim_all"] / 2)
    assert compared[fate] == {"first": 0, "second": 1}
    run(video_metrics, tmp_path / "generated", tmp_path / "targets", folder=tmp_path)
    assert "as 0 dB in the mean of all" in capsys.readouterr().out


def test_a_part_of_the_videos_lacks_only_what_belongs_to_that_part(tmp_path):
    video, target = video_pair(0, FRAMES)
    score_videos(
        tmp_path, {"test/a": video}, dict.fromkeys(["test/a", "test/b", "train/c"], target)
    )
    missing = {
        part: list(evaluate_videos(tmp_path / "generated" / part, tmp_path / "targets")["missing"])
        for part in ("", "test", "test/a")
    }
    assert missing == {"": ["test/b", "train/c"], "test": ["b"], "test/a": []}


def test_runs_on_other_target_frames_are_refused_and_so_are_those_that_do_not_say(tmp_path):
    video, target = video_pair(0, FRAMES + 1)
    early = score_videos(tmp_path / "early", {"a": video[:-1]}, {"a": target[:-1]})
    late = score_videos(tmp_path / "late", {"a": video[1:]}, {"a": target[1:]})
    with pytest.raises(InputError, match="a has other target frames in each run"):
        compare_runs(early, late)
    old = {"per_video": {"a": {"psnr": 20.0, "frames": FRAMES}}, "settings": {}}
    with pytest.raises(
        InputError, match=r"second run was scored by c2v 0\.2\.0 .* run eval\.video_m"
    ):
        compare_runs(early, old)
