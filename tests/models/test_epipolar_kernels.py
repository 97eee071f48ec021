"""Epipolar attention as a GPU runs it: Triton's kernels, or plain torch in float32."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from models.networks.epipolar import eager
from models.networks.epipolar.tiled import attend_in_tiles
from models.networks.epipolar.trial import fused_steps
from tests.cuda.machine import pretended_gpu
from tests.models.kernel_errors import attend_with, errors

CPU, GPU = torch.device("cpu"), torch.device("cuda", 0)


@pytest.fixture(autouse=True)
def _untried():
    fused_steps.cache_clear()
    yield
    fused_steps.cache_clear()


@pytest.fixture
def fused():
    return pytest.importorskip("models.networks.epipolar.fused")


def test_the_interpreted_kernels_give_dense_attention_and_its_gradients(fused):
    output = subprocess.check_output(
        [sys.executable, "-m", "tests.models.kernel_errors"],
        env=os.environ | {"TRITON_INTERPRET": "1"},
        cwd=Path(__file__).parents[2],
    )
    single, half = json.loads(output)
    assert max(single) < 1e-5
    assert max(half) < 2 * torch.finfo(torch.float16).eps


def test_each_kernel_compiles_once_for_the_tensor_cores_of_an_h100(fused, tmp_path, monkeypatch):
    """Through Triton's own launcher, up to the point where it would need the card."""
    import triton
    from triton.backends.compiler import GPUTarget

    card = SimpleNamespace(
        get_current_device=lambda: "h100",
        get_current_stream=lambda _: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
    )
    built, run = set(), triton.JITFunction.run
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(triton.runtime.driver, "_active", card)
    monkeypatch.setattr(
        triton.JITFunction,
        "run",
        lambda *given, **named: built.add(run(*given, **named | {"warmup": True})),
    )
    errors(partial(attend_with, fused), torch.bfloat16, 64, CPU)
    assert sorted(kernel.name for kernel in built) == ["gradients_kernel", "merge_kernel"]
    assert all(".f32.bf16.bf16" in kernel.asm["ptx"] for kernel in built)


def test_kernels_that_fail_give_way_to_scores_in_float32(fused, monkeypatch):
    def no_compiler(*_):
        raise RuntimeError("Failed to find C compiler")

    monkeypatch.setattr(fused, "merge", no_compiler)
    with pretended_gpu(), pytest.warns(UserWarning, match="slower.*C compiler"):
        found = errors(attend_in_tiles, torch.bfloat16, 64, GPU)
    assert max(found) < 0.002


def test_kernels_that_give_wrong_gradients_are_not_used(fused, monkeypatch):
    monkeypatch.setattr(fused, "merge", eager.merge)
    monkeypatch.setattr(fused, "add_gradients", lambda *_: None)
    with pytest.warns(UserWarning, match="off by"):
        assert fused_steps(CPU, torch.float32, 16) is None


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_the_kernels_on_a_gpu(dtype):
    assert fused_steps(GPU, dtype, 64)
    assert max(errors(attend_in_tiles, dtype, 64, GPU)) < max(2 * torch.finfo(dtype).eps, 1e-5)
