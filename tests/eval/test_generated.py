"""What `c2v generate` records about a video reaches every table, plot and file."""

import json
import shutil
from itertools import pairwise

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from benchmarks.consistency import rendered_room
from clipset.errors import InputError
from clipset.formats.pose_file import Trajectory, write_pose_file
from clipset.samples import Split, Window
from clipset.video import write_video
from eval import camera_metrics, compare, consistency, video_metrics
from eval.camera import runner
from eval.camera.trial import Estimate, Trial
from eval.posed import fits
from eval.video_metrics import evaluate_videos
from tests.eval.commands import run

EXPOSED = {"test/seen.1": True, "test/new": False, "unsure": None}
COMMANDS = {
    camera_metrics: lambda videos, out: (videos, "--reference", out, "--cache", None),
    video_metrics: lambda videos, out: (videos, out),
    consistency: lambda videos, out: (videos, "--workers", 1),
}


@pytest.fixture(autouse=True)
def without_the_slow_steps(tmp_path, monkeypatch):
    def estimate(cases, *_):
        return {
            name: Estimate([Trial(case.camera_from_world, 4)]) for name, case in cases.items()
        }, 0

    def render(conditioning, video, left_out, *_):
        return conditioning.frames, video.frames[[0] * len(left_out)]

    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setattr(runner, "estimate_all", estimate)
    monkeypatch.setattr(fits, "fit_and_render", render)


@pytest.fixture(scope="module")
def room():
    return rendered_room(7, 32)


def write_output(out, room, frames=(0, 2, 4, 6), crf="10", copied_frames=0):
    views = room[frames]
    poses = Trajectory("", np.array(frames), views.intrinsics, views.camera_from_world)
    for name, exposed in EXPOSED.items():
        for part in "generated", "targets", "cameras", "records":
            (out / part / name).parent.mkdir(parents=True, exist_ok=True)
        for part in "generated", "targets":
            write_video(
                out / part / f"{name}.mp4", views.frames, np.arange(4) * 10**5, {"crf": crf}
            )
        write_pose_file(out / "cameras" / f"{name}.txt", poses)
        target = {"footage": name, "source_frames": frames}
        record = {"exposed": exposed, "copied_frames": copied_frames, "target": target}
        (out / "records" / f"{name}.json").write_text(json.dumps(record))
    return out


@pytest.fixture(scope="module")
def out(room, tmp_path_factory):
    return write_output(tmp_path_factory.mktemp("out"), room)


def table_heads(printed):
    return [head for head, rule in pairwise(printed.splitlines()) if "───" in rule]


@pytest.mark.parametrize("module", COMMANDS)
@pytest.mark.parametrize(
    ("part", "marks"),
    [
        ("", [False, True, None]),
        ("generated", [False, True, None]),
        ("generated/test", [False, True]),
        ("generated/test/seen.1.mp4", [True]),
    ],
)
def test_exposure_is_marked_however_the_videos_are_named(
    out, tmp_path, capsys, module, part, marks
):
    report = run(module, *COMMANDS[module](out / part, out), folder=tmp_path)
    assert [row["exposed"] for row in report["per_video"].values()] == marks
    assert (report["exposed"], report["exposure_unknown"]) == (1, marks.count(None))
    assert report["missing"] == {}
    compared = run(compare, *[tmp_path / "reports/report.json"] * 2, folder=tmp_path / "compared")
    assert compared["exposed"] == {"first": 1, "second": 1}
    heads = table_heads(capsys.readouterr().out)
    assert len(heads) > 3 and all("TRAINED ON 1" in head or "Of " in head for head in heads)


def test_plots_are_marked(out, tmp_path, monkeypatch):
    drawn = []

    def save(figure, path):
        drawn.append(" ".join(text.get_text() for text in figure.findobj(Text)).lower())

    monkeypatch.setattr(Figure, "savefig", save)
    video, plot = out / "generated/test/seen.1.mp4", ("--plot", tmp_path / "plot.png")
    for module in camera_metrics, video_metrics:
        run(module, *COMMANDS[module](video, out), *plot, folder=tmp_path)
    run(compare, *[tmp_path / "reports/report.json"] * 2, *plot, folder=tmp_path / "compared")
    assert ["trained on" in text for text in drawn] == [True] * 3


def test_a_link_keeps_the_mark_and_real_frames_have_none(out, tmp_path):
    (tmp_path / "link").symlink_to(out / "generated")
    assert evaluate_videos(tmp_path / "link", out)["exposed"] == 1
    real = evaluate_videos(out / "targets", out)
    assert (real["exposed"], real["exposure_unknown"]) == (0, 0)


def test_records_may_be_absent_but_not_damaged(out, tmp_path):
    copy = shutil.copytree(out, tmp_path / "copy")
    (copy / "records/unsure.json").write_text('{"exposed": "no"}')
    with pytest.raises(InputError, match=r"unsure\.json: not the record"):
        evaluate_videos(copy, copy)
    shutil.rmtree(copy / "records")
    assert evaluate_videos(copy, copy)["exposure_unknown"] == 3


@pytest.mark.parametrize("module", COMMANDS)
def test_a_deleted_video_is_missing_and_other_targets_are_refused(out, room, tmp_path, module):
    def score(folder):
        return run(module, *COMMANDS[module](folder, folder), folder=tmp_path)

    first = score(out)
    with pytest.raises(InputError, match=r"other target frames .*0, 2, 4, 6 against 1, 3, 5, 7"):
        compare.compare_runs(first, score(write_output(tmp_path / "later", room, (1, 3, 5, 7))))
    # Encoded otherwise, as on another machine, they are still the same targets.
    alike = write_output(tmp_path / "alike", room, crf="12")
    (alike / "generated/unsure.mp4").unlink()
    second = score(alike)
    assert list(second["missing"]) == ["unsure"]
    key, worse = ("cam_mc_all", 1) if module is camera_metrics else ("psnr_all", -1)
    assert worse * compare.compare_runs(first, second)[key]["difference"] > 0.5


@pytest.mark.parametrize("module", COMMANDS)
def test_clips_that_an_interrupted_run_never_began_are_missing(out, tmp_path, module):
    def score(videos, folder):
        return run(module, *COMMANDS[module](videos, folder), folder=tmp_path)

    cut = shutil.copytree(out, tmp_path / "cut", ignore=shutil.ignore_patterns("new.*"))
    Split(dict.fromkeys(EXPOSED, Window(range(4), ()))).save(cut / "split.json")
    whole, part = score(out, out), score(cut, cut)
    assert list(part["missing"]) == ["test/new"]
    key, worse = ("cam_mc_all", 1) if module is camera_metrics else ("psnr_all", -1)
    assert worse * (part[key] - whole[key]) > 0.5
    difference = compare.compare_runs(whole, part)[key]["difference"]
    assert difference == pytest.approx(part[key] - whole[key])
    assert list(score(cut / "generated/test", cut)["missing"]) == ["new"]
    assert not score(cut / "generated/unsure.mp4", cut)["missing"]


def test_videos_are_not_scored_against_another_runs_targets(out, room, tmp_path):
    with pytest.raises(InputError, match="was made for another target than"):
        evaluate_videos(out, write_output(tmp_path, room, (1, 3, 5, 7)))


def test_models_of_two_sizes_are_compared_at_one(out, tmp_path):
    large = write_output(tmp_path, rendered_room(7, 64))
    small = evaluate_videos(out, out)
    with pytest.raises(
        InputError, match=r"\(32x32 against 64x64\); score both with one --max-size"
    ):
        compare.compare_runs(small, evaluate_videos(large, large))
    assert (
        compare.compare_runs(small, evaluate_videos(large, large, max_size=32))["videos_all"] == 3
    )


def test_every_copied_frame_is_left_out(out, room, tmp_path):
    report = evaluate_videos(write_output(tmp_path, room, crf="30", copied_frames=2), out)
    assert report["mse_all"] == pytest.approx(np.mean(report["per_frame"]["mse"][2:]))
