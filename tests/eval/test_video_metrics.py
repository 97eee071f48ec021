import cv2
import numpy as np
import pytest
import torch
from scipy.linalg import sqrtm

from clipset.errors import InputError
from clipset.video import read_video, write_video
from eval import compare, video_metrics
from eval.video import scorer
from eval.video.fvd import Gaussian, VideoEmbedder, frechet_distance
from eval.video_metrics import evaluate_videos
from eval.videos import find_videos, pair_names
from tests.annotate.seeded import spread_sample
from tests.eval.commands import run
from tests.eval.frames import write_frames
from tests.eval.networks import fixture, video_pair, write_checkpoint


@pytest.fixture(autouse=True)
def empty_hub(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))


def write_pairs(folder, pairs, **size):
    for seed in range(pairs):
        for side, frames in zip(("generated", "targets"), video_pair(seed, **size), strict=True):
            write_frames(folder / side / f"clip{seed}", frames)
    return folder / "generated", folder / "targets"


def test_frame_measures_match_lpips_and_scikit_image(tmp_path, monkeypatch):
    monkeypatch.setattr(scorer, "BATCH_PIXELS", 4 * 40 * 56)  # The last batch is one frame.
    weights, plot = write_checkpoint("alexnet", tmp_path), tmp_path / "frames.png"
    options = "--alexnet-weights", weights, "--plot", plot
    report = run(video_metrics, *write_pairs(tmp_path, 1), *options, folder=tmp_path)
    for key in ("ssim", "lpips", "psnr", "mse"):
        assert report["per_frame"][key] == pytest.approx(fixture("alexnet")[key], rel=1e-4)
        assert report[key] == pytest.approx(np.mean(fixture("alexnet")[key]), rel=1e-4)
    assert cv2.imread(str(plot)).shape == (350, 4 * 400, 3)


def test_fvd_matches_the_official_code(tmp_path):
    weights, expected = write_checkpoint("i3d", tmp_path), fixture("i3d")
    report = evaluate_videos(*write_pairs(tmp_path, 2), i3d_weights=weights)
    assert report["fvd"] == pytest.approx(expected["fvd"], rel=1e-4)
    embed = VideoEmbedder(weights, torch.device("cpu"))
    logits = embed(embed.prepare(torch.from_numpy(video_pair(0)[1]).permute(0, 3, 1, 2).float()))
    assert spread_sample(logits) == pytest.approx(expected["logits"], abs=1e-4)

    short = evaluate_videos(*write_pairs(tmp_path / "short", 2, count=8), i3d_weights=weights)
    assert short["fvd"] is None and "under 9 frames" in short["not_computed"]["fvd"]


def gaussian(samples):
    fitted = Gaussian(samples.shape[1])
    for sample in samples:
        fitted.add(sample)
    return fitted


def test_frechet_distance_is_the_textbook_formula_and_zero_between_equal_sets():
    random = np.random.default_rng(0)
    first, second = (random.normal(size=(50, 6)) @ random.normal(size=(6, 6)) for _ in range(2))
    a, b = np.cov(first.T), np.cov(second.T)
    expected = np.square(first.mean(0) - second.mean(0)).sum() + np.trace(a + b - 2 * sqrtm(a @ b))
    assert frechet_distance(gaussian(first), gaussian(second)) == pytest.approx(expected)
    few = random.normal(100, 5, size=(3, 400))
    assert frechet_distance(gaussian(few), gaussian(few[::-1])) < 1e-6


def test_without_weights_the_other_measures_still_run(shared_data, tmp_path, capsys):
    clip = shared_data / "clips/0bf152ef84195293/0bf152ef84195293.mp4"
    frames = read_video(clip, max_size=64)
    write_video(tmp_path / "real.mp4", frames, np.arange(16) * 100_000)
    write_frames(tmp_path / "copy", read_video(tmp_path / "real.mp4"))
    report = run(video_metrics, tmp_path / "copy", tmp_path / "real.mp4", folder=tmp_path)
    assert (report["fvd"], report["lpips"], report["mse"], report["psnr"]) == (None, None, 0, 100)
    assert report["ssim"] == pytest.approx(1)
    printed = capsys.readouterr().out
    assert "fvd: not computed" in printed and "/alexnet-owt-7be5be79.pth" in printed


def test_weights_of_another_network_are_refused(tmp_path):
    weights = write_checkpoint("alexnet", tmp_path)
    with pytest.raises(InputError, match=r"alexnet\.pt: tensors do not fit"):
        evaluate_videos(*write_pairs(tmp_path, 1), i3d_weights=weights)


def test_unpaired_videos_are_named_and_lengths_may_differ_between_pairs(tmp_path):
    generated, targets = write_pairs(tmp_path, 1)
    for folder, frames in zip((generated, targets), video_pair(1, count=3), strict=True):
        write_frames(folder / "short", frames)
        write_frames(folder / f"only [in] {folder.name}", frames)
    report = evaluate_videos(generated, targets)
    assert (report["videos"], report["unpaired"]) == (
        2,
        ["only [in] generated", "only [in] targets"],
    )
    assert report["per_frame"]["mse"][3:] == pytest.approx(fixture("alexnet")["mse"][3:], rel=1e-4)


@pytest.mark.parametrize(
    ("size", "cause"), [({"count": 7}, "has 9 frames and .* has 7"), ({"width": 48}, "is 48x40")]
)
def test_a_target_of_another_shape_is_refused(tmp_path, size, cause):
    generated, _ = write_pairs(tmp_path / "a", 1)
    _, targets = write_pairs(tmp_path / "b", 1, **size)
    with pytest.raises(InputError, match=cause):
        evaluate_videos(generated, targets)


def test_videos_are_found_in_each_layout(shared_data, tmp_path):
    assert list(find_videos(shared_data / "clips")) == sorted(
        path.name for path in (shared_data / "clips").iterdir()
    )
    frames = video_pair(0, count=11)[0]
    write_frames(tmp_path / "a.b" / "frames", frames)
    ((name, video),) = find_videos(tmp_path).items()
    assert name == "a.b" and np.array_equal(list(video.frames()), frames)


def test_names_pair_by_rule_or_not_at_all():
    assert pair_names(["x", "a/y", "a/z", "w"], ["test/x", "y", "b/z"]) == {
        "x": "test/x",
        "a/y": "y",
    }
    with pytest.raises(InputError, match="could pair with train/x or test/x"):
        pair_names(["x"], ["train/x", "test/x"])
    with pytest.raises(InputError, match="generated/x and targets/x both pair"):
        pair_names(["generated/x", "targets/x"], ["x"])


def test_the_first_frame_can_be_left_out_of_the_means(tmp_path):
    targets = np.zeros((3, 32, 32, 3), np.uint8)
    write_frames(tmp_path / "ours", targets + np.uint8([0, 2, 4])[:, None, None, None])
    write_frames(tmp_path / "true", targets)
    folders = tmp_path / "ours", tmp_path / "true"
    report = run(video_metrics, *folders, "--skip-first", folder=tmp_path)
    assert report["mse"] == 10 and report["per_frame"]["mse"] == [0, 4, 16]
    whole = run(video_metrics, *folders, folder=tmp_path)
    with pytest.raises(InputError, match="only one of the two runs has --skip-first"):
        compare.compare_runs(report, whole)


def test_two_runs_are_compared_and_plotted(tmp_path):
    generated, targets = write_pairs(tmp_path, 2)
    first = run(video_metrics, generated, targets, folder=tmp_path / "first")
    run(video_metrics, targets, targets, folder=tmp_path / "second")
    files = (tmp_path / name / "reports/report.json" for name in ("first", "second"))
    report = run(compare, *files, "--plot", tmp_path / "both.png", folder=tmp_path)
    assert report["mse"]["difference"] == pytest.approx(-first["mse"])
    assert cv2.imread(str(tmp_path / "both.png")).shape == (350, 3 * 400, 3)
