"""The Explicit Model at its `sharp` size, which starts from the renderings and mends them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from clipset.errors import InputError
from models.batch import Batch, Frames, Latents, Renderings, Views
from models.batch_checks import check_batch
from models.cache3d import create_cache
from models.explicit.rendering import render_paths
from models.explicit.sources import cache_sources
from models.networks.condition import Condition
from models.networks.layers import device_of, per_frame
from models.networks.noise import Generators, Timesteps, draw_noise
from models.settings import LATENT_CHANNELS, LATENT_STRIDE, ModelSettings, SamplingSettings
from models.video_diffusion import VideoDiffusion, frame_weights
from models.video_diffusion.ddim import sample_ddim
from models.video_diffusion.schedule import add_noise, draw_levels, signal_and_noise_scales

Encode = Callable[[Frames], Latents]

DISAGREEMENT_SCALE = 8  # Brings the usual differences of colour to about the latents' size.


class MendingDiffusion(VideoDiffusion):
    """It diffuses the difference between a video's latents and those of its renderings.

    The U-Net predicts that difference, and starts at zero. So a new model gives the renderings.
    """

    joined_channels = LATENT_CHANNELS + 3  # With the cues.

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        assert settings.explicit is not None
        self.explicit = settings.explicit

    def views_read(self, batch: Batch, sampling: object = None) -> Bool[np.ndarray, "batch view"]:
        return cache_sources(batch).is_used

    @torch.no_grad()
    def render(self, batch: Batch, encode: Encode | None = None) -> Renderings:
        """All that the U-Net reads of a batch. Nothing in it is learned, so it may be kept."""
        batch, size = batch.to(device_of(self.unet)), self.settings.frame_size
        sources = cache_sources(batch)
        count = sources.is_used.shape[1]
        cache = create_cache(self.explicit.representation, max_views=count)

        def drawn(is_chosen: Bool[np.ndarray, " view"], side: int) -> tuple[Tensor, Tensor]:
            chosen = replace(sources, is_used=sources.is_used & is_chosen)
            return render_paths(cache, chosen, batch.video.cameras, side)

        def cell_means(pixels: Tensor) -> Tensor:
            return per_frame(nn.AdaptiveAvgPool2d(size // LATENT_STRIDE), pixels[..., None].float())

        frames, is_seen = drawn(np.ones(count, bool), size)
        # Where the reference and the context show one place differently, their depth is wrong.
        is_reference = np.arange(count) == 0
        (own, in_own), (other, in_other) = (
            drawn(x, size // 2) for x in (is_reference, ~is_reference)
        )
        is_seen_twice = in_own & in_other
        disagreement = DISAGREEMENT_SCALE * (own - other).abs().mean(dim=-1) * is_seen_twice
        cues = torch.cat([cell_means(x) for x in (is_seen, is_seen_twice, disagreement)], dim=-1)
        latents = (encode or self._encode)((frames * 255).round().to(torch.uint8))
        return Renderings(latents.to(cues.device), cues.movedim(-1, 2))

    def loss(self, batch: Batch, generator: torch.Generator) -> Float[Tensor, ""]:
        if batch.renderings is None:
            check_batch(batch, self.settings, reference_only=False)
        condition, rendered = self._condition_on_renderings(batch)
        video = batch.video.to(rendered.device)
        clean = self._encode(_frames(video)) if video.latents is None else video.latents
        difference = clean.float() - rendered
        levels = draw_levels(len(batch), self.settings.level_density, generator)
        noisy = add_noise(difference, draw_noise(clean.shape, generator, clean.device), levels)
        predicted = self.denoise(noisy, levels.to(clean.device), condition)
        errors = (predicted - difference).square().mean(dim=(0, 2, 3, 4))
        return (errors * frame_weights(self.settings).to(errors.device)).sum()

    def sample(
        self, batch: Batch, generator: Generators, sampling: SamplingSettings | None = None
    ) -> Frames:
        latents = self.sample_latents(batch, generator, sampling)
        channels_last = latents.movedim(2, -1).contiguous().movedim(-1, 2)  # Faster on a CPU.
        with self.autoencoder.at_its_fastest():
            return self.autoencoder.decode(channels_last)

    @torch.no_grad()
    def sample_latents(
        self, batch: Batch, generator: Generators, sampling: SamplingSettings | None = None
    ) -> Latents:
        sampling = sampling or self.settings.sampling
        if sampling.guidance != 1:
            raise InputError("guidance: this model always reads its renderings, so it has none")
        check_batch(batch, self.settings, reference_only=True)
        condition, rendered = self._condition_on_renderings(batch)
        device = rendered.device

        def predict(noisy: Latents, level: int) -> Latents:
            return self.denoise(noisy, torch.full((len(noisy),), level, device=device), condition)

        with self.evaluating():
            return rendered + sample_ddim(
                predict, "clean", rendered.shape, sampling, generator, device
            )

    def denoise(self, noisy: Latents, levels: Timesteps, condition: Condition) -> Latents:
        # Scaled down where it is nearly all noise, which a small network could not learn to ignore.
        signal_scale, _ = signal_and_noise_scales(levels, noisy.device)
        return self.unet(signal_scale * noisy, levels, condition)

    def _condition_on_renderings(self, batch: Batch) -> tuple[Condition, Latents]:
        device = device_of(self.unet)
        renderings = batch.renderings or self.render(batch)
        rendered, cues = renderings.latents.to(device), renderings.cues.to(device)
        # The first rendering is the reference, so that need not be encoded too.
        as_video = Batch(Views(batch.video.cameras, latents=rendered), batch.frame_stride)
        nothing = torch.zeros(len(batch), dtype=torch.bool)
        prompt, joined = (
            self._prompt(as_video, nothing, nothing),
            torch.cat([rendered, cues], dim=2),
        )
        return Condition((prompt,), joined, batch.frame_stride.to(device)), rendered

    def _encode(self, frames: Frames) -> Latents:
        with self.autoencoder.at_its_fastest():
            return self.autoencoder.encode(frames)


def _frames(views: Views) -> Frames:
    assert views.frames is not None
    return views.frames
