"""DDIM sampling (Song et al., eq. 12 and 16) with classifier-free guidance."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from math import sqrt
from typing import Literal

import torch

from models.batch import Latents
from models.networks.noise import Generators, draw_noise
from models.settings import NOISE_LEVELS, SamplingSettings
from models.video_diffusion.schedule import SIGNAL_VARIANCE


def noise_levels(sampling: SamplingSettings) -> list[int]:
    """The levels at which the network runs, highest first."""
    steps = sampling.steps
    if sampling.spacing == "trailing":
        return [round(NOISE_LEVELS * step / steps) - 1 for step in range(steps, 0, -1)]
    return [NOISE_LEVELS // steps * step + 1 for step in reversed(range(steps))]


def guide(conditional: Latents, unconditional: Latents, sampling: SamplingSettings) -> Latents:
    """Guidance, rescaled as by Lin et al. (eq. 15 and 16) so that it does not overexpose."""
    guided = unconditional + sampling.guidance * (conditional - unconditional)
    wanted, found = (x.std(dim=(1, 2, 3, 4), keepdim=True) for x in (conditional, guided))
    # An untrained network predicts all zeros.
    return guided.lerp(guided * wanted / found.clamp(min=1e-12), sampling.guidance_rescale)


def sample_ddim(
    predict: Callable[[Latents, int], Latents],
    prediction: Literal["noise", "velocity", "clean"],
    shape: Sequence[int],
    sampling: SamplingSettings,
    generator: Generators,
    device: torch.device,
) -> Latents:
    """Walk from pure noise to level 0. `predict` takes the noisy latents and their level."""
    latents = draw_noise(shape, generator, device)
    for level, next_level in pairwise([*noise_levels(sampling), 0]):
        signal, next_signal = SIGNAL_VARIANCE[[level, next_level]].tolist()
        noise = predicted = predict(latents, level)
        if prediction == "clean":
            if next_level == 0:  # Level 0 still has a little noise, which need not be put back.
                return predicted
            noise = (latents - sqrt(signal) * predicted) / sqrt(1 - signal)
        elif prediction == "velocity":
            noise = sqrt(signal) * predicted + sqrt(1 - signal) * latents
        clean = (latents - sqrt(1 - signal) * noise) / sqrt(signal)
        fresh = sampling.eta**2 * (1 - next_signal) / (1 - signal) * (1 - signal / next_signal)
        latents = (
            sqrt(next_signal) * clean
            + sqrt(1 - next_signal - fresh) * noise
            + sqrt(fresh) * draw_noise(shape, generator, device)
        )
    return latents
