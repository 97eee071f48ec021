"""Validation, the average of the weights, progress and motion captions."""

import shutil
from dataclasses import replace

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import clipset
from clipset import InputError
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.samples import TrainingSamples
from clipset.video import read_video
from models.checkpoint import step_folder
from models.generation.from_image import image_requests
from models.generation.options import FromImage
from models.training.choices import chosen_model, chosen_recipe
from models.training.config import RunConfig
from models.training.job import train
from models.training.options import TrainOptions
from models.training.progress import StepProgress
from tests.models.runs import SIZE, logged, saved_tensors, validation_losses


def unaveraged(run, step):
    return load_file(step_folder(run, step) / "unaveraged.safetensors")


def test_the_model_is_the_average_and_a_short_runs_keeps_up(run):
    before, weights = saved_tensors(step_folder(run, 3)), unaveraged(run, 4)
    expected = {name: 4 / 13 * before[name] + 9 / 13 * weights[name] for name in weights}
    torch.testing.assert_close(saved_tensors(run), expected)
    assert not torch.equal(
        before["visual_stream.gate.weight"], weights["visual_stream.gate.weight"]
    )


def test_neither_the_average_nor_validation_changes_what_is_learned(data, training, run, tmp_path):
    last = train(data, tmp_path, replace(training, average_decay=0, steps=2))
    torch.testing.assert_close(saved_tensors(last), unaveraged(run, 2), rtol=0, atol=0)
    assert not (last / "unaveraged.safetensors").exists()
    train(data, tmp_path, training)
    torch.testing.assert_close(unaveraged(tmp_path, 4), unaveraged(run, 4), rtol=0, atol=0)


def test_the_average_never_stands_in_for_lost_weights(data, training, run, tmp_path):
    folder = shutil.copytree(step_folder(run, 3), step_folder(tmp_path, 3))
    (folder / "unaveraged.safetensors").unlink()
    with pytest.raises(InputError, match=r"unaveraged\.safetensors"):
        train(data, tmp_path, training)


def test_validation_is_the_same_after_resuming_on_a_grown_dataset(data, training, run, tmp_path):
    grown = shutil.copytree(data, tmp_path / "data")
    write_rows(grown, [tour_row(render_tour(9, 4, 32, 32), "new", split="test")])
    shutil.copytree(step_folder(run, 3), step_folder(tmp_path, 3))
    last = train(grown, tmp_path, replace(training, validate_every=9, micro_batch=1, loaders=1))
    assert set(RunConfig.read(last).validation_clips) == {"e", "unseen/d.1"}
    assert list(validation_losses(run)) == [2, 4]
    assert validation_losses(tmp_path) == {4: validation_losses(run)[4]}


def test_validation_has_the_same_noise_at_every_step_and_seed(data, training, tmp_path):
    """A new model predicts 0 whatever its seed, and at this rate goes on doing so."""
    still = replace(training, learning_rate=1e-30, validate_every=1, batch_size=1)
    train(data, tmp_path / "first", replace(still, steps=2))
    train(data, tmp_path / "second", replace(still, steps=1, seed=1))
    first, second = (validation_losses(tmp_path / name) for name in ("first", "second"))
    assert first[1] == first[2] == second[1] > 0
    assert len({event.value for event in logged(tmp_path / "first").Scalars("loss")}) == 2


def test_previews_show_held_out_clips(data, run):
    real = read_video(run / "samples/step-00000004.mp4")[0, SIZE:].astype(int)
    clips = clipset.open(data)

    def source(image):
        return min(clips, key=lambda c: abs(c.frames()[:, :, 8:40] - image).mean((1, 2, 3)).min())

    assert {source(real[:, :SIZE]).id, source(real[:, SIZE:]).id} == {"e", "unseen/d.1"}


def test_footage_that_was_trained_on_is_not_validated_on(training, tmp_path, capsys):
    tour = render_tour(0, 12, 32, 32, fps=3)
    rows = [tour_row(tour, "a", split="train"), tour_row(tour, "copy", split="test")]
    write_rows(tmp_path, [*rows, tour_row(render_tour(1, 2, 32, 32), "short", split="test")])
    train(tmp_path, tmp_path / "run", replace(training, steps=1, validate_every=1))
    printed = capsys.readouterr().out
    assert "Nothing held out can be validated on" in printed
    assert "Clips: 1 used, 1 held out, 1 too short.\n" in printed
    assert "Left out, with fewer than 3 frames: 1 clip (short)\n" in printed
    assert "stride of 10, so given shorter ones: 1 clip (a)\n" in printed


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_tells_the_time_left(monkeypatch, capsys, is_terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(is_terminal)))
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("models.training.progress.monotonic", iter([0, 500, 540]).__next__)
    progress = StepProgress(10, 102)
    progress.advance(11, 0.75)
    progress.advance(12, 0.25)
    progress.close()
    printed = capsys.readouterr().out
    assert "loss 0.5000, 40.00 s a step, 1:00:00 left" in printed
    assert ("\x1b[" in printed, "step 12/102: " in printed) == (is_terminal, not is_terminal)


def test_motion_captions_reach_training_and_generating(data, tmp_path):
    options = TrainOptions("implicit", "miniature", motion_caption=True)
    model = chosen_model(options)
    samples = TrainingSamples(data, chosen_recipe(options, model).sampling(model))
    assert "The camera " in samples[0]["caption"]
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    photo = FromImage(tmp_path / "a.png", "A room", ("pan-left",))
    request = image_requests(photo, 1, model).readers["a"]()
    assert request.batch.captions == ("A room. The camera pans left.",)
    for name in ("implicit", "3dim"):
        with pytest.raises(InputError, match="--motion-caption: this model reads no captions"):
            chosen_model(replace(options, model=name, preset="tiny"))
