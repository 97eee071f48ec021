"""Seeded noise."""

from collections.abc import Sequence

import torch
from jaxtyping import Int
from torch import Tensor

Generators = torch.Generator | Sequence[torch.Generator]
"""CPU generators: one for the batch, or one for each video, which frees it of its neighbours."""
Timesteps = Int[Tensor, " batch"]


def draw_noise(shape: Sequence[int], generator: Generators, device: torch.device) -> Tensor:
    """Standard normal noise, drawn on the CPU so that a seed means the same on every device."""
    if isinstance(generator, torch.Generator):
        return torch.randn(tuple(shape), generator=generator).to(device)
    if len(generator) != shape[0]:
        raise ValueError(f"expected a generator for each of {shape[0]} videos: {len(generator)}")
    return torch.stack([draw_noise(shape[1:], each, device) for each in generator])
