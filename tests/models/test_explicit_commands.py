"""Training the Explicit Model, and generating with it from clips and from images."""

import json
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from PIL import Image

import clipset
import fdcomp
from clipset import InputError
from clipset.cameras import relative_to_first, scale_world
from clipset.formats.pose_file import read_pose_file
from clipset.masks import MaskLabel
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.samples import Split, Window
from clipset.store.layer_writer import LayerWriter, make_entry
from clipset.store.own_layers import encode_masks, mask_results
from clipset.video import read_video
from eval.generated import read_record
from models.cache3d import create_cache, mvsplat
from models.explicit.rendering import render_paths
from models.explicit.sources import cache_sources
from models.generation.from_clips import clip_requests
from models.generation.from_image import image_requests
from models.generation.job import generate
from models.generation.options import FromClips, FromImage, GenerateOptions
from models.presets import model_settings
from models.training.choices import chosen_recipe
from models.training.job import train
from models.training.options import TrainOptions
from tests.clipset.tiny_depth_models import write_model
from tests.models import runs
from tests.models.mvsplat_seeds import write_checkpoint
from tests.models.runs import FRAMES, SIZE, speck, write_settings


@pytest.fixture(scope="module")
def options(training, tmp_path_factory):
    model = write_settings(tmp_path_factory.mktemp("model") / "explicit.json", "explicit")
    return replace(training, model=model, context_from="covering")


@pytest.fixture(scope="module")
def run(data, options, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    with runs.one_thread():
        train(data, folder, replace(options, sample_every=4))
    return folder


@pytest.fixture
def photo(data, tmp_path):
    clip = clipset.open(data)["a"]
    Image.fromarray(clip.frames(0)).save(tmp_path / "photo.png")
    np.save(tmp_path / "depth.npy", 1000 * clip.depth(0))
    fdcomp.save(clip.depth(0), tmp_path / "depth.dep")
    return tmp_path / "photo.png"


def test_a_resumed_run_equals_an_unbroken_one(data, options, run, tmp_path):
    train(data, tmp_path, replace(options, steps=2))
    train(data, tmp_path, options)
    runs.assert_same_model(tmp_path, run)
    assert runs.saved_tensors(run)["context_encoder.enter.weight"].any()


def test_it_starts_from_a_camera_model_and_leaves_that_as_it_is(data, training, options, tmp_path):
    base = replace(training, model=write_settings(tmp_path / "base.json", "cami2v"), steps=2)
    train(data, tmp_path / "base", base)
    parts = "context_encoder", "rendering_encoder"
    added = replace(options, start=str(tmp_path / "base"), parts=parts, cache_latents=False)
    train(data, tmp_path / "run", added)
    before, after = (runs.saved_tensors(tmp_path / name) for name in ("base", "run"))
    assert all(torch.equal(after[name], tensor) for name, tensor in before.items())
    assert after["context_encoder.leave.0.weight"].any()


def test_the_thesis_preset_has_the_explicit_recipe():
    recipe = chosen_recipe(TrainOptions("explicit"), model_settings("explicit"))
    assert (recipe.steps, recipe.batch_size, recipe.gradient_clip) == (20_000, 32, 8)


def test_covering_context_keeps_the_targets_and_is_recorded(run, tmp_path):
    for strategy in ("after", "covering"):
        chosen = FromClips(clips=("e",), context=(2, 2), context_from=strategy)
        generate(run, tmp_path / strategy, GenerateOptions(chosen))
    after, covering = (
        Split.load(tmp_path / x / "split.json").windows["e"] for x in ("after", "covering")
    )
    assert covering.target == after.target
    assert not {*covering.context} & {*covering.target[1:]}
    assert read_video(tmp_path / "covering/generated/e.mp4").shape == (FRAMES, SIZE, SIZE, 3)


def test_a_frame_of_the_video_is_dropped_from_the_context(run, tmp_path, capsys):
    Split({"e": Window(range(0, 6, 2), (1, 4))}).save(tmp_path / "split.json")
    generate(run, tmp_path / "out", GenerateOptions(FromClips(split=tmp_path / "split.json")))
    assert "without 1 of its context views" in capsys.readouterr().out
    assert len(read_pose_file(tmp_path / "out/conditioning/e.txt")) == 2


@pytest.mark.parametrize(("name", "scale"), [("explicit", 1), ("explicit-mvsplat", 2)])
def test_depth_comes_with_the_cameras_that_it_agrees_with(tmp_path, name, scale):
    tour = render_tour(0, 6, SIZE, SIZE, fps=5)
    others = {"reference_camera_from_world": scale_world(tour.camera_from_world, 2)}
    write_rows(tmp_path, [tour_row(tour, "a", depth_cameras="estimated", **others)])
    split = Split({"a": Window(range(FRAMES), (5,))})
    batch = clip_requests(clipset.open(tmp_path), split, speck(name), "clip").readers["a"]().batch
    expected = scale_world(relative_to_first(tour.camera_from_world), scale)
    np.testing.assert_allclose(batch.video.cameras.camera_from_world[0], expected[:3], atol=1e-6)
    np.testing.assert_allclose(batch.context.cameras.camera_from_world[0], expected[5:], atol=1e-6)
    if name == "explicit":
        np.testing.assert_allclose(batch.video.depth[0], tour.depth[:1], rtol=0.005)
        np.testing.assert_allclose(batch.context.depth[0], tour.depth[5:], rtol=0.005)


def test_the_movers_of_a_clip_stay_out_of_its_cache(tmp_path):
    tour = render_tour(0, 6, SIZE, SIZE, fps=5)
    write_rows(tmp_path, [tour_row(tour, name) for name in ("busy", "old")])
    clips, masks = clipset.open(tmp_path), np.zeros(tour.depth.shape, np.uint8)
    masks[:, :, : SIZE // 2] = MaskLabel.MOVING
    writer = LayerWriter(clips.dataset, "masks", "")
    writer.add(make_entry(clips["busy"], mask_results([encode_masks(masks)]), {}))
    writer.flush()
    split = Split(dict.fromkeys(clips.ids, Window(range(FRAMES), ())))
    for name, read in clip_requests(clips, split, speck("explicit"), "clip").readers.items():
        batch = read().batch
        _, seen = render_paths(
            create_cache("gaussians"), cache_sources(batch), batch.video.cameras, SIZE
        )
        assert seen[0, 0].float().mean() == pytest.approx(0.5 if name == "busy" else 1, abs=0.06)
    for name, read in clip_requests(
        clips, split, speck("explicit-mvsplat"), "clip"
    ).readers.items():
        batch, cache = read().batch, Mock()
        cache.render.return_value = torch.zeros(1), torch.zeros(1)
        render_paths(cache, cache_sources(batch), batch.video.cameras, SIZE)
        assert cache.update.call_args.args[0].is_moving.float().mean() == 0.5 * (name == "busy")


def test_the_source_of_depth_is_recorded_and_never_mixed(run, tmp_path, capsys):
    views = FromClips(clips=("e",), context=(0, 0))
    clip = replace(views, depth_from="clip")
    for chosen in (views, clip):
        generate(run, out := tmp_path / chosen.depth_from, GenerateOptions(chosen))
        assert read_record(out / "generated/e.mp4").marks()["depth"] == chosen.depth_from
        assert ("1 view as a flat wall" in capsys.readouterr().out) == (chosen is views)
    with pytest.raises(InputError, match="--depth-from views, not clip"):
        generate(run, tmp_path / "views", GenerateOptions(clip))
    as_in_0_2_0 = json.loads((out / "settings.json").read_text())
    del as_in_0_2_0["depth_from"]
    (out / "settings.json").write_text(json.dumps(as_in_0_2_0))
    with pytest.raises(InputError, match="--depth-from clip, not views"):
        generate(run, out, GenerateOptions(views))
    generate(run, out, GenerateOptions(clip))


def test_every_model_is_scored_against_the_same_cameras_and_frames(run, data, training, tmp_path):
    tour, other = (render_tour(seed, 18, SIZE, SIZE, fps=5) for seed in (7, 8))
    reference = {"reference_camera_from_world": other.camera_from_world}
    write_rows(tmp_path / "data", [tour_row(tour, "a", depth_cameras="estimated", **reference)])
    implicit = train(data, tmp_path / "run", replace(training, steps=1))
    chosen = FromClips(tmp_path / "data", depth_from="clip")
    for name, model in {"explicit": run, "implicit": implicit}.items():
        generate(model, tmp_path / name, GenerateOptions(chosen))
    ours, theirs = (runs.contents(tmp_path / name) for name in ("explicit", "implicit"))
    for file in ("cameras/a.txt", "targets/a.mp4", "split.json"):
        assert ours[file] == theirs[file]
    our_record, their_record = (json.loads(each["records/a.json"]) for each in (ours, theirs))
    assert our_record == their_record | {"depth": "clip"}
    assert set(ours["conditioning/a.txt"].split()) <= set(theirs["conditioning/a.txt"].split())
    frames = list(Split.load(tmp_path / "explicit/split.json").windows["a"].target)
    cameras = read_pose_file(tmp_path / "explicit/cameras/a.txt").camera_from_world
    np.testing.assert_allclose(
        cameras, relative_to_first(other.camera_from_world[frames]), atol=1e-6
    )


def test_clips_without_depth_are_used_and_counted(options, tmp_path, capsys):
    tour = render_tour(0, 12, SIZE, SIZE)
    write_rows(tmp_path / "data", [tour_row(replace(tour, depth=0 * tour.depth), "flat")])
    train(tmp_path / "data", tmp_path / "run", replace(options, steps=1))
    generate(tmp_path / "run", tmp_path / "out", GenerateOptions(FromClips(depth_from="clip")))
    printed = capsys.readouterr().out
    assert "unless they only turn: 1 clip (flat)" in printed.partition("is saved")[0]
    assert "unless they only turn: 1 clip (" in printed
    assert len(read_video(tmp_path / "out/generated/flat.mp4")) == FRAMES


def test_an_image_needs_depth_unless_the_camera_only_turns(run, photo, tmp_path):
    with pytest.raises(InputError, match=r"photo\.png: .* needs its depth\. Give --depth"):
        generate(run, tmp_path, GenerateOptions(from_image=FromImage(photo, move="forward")))
    for move, depth in [("pan-left", None), ("forward", tmp_path / "depth.npy")]:
        given = FromImage(photo, move=move, depth=depth)
        generate(run, tmp_path / move, GenerateOptions(from_image=given))
        assert len(read_video(tmp_path / move / "generated/photo.mp4")) == FRAMES


@pytest.mark.parametrize("file", ["depth.npy", "depth.dep"])
def test_depth_is_cropped_like_its_image_and_scaled_for_a_move(data, photo, tmp_path, file):
    given = FromImage(photo, move="forward", depth=tmp_path / file)
    depth = image_requests(given, 1, speck("explicit")).readers["photo"]().batch.video.depth
    middle = clipset.open(data)["a"].depth(0)[:, 8:40]
    np.testing.assert_allclose(depth[0, 0], 3 * middle / np.median(middle), rtol=1e-5)
    with pytest.raises(InputError, match="this model reads none"):
        image_requests(given, 1, speck("implicit"))


def test_a_metric_model_gives_an_image_its_depth_in_the_poses_metres(photo, tmp_path):
    model = write_model(tmp_path / "model", "depth_pro", last_bias=0.25)
    tour = render_tour(0, FRAMES, 32, 48)
    tour.save(tmp_path, "path")
    given = FromImage(photo, poses=tmp_path / "path.txt", metric_model=model)
    depth = image_requests(given, 1, speck("explicit")).readers["photo"]().batch.video.depth
    np.testing.assert_allclose(depth, 4 * tour.intrinsics[0, 0, 0], rtol=1e-5)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (np.ones((4, 4, 3)), "expected one map"),
        (np.ones((48, 32)), "is 32x48 and its image 48x32"),
        (np.full((4, 4), np.nan), "holds no depth"),
        (np.array([{}]), "not a .npy or .dep file"),
    ],
)
def test_a_bad_depth_file_is_named(photo, tmp_path, content, cause):
    np.save(tmp_path / "bad.npy", content)
    with pytest.raises(InputError, match=rf"bad\.npy: {cause}"):
        image_requests(
            FromImage(photo, move="up", depth=tmp_path / "bad.npy"), 1, speck("explicit")
        )


def test_mvsplat_needs_its_weights_once_and_no_depth(data, options, photo, tmp_path):
    model = write_settings(tmp_path / "model.json", "explicit-mvsplat")
    options = replace(options, model=model, steps=1, batch_size=1, context=(1, 1))
    with pytest.raises(InputError, match=r"--mvsplat: .*re10k\.ckpt"):
        train(data, tmp_path / "run", options)
    file = write_checkpoint(tmp_path)
    tensors = mvsplat.load(file).state_dict()
    train(data, tmp_path / "run", replace(options, mvsplat=file))
    file.unlink()
    saved = runs.saved_tensors(tmp_path / "run")
    assert all(torch.equal(saved[f"mvsplat.{name}"], x) for name, x in tensors.items())
    moving = GenerateOptions(from_image=FromImage(photo, move="forward"), precision="bfloat16")
    generate(tmp_path / "run", tmp_path / "out", moving)
    assert len(read_video(tmp_path / "out/generated/photo.mp4")) == FRAMES
