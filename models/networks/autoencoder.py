"""Stable Diffusion's autoencoder, frame by frame."""

from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor, nn

from clipset.errors import InputError
from clipset.support.devices import fastest_dtype
from models.batch import Frames, Latents
from models.networks.layers import device_of, dtype_of
from models.networks.noise import Generators, draw_noise
from models.settings import LATENT_CHANNELS, LATENT_STRIDE, AutoencoderSettings

LATENT_SCALE = 0.18215  # Brings the latents of natural images to about unit variance.
PIXELS_AT_ONCE = 8 * 256 * 256  # Bounds the memory, whatever the size of the batch.


def signed_images(frames: Frames) -> Tensor:
    """Values from -1 to 1, with the channels ahead of the rows."""
    return frames.movedim(-1, -3).float() / 127.5 - 1


class Autoencoder(nn.Module):
    def __init__(self, settings: AutoencoderSettings) -> None:
        from diffusers import AutoencoderKL  # It takes seconds to import.

        super().__init__()
        self.network: Any = AutoencoderKL(
            down_block_types=("DownEncoderBlock2D",) * len(settings.widths),
            up_block_types=("UpDecoderBlock2D",) * len(settings.widths),
            block_out_channels=settings.widths,
            layers_per_block=settings.blocks_per_level,
            latent_channels=LATENT_CHANNELS,
        )

    def at_its_fastest(self) -> AbstractContextManager[object]:
        """16 bits where the device has them. bfloat16 keeps frames within 54 dB of float32's."""
        device = device_of(self)
        dtype = fastest_dtype(device, float16_on_gpu=True)
        return torch.autocast(device.type, dtype, enabled=dtype != torch.float32)

    @torch.no_grad()
    def encode(self, frames: Frames, generator: Generators | None = None) -> Latents:
        """Encode uint8 frames of (batch, view, height, width, 3). No generator means the mean."""
        images = signed_images(frames.flatten(0, 1)).to(dtype_of(self))
        chunks = images.split(max(1, PIXELS_AT_ONCE // images[0, 0].numel()))
        posteriors = [self.network.encode(chunk).latent_dist for chunk in chunks]
        latents = torch.cat([each.mean for each in posteriors]).unflatten(0, frames.shape[:2])
        if generator is not None:
            deviation = torch.cat([each.std for each in posteriors]).view(latents.shape)
            latents = latents + deviation * draw_noise(latents.shape, generator, latents.device)
        return latents.float() * LATENT_SCALE

    @torch.no_grad()
    def decode(self, latents: Latents) -> Frames:
        cells = latents.flatten(0, 1).to(dtype_of(self)) / LATENT_SCALE
        chunks = cells.split(max(1, PIXELS_AT_ONCE // (cells[0, 0].numel() * LATENT_STRIDE**2)))
        images = torch.cat([self.network.decode(chunk).sample for chunk in chunks]).float()
        if not images.isfinite().all():
            raise InputError("the video overflowed to NaN or infinity; try a higher precision")
        frames = ((images + 1) * 127.5).round().clamp(0, 255).to(torch.uint8)
        return frames.movedim(1, -1).unflatten(0, latents.shape[:2]).contiguous()
