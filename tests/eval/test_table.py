"""Several models' videos, ours and other people's, from folders to a paper's table."""

import csv
import json
import re
import shutil

import numpy as np
import pytest

from clipset.errors import InputError
from clipset.formats.pose_file import Trajectory, write_pose_file
from clipset.images import resize, resize_and_crop
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.samples import Split, Window
from eval import table
from eval.camera import runner
from eval.camera.trial import Estimate, Trial
from eval.compare import compare_runs
from eval.results.entries import Entry
from eval.results.figures import Figures
from eval.statistics import mean_interval
from eval.table import make_table
from eval.video import scorer
from eval.video.fvd import sample_distance
from eval.video_metrics import evaluate_videos
from tests.eval.commands import run
from tests.eval.frames import write_frames

FRAMES = range(1, 9, 2)
IDS = "a", "b", "c"


@pytest.fixture(autouse=True)
def estimator(tmp_path, monkeypatch):
    """Finds the true path in any video that is not black. Other tests run the real ones."""

    def estimate(cases, *_):
        def trial(case):
            is_black = not next(case.video.frames()).any()
            return Trial(problem="black") if is_black else Trial(case.camera_from_world, 4)

        return {name: Estimate([trial(case)]) for name, case in cases.items()}, 0

    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setattr(runner, "estimate_all", estimate)


@pytest.fixture(scope="module")
def tours():
    return {name: render_tour(seed, 9, 54, 96) for seed, name in enumerate(IDS)}


def generate(out, tours, noise, frames=FRAMES):
    """As `c2v generate` does, with a model whose every pixel is `noise` levels off."""
    for name, tour in tours.items():
        shown, intrinsics = resize_and_crop(tour.frames[frames], tour.intrinsics[frames], 48, 48)
        write_frames(out / "targets" / name, shown)
        write_frames(out / "generated" / name, np.where(shown < 128, shown + noise, shown - noise))
        (out / "cameras" / name).parent.mkdir(parents=True, exist_ok=True)
        poses = tour.timestamps_us[frames], intrinsics, tour.camera_from_world[frames]
        write_pose_file(out / "cameras" / f"{name}.txt", Trajectory("", *poses))
    return out


def add_records(out, links, depth=None):
    (out / "records").mkdir()
    for name, link in links.items():
        target = {"footage": name, "source_frames": list(FRAMES), "link": link}
        record = {"exposed": False, "copied_frames": 0, "target": target, "depth": depth}
        (out / "records" / f"{name}.json").write_text(json.dumps(record))
    return out


def test_each_model_has_a_row_between_the_bounds(tmp_path, tours, capsys):
    noises = {"base": 10, "fine_100%|λ--x": 5, "same": 10, "broken": 5}
    folders = [generate(tmp_path / name, tours, noise) for name, noise in noises.items()]
    shutil.rmtree(folders[3] / "generated/b")
    shutil.rmtree(folders[3] / "generated/c")
    write_frames(folders[3] / "generated/c", np.zeros((4, 48, 48, 3), np.uint8))
    files = {kind: tmp_path / f"table.{kind}" for kind in ("csv", "latex", "markdown")}
    options = [word for kind, path in files.items() for word in (f"--{kind}", path)]
    report = run(table, *folders, *options, "--cache", tmp_path / "cache", folder=tmp_path)

    rows = {row["model"]: row for row in csv.DictReader(files["csv"].read_text().splitlines())}
    assert list(rows) == [*noises, "real footage", "motionless camera"]
    base, fine, same, broken, real, still = report["rows"]
    assert float(rows["base"]["mse"]) == base["mse"] == pytest.approx((10 / 255) ** 2)
    assert fine["psnr"] == pytest.approx(20 * np.log10(255 / 5))
    assert (fine["psnr_differs"], same["psnr_differs"], base["psnr_differs"]) == (True, False, None)
    assert [row["failed"] for row in report["rows"]] == [0, 0, 0, 2, 0, 0]
    assert broken["psnr_all"] == pytest.approx(fine["psnr"] / 3)
    assert broken["cam_mc"] < 1e-5 < still["cam_mc"] / 3 < broken["cam_mc_all"] < still["cam_mc"]
    assert real["ssim"] == pytest.approx(1) and real["cam_mc_all"] < 1e-5
    targets = [
        resize_and_crop(t.frames[FRAMES], np.eye(3), 48, 48)[0] / 255 for t in tours.values()
    ]
    assert still["mse"] == pytest.approx(np.mean([(t[1:] - t[0]) ** 2 for t in targets]), rel=1e-4)

    assert files["markdown"].read_text() in capsys.readouterr().out
    lines = [line for line in files["markdown"].read_text().splitlines() if line.startswith("|")]
    assert len({line.replace(r"\|", "").count("|") for line in lines}) == 1
    latex = files["latex"].read_text()
    assert r"fine\_100\%\textbar{}$\lambda$-{}-x & " in latex
    assert "λ" not in re.sub("(?m)^%.*", "", latex) and "MSE (0-1)" in latex
    for text in latex, files["markdown"].read_text():
        assert "FVD was not computed." in text and "broken: 1 video missing: b" in text


def test_windows_of_one_source_video_count_as_one(tmp_path, tours):
    def rows(links):
        out = tmp_path / "".join(links)
        folders = [generate(out / str(noise), tours, noise) for noise in (10, 5)]
        for folder, depth in zip(folders, ("views", "clip"), strict=True):
            add_records(folder, dict(zip(IDS, links, strict=True)), depth)
        return make_table(folders, cache=None), folders

    report, folders = rows("xxy")
    row = report["rows"][1]
    scores = report["reports"]["5"]["video_metrics"]["per_video"]
    interval = mean_interval([scores[name]["ssim"] for name in IDS], list("xxy"))
    assert row["source_videos"] == 2 and row["ssim_interval"] == pytest.approx(interval)
    assert evaluate_videos(folders[1], folders[1])["ssim_interval"] == pytest.approx(interval)
    assert row["depth"] == "clip" and "depth made from its targets" in " ".join(report["legend"])

    report, folders = rows("xxx")
    assert report["rows"][1]["psnr_differs"] is None and "one source video" in report["legend"][0]
    assert compare_runs(*(evaluate_videos(f, f) for f in folders))["psnr"]["interval"] is None


def test_intervals_cover_the_mean_although_windows_of_a_source_are_alike():
    rng, sources = np.random.default_rng(0), np.repeat(range(5), [6, 4, 4, 3, 1])
    samples = rng.normal(size=(500, 5))[:, sources] + rng.normal(size=(500, len(sources)))
    low, high = np.transpose([mean_interval(each, list(map(str, sources))) for each in samples])
    assert np.mean((low < 0) & (high > 0)) == pytest.approx(0.95, abs=0.03)


def test_a_foreign_folder_borrows_targets_whatever_its_names_size_and_padding(tmp_path, tours):
    ours = generate(tmp_path / "ours", {f"test/{name}": tour for name, tour in tours.items()}, 10)
    for name in IDS[:2]:
        frames = resize_and_crop(tours[name].frames[[*FRAMES, 8]], np.eye(3), 48, 48)[0]
        write_frames(tmp_path / f"theirs/{name}_seed42", frames.repeat(2, 1).repeat(2, 2))
    theirs = make_table([ours, tmp_path / "theirs"], max_size=48, cache=None)["rows"][1]
    assert (theirs["videos"], theirs["failed"], theirs["psnr"]) == (3, 1, 100)
    assert theirs["psnr_differs"] and theirs["cam_mc"] < 1e-5


def test_only_a_changed_video_is_scored_again(tmp_path, tours, monkeypatch):
    folder = generate(tmp_path / "model", tours, 10)
    before = make_table([folder], cache=tmp_path / "cache")["rows"]
    shutil.rmtree(folder / "generated/a")
    shutil.copytree(generate(tmp_path / "other", tours, 20) / "generated/a", folder / "generated/a")
    scored, frame_scores = [], scorer.frame_scores
    monkeypatch.setattr(
        scorer, "frame_scores", lambda *given: scored.append(1) or frame_scores(*given)
    )
    after = make_table([folder], cache=tmp_path / "cache")["rows"]
    assert len(scored) == 1 and after[0]["mse"] == pytest.approx(2 * before[0]["mse"])


def test_a_video_that_is_replaced_while_it_waits_leaves_no_stale_score(
    tmp_path, tours, monkeypatch
):
    folder, other = (generate(tmp_path / str(n), {"a": tours["a"]}, n) for n in (10, 20))
    video, score = folder / "generated/a", scorer.VideoScorer._score
    shutil.copytree(video, tmp_path / "kept")

    def replace_and_score(*given):
        shutil.copytree(other / "generated/a", video, dirs_exist_ok=True)
        return score(*given)

    with monkeypatch.context() as patch:
        patch.setattr(scorer.VideoScorer, "_score", replace_and_score)
        make_table([folder], cache=tmp_path / "cache")
    shutil.copytree(tmp_path / "kept", video, dirs_exist_ok=True)
    row = make_table([folder], cache=tmp_path / "cache")["rows"][0]
    assert row["mse"] == pytest.approx((10 / 255) ** 2)


def test_rows_of_other_targets_are_refused(tmp_path, tours):
    first = generate(tmp_path / "first", tours, 10)
    repainted = generate(tmp_path / "repainted", tours, 10)
    shutil.rmtree(repainted / "targets/b")
    shutil.copytree(first / "generated/b", repainted / "targets/b")
    for other, cause in {
        generate(tmp_path / "fewer", {"a": tours["a"]}, 10): "only first has b, c",
        generate(tmp_path / "later", tours, 10, range(2, 6)): "a is scored against other reference",
        repainted: "b has other target frames",
    }.items():
        with pytest.raises(InputError, match=f"not made from the same targets: {cause}"):
            make_table([first, other], cache=None)


@pytest.mark.parametrize("fit", ["crop", "stretch"])
def test_other_peoples_videos_get_targets_from_a_dataset_and_a_split(tmp_path, tours, fit):
    write_rows(tmp_path / "data", [tour_row(tour, name) for name, tour in tours.items()])
    Split({name: Window(FRAMES, ()) for name in IDS}).save(split := tmp_path / "split.json")
    for name in IDS[:2]:
        frames = tours[name].frames[[*FRAMES, 8]]  # Padded by a frame.
        stretched = np.stack([resize(frame, 48, 48) for frame in frames])
        shown = resize_and_crop(frames, np.eye(3), 48, 48)[0] if fit == "crop" else stretched
        for seed in (1, 42):
            write_frames(tmp_path / f"theirs/{name}_seed{seed}", shown)
    report = make_table([tmp_path / "theirs"], targets=tmp_path / "data", split=split, cache=None)
    theirs, real, _ = report["rows"]
    assert (theirs["videos"], theirs["failed"], real["videos"]) == (5, 1, 2)
    assert theirs["psnr"] > 30 and theirs["psnr_all"] == pytest.approx(theirs["psnr"] * 2 / 3, 0.01)
    assert report["reports"]["theirs"]["camera_metrics"]["fit"] == fit
    assert "4 frames are scored, from frame 0 to 3" in json.dumps(report["notes"])
    alone = evaluate_videos(tmp_path / "theirs", tmp_path / "data", split=split)
    assert alone["psnr"] == pytest.approx(theirs["psnr"]) and list(alone["missing"]) == ["c"]


def test_a_crop_and_a_stretch_of_the_same_frames_are_other_targets(tmp_path, tours):
    write_rows(tmp_path / "data", [tour_row(tours["a"], "a")])
    frames = tours["a"].frames[::2]
    write_frames(tmp_path / "x/a", resize_and_crop(frames, np.eye(3), 48, 48)[0])
    write_frames(tmp_path / "y/a", [resize(frame, 48, 48) for frame in frames])
    with pytest.raises(InputError, match="videos of x seem cropped and those of y stretched"):
        make_table([tmp_path / "x", tmp_path / "y"], targets=tmp_path / "data", stride=2)


def test_a_framing_that_nothing_shows_is_called_a_guess(tmp_path, tours):
    tours["a"].save(tmp_path / "poses", "a")
    write_frames(tmp_path / "theirs/a", np.zeros((9, 48, 48, 3), np.uint8))
    for fit in "auto", "crop":
        report = make_table(
            [tmp_path / "theirs"], reference=tmp_path / "poses", fit=fit, cache=None
        )
        assert ("theirs are only assumed" in " ".join(report["legend"])) == (fit == "auto")


def test_the_bootstrap_of_fvd_has_the_spread_of_fresh_samples():
    rng = np.random.default_rng(0)

    def sample(shift):
        targets = rng.normal(size=(60, 6))
        return np.stack([targets + shift + rng.normal(size=(60, 6)) / 2, targets], axis=1)

    def figures(pairs):
        features = {str(number): pair for number, pair in enumerate(pairs)}
        (found := Figures()).add_features(Entry("", None, None), sample_distance(pairs), features)
        return found

    baseline = figures(sample(0.5))
    low, high = baseline.columns(None)["fvd_interval"]
    fresh = np.quantile([sample_distance(sample(0.5)) for _ in range(300)], [0.025, 0.975])
    assert low < baseline.fvd < high and high - low == pytest.approx(np.ptp(fresh), rel=0.3)
    differs = [figures(sample(shift)).columns(baseline)["fvd_differs"] for shift in (0.5, 0.9)]
    assert differs == [False, True]
    assert figures(sample(0.9)[:30]).columns(baseline)["fvd_differs"] is None
