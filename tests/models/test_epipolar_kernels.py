"""Epipolar attention as a GPU runs it: Triton's kernels, or plain torch in float32."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from models.networks.epipolar import eager
from models.networks.epipolar.tiled import attend_in_tiles
from models.networks.epipolar.trial import fused_steps
from tests.cuda.machine import pretended_gpu
from tests.models.kernel_errors import errors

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


@pytest.mark.parametrize("name", ["merge_kernel", "gradients_kernel"])
def test_a_kernel_compiles_for_the_tensor_cores_of_an_h100(fused, name, tmp_path, monkeypatch):
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource, compile

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    kernel, sizes = getattr(fused, name), {"WIDTH": 64, "CHANNELS": 64, "QUERIES": 64, "KEYS": 32}
    types = {
        "tile_queries": "*i64",
        "tile_keys": "*i64",
        "tile_visible": "*u8",
        "log2_scale": "fp32",
    }
    types |= dict.fromkeys(["query", "key", "value", "gradient"], "*bf16")
    types |= dict.fromkeys(["query_count", "key_count", "heads"], "i32")
    types |= dict.fromkeys(sizes, "constexpr")
    source = ASTSource(kernel, {each: types.get(each, "*fp32") for each in kernel.arg_names}, sizes)
    built = compile(source, GPUTarget("cuda", 90, 32), {"num_warps": fused.WARPS})
    assert ".f32.bf16.bf16" in built.asm["ptx"]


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
