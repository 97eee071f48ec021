"""The forward process: Stable Diffusion's noise schedule, and seeded noise."""

from collections.abc import Sequence
from typing import Literal

import torch
from jaxtyping import Float, Int
from torch import Tensor

from models.batch import Latents
from models.settings import NOISE_LEVELS

Generators = torch.Generator | Sequence[torch.Generator]
"""CPU generators: one for the batch, or one for each video, which frees it of its neighbours."""
Levels = Int[Tensor, " batch"]

_BETA_ROOTS = torch.linspace(
    0.00085**0.5, 0.012**0.5, NOISE_LEVELS, dtype=torch.float64, device="cpu"
)
SIGNAL_VARIANCE = torch.cumprod(1 - _BETA_ROOTS.square(), dim=0)  # Alpha-bar, at each level.


def draw_noise(shape: Sequence[int], generator: Generators, device: torch.device) -> Tensor:
    """Standard normal noise, drawn on the CPU so that a seed means the same on every device."""
    if isinstance(generator, torch.Generator):
        return torch.randn(tuple(shape), generator=generator).to(device)
    if len(generator) != shape[0]:
        raise ValueError(f"expected a generator for each of {shape[0]} videos: {len(generator)}")
    return torch.stack([draw_noise(shape[1:], each, device) for each in generator])


def draw_levels(
    count: int, density: Literal["uniform", "rising"], generator: torch.Generator
) -> Levels:
    """The greater of two uniform draws has a density that rises linearly."""
    draws = 2 if density == "rising" else 1
    return torch.randint(NOISE_LEVELS, (draws, count), generator=generator).amax(dim=0)


def signal_and_noise_scales(
    levels: Levels, device: torch.device
) -> tuple[Float[Tensor, "batch 1 1 1 1"], Float[Tensor, "batch 1 1 1 1"]]:
    variance = SIGNAL_VARIANCE[levels.cpu()].view(-1, 1, 1, 1, 1)
    return variance.sqrt().float().to(device), (1 - variance).sqrt().float().to(device)


def add_noise(clean: Latents, noise: Latents, levels: Levels) -> Latents:
    signal_scale, noise_scale = signal_and_noise_scales(levels, clean.device)
    return signal_scale * clean + noise_scale * noise


def velocity(clean: Latents, noise: Latents, levels: Levels) -> Latents:
    """The target of Salimans and Ho's v-prediction."""
    signal_scale, noise_scale = signal_and_noise_scales(levels, clean.device)
    return signal_scale * noise - noise_scale * clean
