"""Where a network runs, and in which precision. Importing this imports torch."""

import gc
import os
import socket
from contextlib import AbstractContextManager

import torch

from clipset.errors import InputError
from clipset.support.weights import first_line


def default_device() -> torch.device:
    """C2V_REQUIRE_GPU is set in a process that was given a GPU, where a CPU would seem to hang."""
    if os.environ.get("C2V_REQUIRE_GPU"):
        _require_gpu()
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def describe_device(device: torch.device) -> str:
    """For the record of a measurement."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{torch.get_num_threads()} CPU threads"


def fastest_dtype(device: torch.device, *, float16_on_gpu: bool = False) -> torch.dtype:
    """bfloat16 where the hardware has it; emulated, it is slower than float32.

    `float16_on_gpu` is for networks that were trained in float16, as the video models were.
    """
    if device.type == "cuda":
        return torch.float16 if float16_on_gpu or not _has_bfloat16(device) else torch.bfloat16
    return torch.bfloat16 if _has_bfloat16(device) else torch.float32


def without_tensorfloat32() -> AbstractContextManager[None]:
    """For a block that scores: a GPU's quick convolutions would move the third digit."""
    return torch.backends.cudnn.flags(enabled=True, allow_tf32=False)


def release_memory() -> None:
    """Give unused GPU memory back, for the next try and for a model that shares the GPU.

    Call it after an `except` block, not inside: there the traceback still holds the tensors.
    """
    gc.collect()
    torch.cuda.empty_cache()


def _require_gpu() -> None:
    """Only a kernel that has run shows that the driver and the card suit this build of torch."""
    try:
        torch.ones(1, device="cuda").item()
    except (RuntimeError, AssertionError) as error:  # The latter from a build without CUDA.
        raise InputError(
            f"torch {torch.__version__} cannot use the GPU that it was given on "
            f"{socket.gethostname()}: {first_line(error).rstrip('.')}. Update the driver, "
            "install a torch that is built for this driver and card, or pass --device cpu"
        ) from None


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    # Processors with AMX have these instructions too.
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
