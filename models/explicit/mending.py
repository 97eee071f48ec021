"""The Explicit Model at its `sharp` size, which starts from the renderings and mends them."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress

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
BAND_WINDOWS = 3, 7  # In cells: the blurs that part fine detail from coarse, and that from colour.
FREE_SHARE = 0.3  # Slows the unconstrained part of the correction, which overfits first.
HUBER_WIDTH = 0.1


class MendingDiffusion(VideoDiffusion):
    """It diffuses the difference between a video's latents and those of its renderings.

    The U-Net predicts that difference, and starts at zero. So a new model gives the renderings.
    """

    joined_channels = LATENT_CHANNELS + 3  # With the cues.
    out_channels = LATENT_CHANNELS + len(BAND_WINDOWS) + 1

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
        device = device_of(self.unet)
        rendered, cues = (x.to(device) for x in batch.renderings or self.render(batch))
        video = batch.video.to(device)
        clean = self._encode(_frames(video)) if video.latents is None else video.latents
        # No network can tell the latents' finest detail, and its mean would wash the frames out.
        difference = _blurred(clean.float() - rendered, BAND_WINDOWS[0])
        if self.unet.training:
            rendered, difference, cues = _augmented(rendered, difference, cues, generator)
        condition = self._condition_on(Renderings(rendered, cues), batch)
        levels = draw_levels(len(batch), self.settings.level_density, generator)
        noisy = add_noise(difference, draw_noise(clean.shape, generator, device), levels)
        predicted = self.denoise(noisy, levels.to(device), condition)
        # Under squared errors, the few cells that are far off would teach it to blur them all.
        errors = ((predicted - difference).square().mean(dim=2) + HUBER_WIDTH**2).sqrt()
        return (errors.mean(dim=(0, 2, 3)) * frame_weights(self.settings).to(device)).sum()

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
        device = device_of(self.unet)
        rendered, cues = (x.to(device) for x in batch.renderings or self.render(batch))
        condition = self._condition_on(Renderings(rendered, cues), batch)

        def predict(noisy: Latents, level: int) -> Latents:
            return self.denoise(noisy, torch.full((len(noisy),), level, device=device), condition)

        with self.evaluating():
            return rendered + sample_ddim(
                predict, "clean", rendered.shape, sampling, generator, device
            )

    def denoise(self, noisy: Latents, levels: Timesteps, condition: Condition) -> Latents:
        """A free correction, less the share of each of the rendering's bands that it distrusts."""
        # Scaled down where it is nearly all noise, which a small network could not learn to ignore.
        signal_scale, _ = signal_and_noise_scales(levels, noisy.device)
        output = self.unet(signal_scale * noisy, levels, condition)
        free, distrust = output[:, :, :LATENT_CHANNELS], output[:, :, LATENT_CHANNELS:, None]
        bands = _bands(condition.latents[:, :, :LATENT_CHANNELS])
        seen, _, disagreement = condition.latents[:, :, LATENT_CHANNELS:].split(1, dim=2)
        doubt = (1 - seen + disagreement).clamp(max=1)  # Where the views agree, it changes little.
        return doubt * (FREE_SHARE * free - (distrust * bands).sum(dim=2))

    def _condition_on(self, renderings: Renderings, batch: Batch) -> Condition:
        """Without the video's mean, lest it paint holes in the colours of its training scenes."""
        centred = renderings.latents - renderings.latents.mean(dim=(1, 3, 4), keepdim=True)
        # The first rendering is the reference, so that need not be encoded too.
        as_video = Batch(Views(batch.video.cameras, latents=centred), batch.frame_stride)
        nothing = torch.zeros(len(batch), dtype=torch.bool)
        prompt = self._prompt(as_video, nothing, nothing)
        joined = torch.cat([centred, renderings.cues], dim=2)
        return Condition((prompt,), joined, batch.frame_stride.to(joined.device))

    def _encode(self, frames: Frames) -> Latents:
        with self.autoencoder.at_its_fastest():
            return self.autoencoder.encode(frames)


def _frames(views: Views) -> Frames:
    assert views.frames is not None
    return views.frames


def _bands(latents: Latents) -> Float[Tensor, "batch frame band channel height width"]:
    """From fine to coarse. They add up to the latents."""
    rest, bands = latents, []
    for window in BAND_WINDOWS:
        blurred = _blurred(rest, window)
        bands.append(rest - blurred)
        rest = blurred
    return torch.stack([*bands, rest], dim=2)


def _blurred(latents: Latents, window: int) -> Latents:
    blur = nn.AvgPool2d(window, stride=1, padding=window // 2, count_include_pad=False)
    return blur(latents.flatten(0, 1)).unflatten(0, latents.shape[:2])


def _augmented(
    rendered: Latents, difference: Latents, cues: Tensor, generator: torch.Generator
) -> list[Tensor]:
    """Mirrored, transposed and negated at random, since the windows are few."""
    *flips, transposes, negates = (torch.rand(4, generator=generator) < 0.5).tolist()
    axes, sign = list(compress((-1, -2), flips)), -1 if negates else 1
    maps = [each.flip(axes) for each in (sign * rendered, sign * difference, cues)]
    return [each.mT for each in maps] if transposes else maps
