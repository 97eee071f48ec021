"""Where a network runs, and in which precision."""

import gc

import torch


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it; emulated, it is slower than float32."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    native = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if native else torch.float32


def release_memory() -> None:
    """Give unused GPU memory back, for the next try and for a model that shares the GPU.

    Call it after an `except` block, not inside: there the traceback still holds the tensors.
    """
    gc.collect()
    torch.cuda.empty_cache()
