"""Frozen weights in 16 bits, and running out of memory."""

from copy import deepcopy
from dataclasses import replace

import pytest
import torch

from clipset import InputError
from models.checkpoint import TrainableModel, load_trained
from models.generation.job import generate
from models.generation.options import GenerateOptions
from models.networks.layers import dtype_of
from models.training.frozen import narrow_frozen_weights
from models.training.job import train
from models.training.options import TrainOptions
from models.training.recipe import Recipe
from models.video_diffusion import VideoDiffusion
from tests.models.runs import on_pass, saved_tensors
from tests.models.samples import published_tensors, random_batch, seeded

OUT_OF_MEMORY = (
    "CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 23.5 GiB of "
    "which 1.2 GiB is free. Including non-PyTorch memory, this process has 22.3 GiB in use."
)


def weight_bytes(model):
    return sum(each.nbytes for each in model.parameters())


@pytest.mark.parametrize("learning", ["visual_stream", "query_transformer"])
def test_narrow_frozen_weights_change_no_bit_of_a_step(published, learning):
    wide = deepcopy(published("implicit"))
    wide.train_only([learning])
    narrow = deepcopy(wide)
    narrow_frozen_weights(TrainableModel(narrow, None, set(narrow.state_dict())), torch.bfloat16)
    results = []
    for model in (wide, narrow):
        with torch.autocast("cpu", torch.bfloat16):
            loss = model.loss(random_batch(model.settings, videos=1), seeded())
        results.append([loss, *torch.autograd.grad(loss, [*model.parts()[learning].parameters()])])
    torch.testing.assert_close(*results, rtol=0, atol=0)
    assert weight_bytes(narrow.unet) < 0.51 * weight_bytes(wide.unet)


def test_a_narrowed_run_saves_float32_and_still_fits_its_start(data, tmp_path, monkeypatch):
    torch.save({"module": published_tensors("cami2v")}, tmp_path / "cami2v.pt")
    options = TrainOptions("implicit", "miniature", "cami2v", str(tmp_path / "cami2v.pt"))
    options = replace(options, steps=1, batch_size=1, precision="bf16-mixed", sample_every=0)
    options = replace(options, context=(1, 1), checkpoint_gradients=False)
    dtypes, loss = set(), VideoDiffusion.loss

    def watched(model, *arguments):
        dtypes.add(dtype_of(model.unet))
        return loss(model, *arguments)

    monkeypatch.setattr(VideoDiffusion, "loss", watched)
    train(data, tmp_path / "narrow", options)
    assert dtypes == {torch.bfloat16}
    assert {each.dtype for each in saved_tensors(tmp_path / "narrow").values()} == {torch.float32}
    assert dtype_of(load_trained(tmp_path / "narrow").unet) == torch.float32


def test_frozen_weights_that_a_checkpoint_holds_stay_as_they_are(published):
    model = deepcopy(published("implicit"))
    borrowed = model.camera.state_dict(prefix="camera.")
    narrow_frozen_weights(TrainableModel(model, None, set(borrowed)), torch.float16)
    narrowed = {name for name, each in model.state_dict().items() if each.dtype == torch.float16}
    assert narrowed and narrowed <= borrowed.keys()


def test_running_out_of_memory_names_the_options_that_are_left(
    data, training, tmp_path, monkeypatch
):
    def overflow(_loss):
        raise torch.OutOfMemoryError(OUT_OF_MEMORY)

    on_pass(monkeypatch, 1, overflow)
    with pytest.raises(InputError) as caught:
        train(data, tmp_path, replace(training, batch_size=4, micro_batch=8))
    message = str(caught.value)
    assert "1.2 GiB is free); try --micro-batch 2, or --checkpoint-gradients True, or" in message
    assert Recipe(batch_size=8).memory_savings(processes=8) == []


@pytest.mark.parametrize(
    ("error", "advised"),
    [
        (torch.OutOfMemoryError(OUT_OF_MEMORY), True),
        (RuntimeError("CUDA error: out of memory\nFor debugging, see..."), True),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate`"), True),
        (RuntimeError("CUDA error: an illegal memory access was encountered"), False),
    ],
)
def test_generating_advises_however_the_memory_runs_out(error, advised, run, tmp_path, monkeypatch):
    def fail(*_):
        raise error

    monkeypatch.setattr(VideoDiffusion, "sample", fail)
    advice = "in generating.*; try --precision float16, or a GPU with more free memory"
    with pytest.raises(InputError, match=advice) if advised else pytest.raises(RuntimeError):
        generate(run, tmp_path, GenerateOptions(precision="float32"))
