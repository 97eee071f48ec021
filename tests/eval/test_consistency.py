import shutil
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
import torch

from benchmarks import consistency as benchmark
from benchmarks.consistency import rendered_room, write_views
from clipset.cameras import relative_to_first
from clipset.errors import InputError
from clipset.images import resize_and_crop
from clipset.room import render_tour
from eval import compare, consistency
from eval.consistency import evaluate_consistency
from eval.field.views import PosedFrames
from eval.posed import fits, reading
from eval.video import fid
from eval.video_metrics import evaluate_videos
from models import batch
from models.generation.folder import VideoFolder
from models.generation.request import VideoRequest
from tests.annotate.seeded import spread_sample
from tests.eval.commands import run
from tests.eval.networks import fixture, video_pair, write_checkpoint


@pytest.fixture(autouse=True)
def empty_hub(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))


@pytest.fixture(scope="module")
def room():
    return rendered_room(7, 32)


@pytest.fixture
def fitted(monkeypatch):
    """What each field was given. For speed none is fitted: all render the first frame."""
    calls = []

    def record(conditioning, video, left_out, seed, device):
        calls.append((conditioning, video, left_out))
        return conditioning.frames, video.frames[[0] * len(left_out)]

    monkeypatch.setattr(fits, "fit_and_render", record)
    return calls


def score(folder, videos, **options):
    """`videos` holds each video with its conditioning views, by name."""
    for name, (video, conditioning) in videos.items():
        write_views(folder / "videos", name, video)
        write_views(folder / "given", name, conditioning)
    return evaluate_consistency(
        folder / "videos", folder / "videos", conditioning=folder / "given", **options
    )


def test_true_frames_score_above_warped_ones_and_another_scene(shared_data, tmp_path, monkeypatch):
    monkeypatch.setattr(benchmark, "WARP_SHARE", 0.03)  # A pixel, in frames this small.
    true = benchmark.real_clip(shared_data / "clips", "2c80f9eb0d3b2bb4", 32)[range(9)]
    other = benchmark.other_scene(true)
    videos = {
        "true": (true, true[[0]]),
        "warped": (benchmark.warped(true), true[[0]]),
        "other": (other, true[[0]]),
        "own": (other, other[[0]]),
    }
    report = score(tmp_path, videos)
    rows = report["per_video"]
    for better, worse in (("true", "warped"), ("true", "other"), ("own", "other")):
        assert rows[better]["psnr"] > rows[worse]["psnr"] + 3
        assert rows[better]["ssim"] > rows[worse]["ssim"]
    assert rows["true"]["gain"] > 5 and report["degenerate"] == 0
    assert rows["own"]["conditioning_psnr"] > rows["other"]["conditioning_psnr"] + 6


def test_flat_frozen_and_blurred_videos_are_named(room, fitted, tmp_path, capsys):
    frames = {
        "flat": np.full_like(room.frames, 90),
        "frozen": room.frames[[0] + [5] * 15],
        "blurred": np.stack([cv2.GaussianBlur(frame, (0, 0), 1) for frame in room.frames]),
        "true": room.frames,
    }
    for name, each in frames.items():
        write_views(tmp_path / "videos", name, replace(room, frames=each))
        write_views(tmp_path / "given", name, room[[0]])
    options = "--reference", tmp_path / "videos", "--conditioning", tmp_path / "given"
    report = run(consistency, tmp_path / "videos", *options, "--workers", 1, folder=tmp_path)
    rows = report["per_video"]
    assert [rows[name]["degenerate"] for name in frames] == ["flat", "frozen", "blurred", None]
    assert rows["flat"]["psnr"] == 100 and rows["flat"]["gain"] == 0
    assert report["degenerate"] == 3 and report["fid"] is None
    assert report["failed"] == 3 and report["psnr"] > rows["true"]["psnr"]
    assert report["psnr_all"] == pytest.approx(rows["true"]["psnr"] / 4)
    printed = capsys.readouterr().out
    assert "3 of 4 videos are flat" in printed and "fid: not computed" in printed

    run(compare, *[tmp_path / "reports/report.json"] * 2, folder=tmp_path / "compared")
    assert capsys.readouterr().out.count("3 of 4 videos are flat") == 2
    sound = score(tmp_path / "sound", dict.fromkeys(frames, (room, room[[0]])))
    compared = compare.compare_runs(sound, report)
    assert compared["psnr_all"]["difference"] == pytest.approx(-3 / 4 * sound["psnr"])
    assert compared["psnr"]["difference"] > 0


def test_a_still_camera_or_a_plain_scene_is_no_failure(room, fitted, tmp_path):
    still, wall = room[[0] * 4], replace(room[[0] * 4], frames=np.full_like(room.frames[:4], 90))
    videos = {"still": (still, still[[0]]), "wall": (wall, wall[[0]]), "lost": (wall, still[[0]])}
    rows = score(tmp_path, videos)["per_video"]
    assert [(rows[name]["degenerate"], rows[name]["failed"]) for name in videos] == [
        ("frozen", False),
        ("flat", False),
        ("flat", True),
    ]


def test_two_runs_that_collapsed_throughout_do_not_tie(room, fitted, tmp_path):
    report = score(tmp_path, {"a": (replace(room, frames=room.frames[[0] * 16]), room[[0]])})
    assert compare.compare_runs(report, report)["psnr_all"] is None


@pytest.mark.parametrize(
    ("cameras", "given", "left_out"),
    [
        (range(16), [0], [2, 6, 10, 14]),
        (range(16), [0, 2, 7], [3, 8, 12]),
        (range(3), [0], [1]),
        ([0] * 6, [0, 2], [3]),
    ],
)
def test_no_conditioning_view_is_left_out(room, fitted, tmp_path, cameras, given, left_out):
    video = replace(room[cameras], frames=room.frames[: len(cameras)])
    report = score(tmp_path, {"a": (video, video[given])})
    ((conditioning, kept, hidden),) = fitted
    assert report["per_video"]["a"]["left_out"] == left_out
    assert np.array_equal(conditioning.frames, video.frames[given])
    assert np.array_equal(hidden.frames, video.frames[left_out])
    assert np.array_equal(kept.frames, np.delete(video.frames, left_out, axis=0))


def write_generated(folder, room):
    video, context = (
        batch.Views(
            batch.Cameras(views.camera_from_world[None], views.intrinsics[None]),
            torch.from_numpy(views.frames)[None],
        )
        for views in (room[range(8)], room[[12]])
    )
    given = batch.Batch(video, torch.tensor([8]), context)
    request = VideoRequest(given, np.arange(8), "reference cameras")
    VideoFolder(folder).add("test/a.1", request, 255 - video.frames, np.array([True, True]))


def test_the_output_of_generate_is_read(room, fitted, tmp_path):
    write_generated(tmp_path, room)
    assert list(evaluate_consistency(tmp_path)["per_video"]) == ["test/a.1"]
    evaluate_consistency(tmp_path / "targets/test/a.1.mp4", tmp_path / "cameras/test/a.1.txt")
    for conditioning, _, _ in fitted:
        assert np.array_equal(conditioning.frames, room.frames[[0, 12]])
        expected = room.camera_from_world[[0, 12]]
        np.testing.assert_allclose(conditioning.camera_from_world, expected, atol=1e-6)


def test_conditioning_views_of_another_world_are_refused(room, fitted, tmp_path):
    moved = replace(room, camera_from_world=relative_to_first(room.camera_from_world))
    for name, views in {"ours": room, "alike": room, "moved": moved}.items():
        write_generated(tmp_path / name, views)
    evaluate_consistency(tmp_path / "ours", conditioning=tmp_path / "alike/conditioning")
    with pytest.raises(InputError, match=r"a\.1\.txt: goes with the cameras in .*moved"):
        evaluate_consistency(tmp_path / "ours", conditioning=tmp_path / "moved/conditioning")


def test_a_cropped_conditioning_view_gets_the_intrinsics_of_its_crop(room, fitted, tmp_path):
    wide = replace(room, intrinsics=np.diag([9 / 16, 1, 1]) @ room.intrinsics)
    wide.intrinsics[:, 0, 2] = 0.5
    score(tmp_path, {"a": (wide, wide[[0]])})
    ((conditioning, _, _),) = fitted
    np.testing.assert_allclose(conditioning.intrinsics, room.intrinsics[:1], atol=1e-6)


def test_crops_and_long_videos_keep_their_cameras(fitted, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_FRAMES", 5)
    tour = render_tour(7, 9, 40, 80)
    wide = PosedFrames(tour.frames, tour.camera_from_world, tour.intrinsics)
    frames, intrinsics = resize_and_crop(wide.frames, wide.intrinsics, 40, 40)
    write_views(tmp_path, "a", replace(wide, frames=frames))
    write_views(tmp_path, "photo", wide[[0]])
    (tmp_path / "photo/0.png").rename(tmp_path / "photo.PNG")
    (tmp_path / "photo").rmdir()
    report = evaluate_consistency(
        tmp_path / "a", tmp_path / "a.txt", conditioning=tmp_path / "photo.txt", max_size=20
    )
    row, ((conditioning, kept, hidden),) = report["per_video"]["a"], fitted
    assert (row["frames"], row["size"], row["left_out"]) == (9, [20, 20], [4])
    assert np.array_equal(conditioning.frames[0], kept.frames[0])
    np.testing.assert_allclose(hidden.camera_from_world, wide.camera_from_world[[4]], atol=1e-6)
    np.testing.assert_allclose((conditioning + kept).intrinsics, intrinsics[:5], atol=1e-6)


def test_a_run_resumes_from_its_renders_unless_something_changed(room, fitted, tmp_path):
    first = score(tmp_path, {"a": (room, room[[0]])}, renders=tmp_path / "renders")
    assert cv2.imread(str(tmp_path / "renders/a.png")).shape == (2 * 32, 5 * 32, 3)

    def again(**options):
        return score(tmp_path, {}, renders=tmp_path / "renders", **options)

    assert again() == first and len(fitted) == 1
    (tmp_path / "renders/a.png").write_bytes((tmp_path / "renders/a.png").read_bytes()[:500])
    assert again() == first and len(fitted) == 2
    cv2.imwrite(str(tmp_path / "videos/a/1.png"), room.frames[0])
    again(), again(seed=1)
    assert len(fitted) == 4


def test_renders_replace_no_other_picture(room, fitted, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), room.frames[0])
    with pytest.raises(InputError, match=r"a\.png: a picture that --renders would replace"):
        score(tmp_path, {"a": (room, room[[0]])}, renders=tmp_path)
    assert np.array_equal(cv2.imread(str(tmp_path / "a.png")), room.frames[0])


def test_workers_keep_the_order_of_videos_and_their_death_is_told(
    room, fitted, tmp_path, monkeypatch
):
    monkeypatch.setattr(fits, "ProcessPoolExecutor", lambda count, *_: ThreadPoolExecutor(count))
    videos = {f"v{count}": (room[range(count)], room[[0]]) for count in range(3, 10)}
    rows = score(tmp_path, videos, workers=2)["per_video"]
    assert {name: f"v{row['frames']}" for name, row in rows.items()} == {
        name: name for name in videos
    }

    monkeypatch.setattr(fits, "fit_and_render", Mock(side_effect=BrokenExecutor))
    with pytest.raises(InputError, match="a worker died"):
        score(tmp_path, {}, workers=2)


def test_unlike_runs_are_not_compared(room, fitted, tmp_path):
    report = score(tmp_path, {"a": (room, room[[0]])})
    with pytest.raises(InputError, match="another size"):
        compare.compare_runs(report, score(tmp_path, {}, max_size=16))
    with pytest.raises(InputError, match="only one of the two"):
        compare.compare_runs(report, evaluate_videos(tmp_path / "videos", tmp_path / "videos"))
    with pytest.raises(InputError, match="other frames left out"):
        compare.compare_runs(report, score(tmp_path / "inner", {"a": (room, room[[0, 2]])}))
    with pytest.raises(InputError, match="other reference cameras"):
        compare.compare_runs(
            report, score(tmp_path / "back", {"a": (room[range(16)[::-1]], room[[15]])})
        )
    with_context = score(tmp_path / "last", {"a": (room, room[[0, 15]])})
    assert compare.compare_runs(report, with_context)["unlike_conditioning"] == ["a"]
    assert not compare.compare_runs(report, report)["unlike_conditioning"]


@pytest.mark.parametrize(
    ("removed", "cause"),
    [
        ("given/a.txt", r"given: holds no a\.txt"),
        ("given/a/1.png", r"a\.txt: has 2 poses for 1 in"),
        ("given/a", r"a\.txt: no folder of images"),
        ("given", "given: no such file"),
        ("videos/a/3.png", "has 3 frames and there are 4"),
    ],
)
def test_missing_input_is_named_before_any_fit(room, fitted, tmp_path, removed, cause):
    score(tmp_path, {"a": (room[range(4)], room[[0, 9]])})
    path = tmp_path / removed
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    with pytest.raises(InputError, match=cause):
        score(tmp_path, {})
    assert len(fitted) == 1


def test_what_cannot_be_scored_is_refused(room, tmp_path):
    with pytest.raises(InputError, match="has under the 3 frames"):
        score(tmp_path / "short", {"a": (room[range(2)], room[[0]])})
    with pytest.raises(InputError, match="at least 16 pixels"):
        score(tmp_path / "small", {"a": (room.shrunk(4), room[[0]])})
    with pytest.raises(InputError, match="give its cameras as --reference"):
        evaluate_consistency(tmp_path / "small/videos")
    with pytest.raises(InputError, match="--workers must be at least 1"):
        evaluate_consistency(tmp_path, workers=0)


def test_fid_has_the_features_of_pytorch_fid_and_loads_strictly(
    room, fitted, tmp_path, monkeypatch
):
    embed = fid.FrameEmbedder(write_checkpoint("inception", tmp_path), torch.device("cpu"))
    features = embed(torch.from_numpy(video_pair(0, count=2)[1]).permute(0, 3, 1, 2).float())
    assert spread_sample(features, 48) == pytest.approx(fixture("inception")["features"], abs=1e-4)

    torch.save({"fc.bias": torch.zeros(1000)}, tmp_path / "other.pth")
    with pytest.raises(InputError, match=r"other\.pth: tensors do not fit"):
        score(tmp_path, {"a": (room, room[[0]])}, inception_weights=tmp_path / "other.pth")

    # With a frame's brightness as its one feature, and renders all alike, FID is a mean square.
    monkeypatch.setattr(fid, "FEATURES", 1)
    monkeypatch.setattr(
        fid, "FrameEmbedder", lambda *_: lambda x: x.mean((1, 2, 3))[:, None].numpy()
    )
    report = score(tmp_path, {}, inception_weights=tmp_path / "other.pth")
    brightness = room.frames[2::4].mean(axis=(1, 2, 3))
    expected = (brightness.mean() - room.frames[0].mean()) ** 2 + brightness.var(ddof=1)
    assert report["fid"] == pytest.approx(expected, rel=1e-3)
