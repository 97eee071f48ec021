"""The forward process: Stable Diffusion's noise schedule."""

from typing import Literal

import torch
from jaxtyping import Float
from torch import Tensor

from models.batch import Latents
from models.networks.noise import Timesteps
from models.settings import NOISE_LEVELS

_BETA_ROOTS = torch.linspace(
    0.00085**0.5, 0.012**0.5, NOISE_LEVELS, dtype=torch.float64, device="cpu"
)
SIGNAL_VARIANCE = torch.cumprod(1 - _BETA_ROOTS.square(), dim=0)  # Alpha-bar, at each level.


def draw_levels(
    count: int, density: Literal["uniform", "rising"], generator: torch.Generator
) -> Timesteps:
    """The greater of two uniform draws has a density that rises linearly."""
    draws = 2 if density == "rising" else 1
    return torch.randint(NOISE_LEVELS, (draws, count), generator=generator).amax(dim=0)


def signal_and_noise_scales(
    levels: Timesteps, device: torch.device
) -> tuple[Float[Tensor, "batch 1 1 1 1"], Float[Tensor, "batch 1 1 1 1"]]:
    variance = SIGNAL_VARIANCE[levels.cpu()].view(-1, 1, 1, 1, 1)
    return variance.sqrt().float().to(device), (1 - variance).sqrt().float().to(device)


def add_noise(clean: Latents, noise: Latents, levels: Timesteps) -> Latents:
    signal_scale, noise_scale = signal_and_noise_scales(levels, clean.device)
    return signal_scale * clean + noise_scale * noise


def velocity(clean: Latents, noise: Latents, levels: Timesteps) -> Latents:
    """The target of Salimans and Ho's v-prediction."""
    signal_scale, noise_scale = signal_and_noise_scales(levels, clean.device)
    return signal_scale * noise - noise_scale * clean
