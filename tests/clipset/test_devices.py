"""The precision that each kind of hardware gets."""

from contextlib import nullcontext

import pytest
import torch

from clipset.support.devices import fastest_dtype


@pytest.mark.parametrize(
    ("kind", "is_native", "usual", "for_video_models"),
    [
        ("cpu", True, torch.bfloat16, torch.bfloat16),
        ("cpu", False, torch.float32, torch.float32),
        ("cuda", True, torch.bfloat16, torch.float16),
        ("cuda", False, torch.float16, torch.float16),
    ],
)
def test_bfloat16_is_never_emulated(monkeypatch, kind, is_native, usual, for_video_models):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": is_native})
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(
        torch.cuda,
        "is_bf16_supported",
        lambda including_emulation: including_emulation or is_native,
    )
    assert fastest_dtype(torch.device(kind)) == usual
    assert fastest_dtype(torch.device(kind), float16_on_gpu=True) == for_video_models
