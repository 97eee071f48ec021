"""The devices at hand, and the number type in which each is fast."""

import torch


def fastest_dtype(device: torch.device) -> torch.dtype:
    """A CPU without instructions for bfloat16 emulates it, far more slowly than float32."""
    if device.type == "cuda":
        return torch.float16
    abilities = torch.cpu.get_capabilities()
    is_native = any(abilities.get(name) for name in ("avx512_bf16", "amx_bf16"))
    return torch.bfloat16 if is_native else torch.float32
