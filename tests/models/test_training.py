import io
import shutil
import signal
from dataclasses import replace

import numpy as np
import pytest
import torch
from lightning.fabric import Fabric
from lightning.fabric.plugins import MixedPrecision
from PIL import Image

import clipset
from clipset import InputError
from clipset.samples import Sampling, Split, Window, load_sample
from clipset.store.storage.files import sole_writer
from clipset.video import read_video
from models.checkpoint import load_trained, saved_steps, step_folder
from models.presets import model_settings
from models.training.choices import chosen_recipe
from models.training.clips import recorded_footage
from models.training.config import RunConfig
from models.training.job import train
from models.training.latents import LatentCache
from models.training.options import TrainOptions
from models.training.recipe import Recipe
from tests.models import runs
from tests.models.runs import (
    FRAMES,
    SIZE,
    assert_same_model,
    contents,
    logged,
    on_pass,
    saved_tensors,
    speck,
)
from tests.models.samples import published_tensors


def losses(run):
    return [event.value for event in logged(run).Scalars("loss")]


def test_a_run_leaves_checkpoints_curves_and_videos(run):
    assert saved_steps(run) == [2, 3, 4]
    last, earlier = saved_tensors(run), saved_tensors(step_folder(run, 2))
    assert {name.partition(".")[0] for name in last} == set(runs.speck().trained_parts)
    assert not torch.equal(last["visual_stream.gate.weight"], earlier["visual_stream.gate.weight"])
    assert len(losses(run)) == 4
    assert read_video(run / "samples/step-00000004.mp4").shape == (FRAMES, 2 * SIZE, 2 * SIZE, 3)
    (sample,) = logged(run).Images("samples")
    assert Image.open(io.BytesIO(sample.encoded_image_string)).n_frames == FRAMES


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_and_resuming_is_exact(data, training, run, tmp_path, monkeypatch, number):
    handler = signal.getsignal(number)
    on_pass(monkeypatch, 3, lambda loss: signal.raise_signal(number) or loss)
    with pytest.raises(KeyboardInterrupt):
        train(data, tmp_path, training)
    assert saved_steps(tmp_path) == [2]
    assert signal.getsignal(number) == handler
    train(data, tmp_path, replace(training, loaders=1, checkpoint_gradients=True))
    assert_same_model(tmp_path, run)
    assert losses(tmp_path) == losses(run)


def test_a_save_that_was_cut_short_is_passed_over(data, training, run, tmp_path):
    shutil.copytree(step_folder(run, 3), step_folder(tmp_path, 3))
    shutil.copytree(step_folder(run, 2), tmp_path / "checkpoints/.unfinished")
    train(data, tmp_path, training)
    assert_same_model(tmp_path, run)


def test_a_diverging_step_spoils_no_checkpoint(data, training, tmp_path, monkeypatch):
    on_pass(monkeypatch, 3, lambda loss: loss * torch.nan)
    with pytest.raises(InputError, match="step 2: the gradient is not finite"):
        train(data, tmp_path, replace(training, save_every=1))
    assert saved_steps(tmp_path) == [1]


def test_float16_skips_an_overflow_and_resumes_with_its_scale(
    data, training, tmp_path, monkeypatch
):
    def with_float16(precision, plugins, **options):  # On a CPU, Lightning would take bfloat16.
        return Fabric(plugins=[plugins, MixedPrecision(precision, "cpu")], **options)

    monkeypatch.setattr("models.support.processes.Fabric", with_float16)
    on_pass(monkeypatch, 1, lambda loss: loss * torch.inf)
    for steps in (1, 2):
        last = train(data, tmp_path, replace(training, precision="16-mixed", steps=steps))
        assert RunConfig.read(last).loss_scaling["scale"] == 2**15
    assert all(tensor.isfinite().all() for tensor in saved_tensors(last).values())
    assert saved_tensors(last)["unet.head.convolution.weight"].any()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"batch_size": 4}, "--batch-size 2, not 4"),
        ({"preset": "tiny", "batch_size": 2}, r"another --model or --preset \(.*recipe\."),
        ({"parts": ("unet",)}, "--parts unet image_encoder .*, not unet"),
        ({"start": "elsewhere"}, "--start scratch"),
    ],
)
def test_resuming_with_other_options_is_refused(data, training, run, change, cause):
    before = contents(run)
    with pytest.raises(InputError, match=cause):
        train(data, run, replace(training, steps=5, **change))
    assert contents(run) == before


def test_resuming_on_other_clips_is_refused(data, training, run, tmp_path):
    (tmp_path / "ids.txt").write_text("a\n")
    with pytest.raises(InputError, match="was trained with clips"):
        train(data, run, replace(training, exclude=tmp_path / "ids.txt"))


def test_a_run_has_one_writer(data, training, run):
    with sole_writer(run, run / "lock"), pytest.raises(InputError, match="another run"):
        train(data, run, training)


def test_a_run_outlives_the_run_that_it_started_from(data, training, tmp_path):
    base, settings = tmp_path / "base", runs.write_settings(tmp_path / "base.json", "cami2v")
    train(data, base, replace(training, model=settings, steps=3))
    adding = replace(training, start=str(base), parts=("visual_stream",), steps=1)
    with pytest.raises(InputError, match="visual_stream: would stay random"):
        train(data, tmp_path / "run", replace(adding, parts=("unet",)))
    train(data, tmp_path / "run", adding)
    frozen = saved_tensors(base)
    shutil.rmtree(base)
    tensors = load_trained(tmp_path / "run").state_dict()
    assert all(torch.equal(tensors[name], tensor) for name, tensor in frozen.items())
    assert tensors["visual_stream.gate.weight"].any()


def test_a_published_start_is_borrowed_and_not_saved(data, tmp_path):
    torch.save(published_tensors("dynamicrafter"), tmp_path / "model.pt")
    weights = str(tmp_path / "model.pt")
    options = TrainOptions("motionctrl", "miniature", weights=weights, steps=1, sample_every=0)
    checkpoint = train(data, tmp_path / "run", replace(options, precision="bf16-mixed"))
    assert all(name.startswith("camera.") for name in saved_tensors(checkpoint))
    assert load_trained(checkpoint).unet.head.convolution.weight.any()
    assert not recorded_footage(checkpoint).is_complete


def test_cached_latents_are_the_frames_own(data, run, tmp_path):
    autoencoder, clips = load_trained(run).autoencoder, clipset.open(data)
    cache = LatentCache(tmp_path, autoencoder, SIZE)
    cache.add(clips["a"])
    sample = load_sample(clips["a"], Window(range(3, 12, 4)), Sampling(size=(SIZE, SIZE)))
    expected = autoencoder.encode(sample["target"]["frames"].movedim(1, -1)[None])[0]
    error = cache.read(clips["a"])[3:12:4] - expected
    assert error.norm() < 0.05 * expected.norm()
    assert clips["a"] in cache
    assert clips["b"] not in cache
    assert clips["a"] not in LatentCache(tmp_path, autoencoder, 2 * SIZE)
    autoencoder.network.quant_conv.bias.data += 1
    assert clips["a"] not in LatentCache(tmp_path, autoencoder, SIZE)


def test_the_thesis_preset_has_the_published_recipe():
    recipe = chosen_recipe(TrainOptions("implicit"), model_settings("implicit"))
    assert (recipe.steps, recipe.batch_size, recipe.precision) == (50_000, 64, "16-mixed")
    assert recipe.gradient_clip == 8
    assert recipe.rate_at(0) == recipe.rate_at(49_999) == 1e-4


def test_the_tiny_camera_encoder_learns_slowly_lest_it_explode(data, training, tmp_path):
    train(data, tmp_path, replace(training, preset="tiny", batch_size=1, steps=5, save_every=4))
    before, after = saved_tensors(step_folder(tmp_path, 4)), saved_tensors(tmp_path)
    encoder, unet = (
        max((after[name] - before[name]).abs().max() for name in after if name.startswith(part))
        for part in ("camera.encoder.", "unet.")
    )
    assert 0 < encoder < 0.06 * unet


def test_the_rate_rises_holds_and_falls():
    recipe = Recipe(steps=8, learning_rate=1, warmup_steps=1, decay_share=0.5)
    rates = [recipe.rate_at(step) for step in range(8)]
    np.testing.assert_allclose(rates, [0.5, 1, 1, 1, 1, 0.75, 0.5, 0.25])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model": "best"}, "best: no such model"),
        ({"steps": 0}, "--steps must be at least 1"),
        ({"parts": ("autoencoder",)}, "autoencoder cannot learn"),
        ({"test_share": 1}, "--test-share must be at least 0 and below 1"),
        ({"test_share": 0.5}, "is divided already, by its test folder"),
        ({"parts": ("wings",)}, "wings: the model has no such part"),
        ({"start": "absent"}, "absent: neither a checkpoint"),
        ({"model": "implicit", "start": "scratch"}, "CLIP cannot be learned"),
        ({"stride": (3, 1)}, "stride must be"),
    ],
)
def test_bad_options_are_named(data, training, tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        train(data, tmp_path, replace(training, **change))


@pytest.mark.parametrize(
    ("clip_id", "printed"), [("a", "Clips: 2 used"), ("absent", "so it excludes nothing")]
)
def test_files_are_read_as_people_save_them(data, training, tmp_path, capsys, clip_id, printed):
    Split({clip_id: Window(range(3))}).save(tmp_path / "SPLIT.JSON")
    model = tmp_path / "MODEL.JSON"
    model.write_text(speck("dynamicrafter").to_json(), encoding="utf-8-sig")
    options = replace(training, model=str(model), exclude=tmp_path / "SPLIT.JSON", steps=1)
    train(data, tmp_path / "run", options)
    assert printed in capsys.readouterr().out


def test_a_shard_that_is_damaged_in_the_run_costs_no_step(
    data, training, run, tmp_path, monkeypatch
):
    copy = shutil.copytree(data, tmp_path / "data")
    (shard,) = (copy / "shards").glob("*.parquet")
    whole = shard.read_bytes()
    on_pass(monkeypatch, 2, lambda loss: shard.write_bytes(bytes(len(whole))) and loss)
    with pytest.raises(InputError, match=shard.name):
        train(copy, tmp_path / "run", replace(training, loaders=1))
    assert saved_steps(tmp_path / "run") == [1]
    shard.write_bytes(whole)
    train(copy, tmp_path / "run", training)
    assert_same_model(tmp_path / "run", run)
