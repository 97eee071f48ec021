"""The checkpoint format. The golden run was saved by version 1, and must never be made anew."""

import json
import shutil
from dataclasses import replace

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from clipset import InputError
from models.checkpoint import find_checkpoint, load_trained, saved_steps, step_folder
from models.training.config import RunConfig
from models.training.job import train
from tests.annotate.seeded import spread_sample
from tests.models import runs
from tests.models.samples import FIXTURES, random_batch, seeded

GOLDEN = FIXTURES / "run_v1"


def sampled_values(model):
    return spread_sample(model.sample_latents(random_batch(model.settings), seeded()).numpy(), 12)


def test_the_golden_checkpoint_samples_as_it_did(training):
    expected = json.loads((GOLDEN / "sampled.json").read_text())
    found = sampled_values(load_trained(GOLDEN, training.weights))
    assert found.tolist() == pytest.approx(expected, abs=2e-3)


def test_the_golden_run_resumes(data, training, run, tmp_path):
    shutil.copytree(GOLDEN, tmp_path, dirs_exist_ok=True)
    # The clips' fingerprint depends on the video encoder's version, so it is taken from a new run.
    folder = step_folder(tmp_path, 2)
    config, clips = RunConfig.read(folder), RunConfig.read(step_folder(run, 4)).clips
    (folder / "training.json").write_text(replace(config, clips=clips).to_json())
    last = train(
        data, tmp_path, replace(training, start=config.start, parts=("visual_stream",), steps=3)
    )
    assert saved_steps(tmp_path) == [2, 3]
    with safe_open(last / "optimizer-0.safetensors", "pt") as moments:
        assert moments.get_tensor("visual_stream.queries/step") == 3
    before, average = runs.saved_tensors(folder), runs.saved_tensors(last)
    weights = load_file(last / "unaveraged.safetensors")
    torch.testing.assert_close(average, {x: before[x].lerp(weights[x], 0.75) for x in before})
    assert all(average[name].equal(before[name]) for name in before if name.startswith("unet."))


def test_other_frozen_weights_are_refused(run, tmp_path):
    other = runs.write_autoencoder(tmp_path / "other.safetensors", "other")
    with pytest.raises(
        InputError, match=r"other frozen weights than those of .*other\.safetensors"
    ):
        load_trained(run, other)


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        (None, "not a checkpoint that c2v train wrote"),
        ({"c2v": "[]"}, "not a checkpoint that c2v train wrote"),
        ({"c2v": '{"version": 2}'}, "has format version 2"),
        ({"c2v": '{"version": 1}'}, "architecture: Field required"),
    ],
)
def test_a_foreign_file_is_named(tmp_path, header, cause):
    save_file({"x": torch.zeros(1)}, tmp_path / "x.safetensors", header)
    with pytest.raises(InputError, match=rf"x\.safetensors: {cause}"):
        load_trained(tmp_path / "x.safetensors")


def test_a_truncated_file_is_named(run, tmp_path):
    (tmp_path / "x.safetensors").write_bytes(find_checkpoint(run).read_bytes()[:-1])
    with pytest.raises(InputError, match=r"x\.safetensors: not a whole safetensors file"):
        load_trained(tmp_path / "x.safetensors")
