"""DynamiCrafter, its camera controls and the Implicit Model: one class, told apart by settings."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from models.batch import Batch, Frames, Latents, Views
from models.batch_checks import check_batch
from models.interface import GenerativeModel
from models.networks.autoencoder import Autoencoder
from models.networks.camera_control import camera_control
from models.networks.camera_encoder import CameraBlock
from models.networks.condition import Condition, Prompt
from models.networks.encoders import ClipImageEncoder, ClipTextEncoder, LatentImageEncoder
from models.networks.layers import device_of
from models.networks.noise import Generators, Timesteps, draw_noise
from models.networks.query_transformer import QueryLayer, QueryTransformer
from models.networks.transformers import Transformer
from models.networks.unet import ResidualBlock, UNet
from models.networks.visual_stream import VisualLayer, VisualStream
from models.settings import LATENT_CHANNELS, ModelSettings, SamplingSettings
from models.video_diffusion.ddim import guide, sample_ddim
from models.video_diffusion.schedule import add_noise, draw_levels, velocity

Hidden = Bool[Tensor, " batch"]


class VideoDiffusion(GenerativeModel):
    """Its weights are random: `models.loading` gives one that is ready for use."""

    settings: ModelSettings
    # Not the autoencoder, whose weights name the cache of latents.
    autocast_parts = (
        "unet", "text_encoder", "image_encoder", "query_transformer", "camera", "visual_stream",
    )  # fmt: skip
    joined_channels = LATENT_CHANNELS
    """Of the condition that the U-Net reads beside the noisy latents."""
    out_channels = LATENT_CHANNELS

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.settings = settings
        clip, camera, context = settings.clip, settings.camera, settings.context
        image_width = settings.query_transformer.image_width
        self.autoencoder = Autoencoder(settings.autoencoder)
        self.unet = UNet(settings.unet, clip is not None, self.joined_channels, self.out_channels)
        self.text_encoder = ClipTextEncoder(settings.unet.prompt_width, clip) if clip else None
        self.image_encoder: ClipImageEncoder | LatentImageEncoder = (
            ClipImageEncoder(image_width, clip)
            if clip
            else LatentImageEncoder(image_width, settings.latent_size)
        )
        self.query_transformer = QueryTransformer(settings)
        self.camera = camera_control(settings, camera, self.unet.sites()) if camera else None
        self.visual_stream = VisualStream(settings, context) if context and context.visual else None

    def loss(self, batch: Batch, generator: torch.Generator) -> Float[Tensor, ""]:
        check_batch(batch, self.settings, reference_only=False)
        batch = self._with_latents(batch, generator)
        clean = _latents(batch.video)
        # Three equal spans of one draw hide the caption, both, and the images.
        draw, chance = torch.rand(len(batch), generator=generator), self.settings.condition_dropout
        prompt = self._prompt(batch, draw < 2 * chance, (chance <= draw) & (draw < 3 * chance))
        levels = draw_levels(len(batch), self.settings.level_density, generator)
        noise = draw_noise(clean.shape, generator, clean.device)

        noisy = add_noise(clean, noise, levels)
        predicted = self.denoise(noisy, levels.to(clean.device), self.condition(batch, [prompt]))
        target = noise if self.settings.prediction == "noise" else velocity(clean, noise, levels)
        errors = (predicted - target).square().mean(dim=(0, 2, 3, 4))
        return (errors * frame_weights(self.settings).to(errors.device)).sum()

    def sample(
        self, batch: Batch, generator: Generators, sampling: SamplingSettings | None = None
    ) -> Frames:
        return self.autoencoder.decode(self.sample_latents(batch, generator, sampling))

    @torch.no_grad()
    def sample_latents(
        self, batch: Batch, generator: Generators, sampling: SamplingSettings | None = None
    ) -> Latents:
        """Sample as `sample` does, but return latents of (batch, frame, 4, size / 8, size / 8)."""
        sampling = sampling or self.settings.sampling
        check_batch(batch, self.settings, reference_only=True)
        reference = replace(batch.video.first(), cameras=batch.video.cameras)
        batch = self._with_latents(replace(batch, video=reference), generator)
        nothing = torch.zeros(len(batch), dtype=torch.bool)
        prompts = [self._prompt(batch, nothing, nothing)]
        is_guided = sampling.guidance != 1
        if is_guided:
            prompts.append(self._prompt(replace(batch, context=None), ~nothing, ~nothing))
        condition = self.condition(batch, prompts)
        device = condition.latents.device

        def predict(noisy: Latents, level: int) -> Latents:
            predicted = self.denoise(
                noisy, torch.full((len(noisy),), level, device=device), condition
            )
            if not is_guided:
                return predicted
            conditional, unconditional = predicted.chunk(2)
            return guide(conditional, unconditional, sampling)

        shape, prediction = condition.latents.shape, self.settings.prediction
        with self.evaluating():
            return sample_ddim(predict, prediction, shape, sampling, generator, device)

    def condition(self, batch: Batch, prompts: Sequence[Prompt]) -> Condition:
        """Do the work that is needed once for a video. The batch has its latents by now."""
        path, reference = batch.video.cameras, _latents(batch.video)[:, :1]
        latents = reference.expand(-1, self.settings.frame_count, -1, -1, -1)
        if self.visual_stream is not None:
            cameras, views = path.first(), reference
            if batch.context:
                cameras = cameras.followed_by(batch.context.cameras)
                views = torch.cat([views, _latents(batch.context)], dim=1)
            latents = latents + self.visual_stream(path, cameras, views)
        camera = {} if self.camera is None else self.camera(path)
        return Condition(tuple(prompts), latents, batch.frame_stride, camera)

    def denoise(self, noisy: Latents, levels: Timesteps, condition: Condition) -> Latents:
        """Predict the noise or velocity at one step, for each branch of guidance in turn."""
        return self.unet(noisy, levels, condition)

    def blocks(self) -> list[nn.Module]:
        kinds = ResidualBlock, Transformer, CameraBlock, QueryLayer, VisualLayer
        blocks: list[nn.Module] = [each for each in self.modules() if isinstance(each, kinds)]
        if self.settings.clip:
            for tower in ("text_encoder", "image_encoder"):
                blocks += self.get_submodule(f"{tower}.transformer.resblocks").children()
        return blocks

    def uses_context(self) -> bool:
        return self.settings.needs.context

    def _with_latents(self, batch: Batch, generator: Generators) -> Batch:
        """The batch on the model's device, with latents for all the images that it will read."""

        def encoded(views: Views) -> Views:
            if views.latents is not None or views.frames is None:
                return views
            return replace(views, latents=self.autoencoder.encode(views.frames, generator))

        batch = batch.to(device_of(self.unet))
        video = encoded(batch.video)
        context = encoded(batch.context) if batch.context and self.uses_context() else None
        return replace(batch, video=video, context=context)

    def _prompt(self, batch: Batch, hide_caption: Hidden, hide_images: Hidden) -> Prompt:
        """A hidden caption is empty, and a hidden image is all zeros."""
        text = None
        if self.text_encoder is not None:
            captions = zip(batch.captions or [""] * len(batch), hide_caption, strict=True)
            text = self.text_encoder(["" if hide else each for each, hide in captions])[:, None]

        images = self.image_encoder.images_of(batch.video.first())
        if batch.context and self.settings.context and self.settings.context.semantic:
            images = torch.cat([images, self.image_encoder.images_of(batch.context)], dim=1)
        images = images.masked_fill(hide_images.to(images.device).view(-1, 1, 1, 1, 1), 0.0)
        tokens = self.query_transformer(self.image_encoder(images.flatten(0, 1)))
        if images.shape[1] > 1:
            # With context, every frame reads all tokens; without, only those that were made for it.
            tokens = tokens.reshape(len(batch), 1, -1, tokens.shape[-1])
        return Prompt(text, tokens)


def frame_weights(settings: ModelSettings) -> Float[Tensor, " frame"]:
    """Each frame's share of the loss. Later frames depend more on context."""
    frames = torch.arange(settings.frame_count)
    weights = (frames + 2).log() if settings.frame_weighting == "log" else torch.ones(len(frames))
    return weights / weights.sum()


def _latents(views: Views) -> Latents:
    assert views.latents is not None
    return views.latents.float()
