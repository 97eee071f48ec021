"""Diffusion in continuous log-SNR: the forward process, and the ancestral sampler that undoes it.

At log-SNR l, a noisy image is sqrt(sigmoid(l)) image + sqrt(sigmoid(-l)) noise.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from jaxtyping import Float
from torch import Tensor

from models.networks.noise import Generators, draw_noise

Images = Float[Tensor, "batch height width 3"]
"""Clean ones lie in [-1, 1]."""
LogSnr = Float[Tensor, " batch"]

MAX_LOG_SNR = 20.0


def cosine_log_snr(times: Float[Tensor, " time"], shift: float = 0.0) -> LogSnr:
    """The cosine schedule, which falls from `MAX_LOG_SNR` at time 0 to its negative at time 1."""
    first, last = (math.atan(math.exp((shift - end) / 2)) for end in (MAX_LOG_SNR, -MAX_LOG_SNR))
    return (shift - 2 * torch.tan(first + (last - first) * times.double()).log()).float()


def scales(log_snr: LogSnr) -> tuple[Float[Tensor, "batch 1 1 1"], Float[Tensor, "batch 1 1 1"]]:
    """Those of the signal and of the noise."""
    log_snr = log_snr.view(-1, 1, 1, 1)
    return log_snr.sigmoid().sqrt(), (-log_snr).sigmoid().sqrt()


def sample_ancestrally(
    denoise: Callable[[Images, LogSnr], Images],
    shape: Sequence[int],
    schedule: Float[Tensor, " step"],
    generator: Generators,
    device: torch.device,
) -> Images:
    """Call `denoise`, which estimates the clean images, once at each of the rising log-SNRs."""
    schedule, noisy = schedule.to(device), draw_noise(shape, generator, device)
    for now, then in pairwise(schedule):
        # The posterior q(z_then | z_now, clean) of Kingma et al., "Variational Diffusion Models".
        (signal, _), (next_signal, next_noise) = scales(now), scales(then)
        renewed = -torch.expm1(now - then)
        clean = denoise(noisy, now.expand(len(noisy)))
        mean = next_signal * ((now - then).exp() * noisy / signal + renewed * clean)
        noisy = mean + next_noise * renewed.sqrt() * draw_noise(shape, generator, device)
    return denoise(noisy, schedule[-1].expand(len(noisy)))  # The last step adds no noise.
