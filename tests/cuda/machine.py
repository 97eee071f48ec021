"""A machine that seems to have one GPU, without a compiler for it."""

from contextlib import ExitStack, contextmanager, nullcontext
from unittest.mock import patch

import torch
from torch.utils import checkpoint

from tests.cuda.tensors import GPU, PretendedCuda

ANSWERS = {
    "is_available": True,
    "device_count": 1,
    "current_device": 0,
    "is_bf16_supported": True,
    "is_current_stream_capturing": False,
    "get_device_name": "pretended GPU",
    "get_device_capability": (7, 5),
    "max_memory_allocated": 0,
    "memory_allocated": 0,
}
WITHOUT_EFFECT = "set_device", "synchronize", "reset_peak_memory_stats", "manual_seed_all"


class GpuGenerator(torch.Generator):
    """In place of `torch.Generator("cuda")`, which needs a driver."""

    device = GPU


class _AnyDevice(nullcontext):
    def __init__(self, _device):
        super().__init__()


@contextmanager
def pretended_gpu():
    """Within it, `cuda` is a device. Gives the `PretendedCuda` mode."""
    answers = ANSWERS | dict.fromkeys(WITHOUT_EFFECT)
    with ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(patch.object(torch.cuda, name, _always(answer)))
        for name in ("device", "device_of"):
            stack.enter_context(patch.object(torch.cuda, name, _AnyDevice))
        stack.enter_context(patch.object(torch.accelerator, "current_accelerator", _always(None)))
        stack.enter_context(patch.object(torch, "compile", _no_compiler))
        # Its record of a layer's tensors is made below the mode, where they are on the CPU.
        stack.enter_context(
            patch.dict(checkpoint._allowed_determinism_checks_to_fns, default=_shape_and_type)
        )
        stack.enter_context(_autocast_on_the_cpu())
        yield stack.enter_context(PretendedCuda())


@contextmanager
def _autocast_on_the_cpu():
    """The CPU's autocast does the work of CUDA's, and one asked for the CPU has no effect."""
    begin, is_enabled, dtype_of = (
        torch.autocast.__init__,
        torch.is_autocast_enabled,
        torch.get_autocast_dtype,
    )

    def redirected(self, device_type, dtype=None, enabled=True, cache_enabled=None):
        if device_type == "cuda":
            dtype = dtype or (dtype_of("cpu") if is_enabled("cpu") else torch.float16)
        else:
            dtype, enabled = dtype_of("cpu"), is_enabled("cpu")
        begin(self, "cpu", dtype, enabled, cache_enabled)

    with (
        patch.object(torch.autocast, "__init__", redirected),
        patch.object(torch, "is_autocast_enabled", lambda _="cuda": is_enabled("cpu")),
        patch.object(torch, "get_autocast_dtype", lambda _: dtype_of("cpu")),
    ):
        yield


def _shape_and_type(tensor):
    return {"shape": tensor.shape, "dtype": tensor.dtype}


def _always(answer):
    return lambda *_, **__: answer


def _no_compiler(*_, **__):
    raise RuntimeError("the pretended GPU has no compiler")
