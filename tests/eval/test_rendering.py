from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import clipset
from annotate import load_geometry
from clipset.formats.pose_file import read_pose_file
from clipset.images import resize
from clipset.masks import MaskLabel
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.room.tour import Tour
from clipset.store.layer_writer import LayerWriter, make_entry
from clipset.store.own_layers import encode_masks, mask_results
from clipset.video import write_video
from eval import rendering
from eval.novel_views.inputs import load_input
from eval.novel_views.protocol import Protocol
from models.cache3d import Views, create_cache
from tests.annotate.footage import read_clip
from tests.eval.commands import run
from tests.eval.networks import write_checkpoint

SMALL = ("--size", 32)
WINDOWS = ["card_long_0-15_16", "card_long_16-31_32"]
LONG = (*SMALL, "--clips", "card/long")


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    tour = render_tour(0, 40, 32, 32, fps=15)
    lengths = {"card/long": 40, "short": 6, "pair": 2}
    rows = (
        tour_row(
            type(tour)(*(each[:count] for each in vars(tour).values() if each is not None)), clip_id
        )
        for clip_id, count in lengths.items()
    )
    folder = tmp_path_factory.mktemp("rooms")
    write_rows(folder, rows)
    return folder


def save_frames(folder, frames):
    folder.mkdir(parents=True)
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / f"{number}.png")


def test_the_table_and_the_picture(dataset, tmp_path, capsys):
    report = run(rendering, dataset, *SMALL, "--picture", tmp_path / "a/b.png", folder=tmp_path)
    methods = report["methods"]
    assert list(methods) == ["gaussians", "points", "tsdf", "copy"]
    assert list(report["per_window"]) == [*WINDOWS, "short_0-4_5"]
    assert (report["too_short"], report["short_windows"]) == (["pair"], 1)
    assert not report["without_depth"]
    assert report["psnr"] == methods["gaussians"]["psnr"] > methods["copy"]["psnr"] + 3
    assert report["ssim"] > methods["points"]["ssim"] > methods["copy"]["ssim"]
    assert report["seconds"] > 0 and report["memory_mib"] > 0 and 0.9 < report["coverage"] <= 1
    assert "TSDF voxel grid" in capsys.readouterr().out
    assert np.asarray(Image.open(tmp_path / "a/b.png")).std() > 20

    frames = clipset.open(dataset)["card/long"].frames()[16:33] / 255
    nearest = frames[[0] * 8 + [16] * 7]
    by_hand = -10 * np.log10(((nearest - frames[1:16]) ** 2).mean(axis=(1, 2, 3)))
    assert report["per_window"][WINDOWS[1]]["copy"]["psnr"] == pytest.approx(by_hand.mean())


def test_gaussians_meet_their_targets_on_real_footage(shared_data, tmp_path):
    """One of the clip's 11 windows, with cameras and depth from its 17 frames alone."""
    frames, reference = read_clip(shared_data, "018f7907401f2fef", slice(80, 97))
    found = load_geometry("sfm")(frames, reference.intrinsics)
    depth = np.stack([resize(each, *frames.shape[1:3], nearest=True) for each in found.depth])
    tour = Tour(
        frames=frames,
        depth=depth,
        camera_from_world=found.camera_from_world,
        intrinsics=found.intrinsics,
        timestamps_us=reference.timestamps_us,
    )
    write_rows(tmp_path, [tour_row(tour, "house")])
    report = rendering.evaluate_rendering(tmp_path, caches=["gaussians"])
    assert report["psnr"] > max(26, report["methods"]["copy"]["psnr"] + 5)
    assert report["ssim"] > 0.85


def test_clips_without_depth_are_named(tmp_path, capsys):
    pan = render_tour(0, 4, 32, 32, path="pan")
    write_rows(tmp_path / "data", [tour_row(replace(pan, depth=0 * pan.depth), "pan")])
    report = run(rendering, tmp_path / "data", *SMALL, folder=tmp_path)
    assert report["without_depth"] == ["pan"] and report["methods"]["points"]["coverage"] == 0
    assert "Without depth: 1 clip, such as pan" in capsys.readouterr().out


def test_the_dataset_may_be_a_url(dataset, tmp_path, monkeypatch):
    datasets = {"s3://bucket/rooms": clipset.open(dataset)}
    monkeypatch.setattr(rendering, "open_some_clips", lambda name, subset: datasets[name])
    assert run(rendering, *datasets, *LONG, "--caches", "points", folder=tmp_path)["windows"] == 2


def test_an_export_is_enough_to_score_as_the_cache_does(dataset, tmp_path):
    task, drawn = tmp_path / "task", tmp_path / "drawn"
    assert run(rendering, dataset, *LONG, "--export", task, folder=tmp_path)["windows"] == 2
    assert len(list(task.rglob("*.png"))) == 4
    for skipped, name in enumerate(WINDOWS):  # With the first frame, and without it.
        images = [Image.open(task / "conditioning" / name / f"{each}.png") for each in (0, 1)]
        given, path = (
            read_pose_file(task / each / f"{name}.txt") for each in ("conditioning", "cameras")
        )
        depth, cache = np.load(task / "depth" / f"{name}.npy"), create_cache()
        cache.update(Views(np.stack(images), given.camera_from_world, given.intrinsics, depth))
        frames = cache.render(path.camera_from_world, path.intrinsics, 32, 32).frames
        save_frames(drawn / name, (frames[skipped:] * 255).round().byte().numpy())
    report = run(
        rendering, dataset, *LONG, "--caches", "gaussians", "--score", drawn, folder=tmp_path
    )
    assert report["method"] == f"{drawn}/"
    assert report["psnr"] == pytest.approx(report["methods"]["gaussians"]["psnr"], abs=0.05)


@pytest.mark.parametrize(
    ("names", "shape", "cause"),
    [
        (WINDOWS[:1], (16, 32, 32), f"lacks 1 of 2 windows, such as {WINDOWS[1]}"),
        (WINDOWS, (17, 32, 32), "has 17 frames, not 16"),
        (WINDOWS, (16, 32, 48), "is 48x32, not 32x32"),
    ],
)
def test_frames_that_do_not_fit_are_refused(dataset, tmp_path, names, shape, cause):
    for name in names:
        frames = np.zeros((*shape, 3), np.uint8)
        write_video(tmp_path / f"{name}.mp4", frames, np.arange(len(frames)) * 40_000)
    with pytest.raises(SystemExit, match=cause):
        run(rendering, dataset, *LONG, "--score", tmp_path, folder=tmp_path)


def test_lpips_joins_where_its_weights_are(dataset, tmp_path):
    weights = write_checkpoint("alexnet", tmp_path)
    options = ("--clips", "short", "--caches", "points", "--alexnet-weights", weights)
    report = run(rendering, dataset, *SMALL, *options, folder=tmp_path)
    assert report["lpips"] > 0 and not report["not_computed"]


def test_outside_context_is_repeatable_and_never_in_the_window(dataset):
    clips = list(clipset.open(dataset))
    tasks, again = (Protocol("outside", stride=1).tasks(clips) for _ in range(2))
    assert [task.window for task in tasks] == [task.window for task in again] != []
    for task in tasks:
        target, context = task.window.target, task.window.context
        assert task.clip.id == "card/long" and len(target) == 16 and 1 <= len(context) <= 4
        assert all(each < target[0] - 4 or each > target[-1] + 4 for each in context)


def test_a_stride_shrinks_to_fit_the_clip(dataset):
    (task,) = Protocol(stride=8).tasks([clipset.open(dataset)["card/long"]])
    assert (task.window.target, task.given) == (range(0, 32, 2), (0, 32))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--clips", "absent"], "clip absent is not there"),
        (["--clips", "short", "--context", "outside"], "no clip is long enough"),
        (["--size", 8], "--size must be from 32"),
        (["--windows", 0], "--windows must be at least 1"),
        (["--picture", "a.txt"], "a.txt: a picture's name must end in"),
        (["--caches", "mvsplat"], "MVSplat needs its weights"),
        (["--export", "a", "--score", "b"], "does not go with --score"),
    ],
)
def test_bad_options_are_refused(dataset, tmp_path, arguments, cause):
    with pytest.raises(SystemExit, match=cause):
        run(rendering, dataset, *arguments, folder=tmp_path)


def test_a_cache_is_told_what_moves_in_the_given_frames(tmp_path):
    write_rows(tmp_path, [tour_row(render_tour(0, 4, 32, 32), "busy")])
    clips, masks = clipset.open(tmp_path), np.full((4, 32, 32), MaskLabel.SKY, np.uint8)
    masks[0, :8] = masks[-1, :, :4] = MaskLabel.MOVING
    writer = LayerWriter(clips.dataset, "masks", "")
    writer.add(make_entry(clips[0], mask_results([encode_masks(masks)]), {}))
    writer.flush()
    (task,) = Protocol().tasks([clips[0]])
    inputs, _ = load_input(task, 32, torch.device("cpu"))
    np.testing.assert_array_equal(inputs.given.is_moving, masks[[0, -1]] == MaskLabel.MOVING)
