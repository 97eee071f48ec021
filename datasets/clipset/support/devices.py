"""Where a network runs, and in which precision. Importing this imports torch."""

import gc
from contextlib import AbstractContextManager

import torch


def default_device() -> torch.device:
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


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    # Processors with AMX have these instructions too.
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
