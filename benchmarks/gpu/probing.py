"""Seeded weights, and the cost and the error of a piece of work."""

import math
from collections.abc import Callable, Mapping
from typing import TypeVar

import torch
from torch import Tensor

from benchmarks.measuring import ON_GPU, best_seconds, peak_bytes, reset_peak_bytes

Result = TypeVar("Result")


@torch.no_grad()
def seed(tensors: Mapping[str, Tensor], gain: float = 1.0) -> None:
    """Fill them where they lie, with values that keep a deep network's activations in range."""
    torch.manual_seed(0)
    for name, tensor in tensors.items():
        mean, deviation = 0.3 if name.endswith("gamma") else 0.0, 0.1
        if name.endswith("weight"):
            is_norm = tensor.ndim == 1
            mean, deviation = (1, 0.2) if is_norm else (0, gain / math.sqrt(tensor[0].numel()))
        tensor.normal_(mean, deviation)


def timed(run: Callable[[], Result], repeats: int = 2) -> tuple[Result, float, int]:
    """The result, the best seconds, and the peak bytes. A GPU's first run compiles and tunes."""
    latest: list[Result] = []

    def keep() -> None:
        latest.clear()
        latest.append(run())

    reset_peak_bytes()
    seconds = best_seconds(keep, repeats if ON_GPU else 1)
    return latest[0], seconds, peak_bytes()


def relative_error(found: Tensor, expected: Tensor) -> float:
    found, expected = found.detach().cpu().double(), expected.detach().cpu().double()
    return float((found - expected).norm() / expected.norm())
