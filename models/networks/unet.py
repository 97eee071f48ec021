"""DynamiCrafter's video U-Net, which all the video models share."""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor, nn

from models.batch import Latents
from models.networks.condition import Condition
from models.networks.layers import (
    Features,
    GradientCheckpointing,
    SinusoidEmbedding,
    across_frames,
    dtype_of,
    per_frame,
    zeroed,
)
from models.networks.noise import Timesteps
from models.networks.transformers import InjectionSite, SpatialTransformer, TemporalTransformer
from models.settings import LATENT_CHANNELS, UNetSettings

Embedding = Float[Tensor, "batch channel"]

EMBEDDING_RATIO = 4
STEM = "stem"  # The site that follows the first convolution.


class NormedConvolution(nn.Module):
    def __init__(self, convolution: nn.Conv2d, groups: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(groups, convolution.in_channels)
        self.dropout = nn.Dropout(dropout)
        self.convolution = convolution

    def forward(self, images: Tensor) -> Tensor:
        return self.convolution(self.dropout(nn.functional.silu(self.norm(images))))


class ResidualBlock(nn.Module):
    """Two convolutions within each frame, then several across the frames."""

    def __init__(self, channels: int, width: int, settings: UNetSettings) -> None:
        super().__init__()
        groups, dropout = settings.norm_groups, settings.dropout
        self.first = NormedConvolution(nn.Conv2d(channels, width, 3, padding=1), groups)
        self.shift = nn.Linear(EMBEDDING_RATIO * settings.widths[0], width)
        self.second = NormedConvolution(
            zeroed(nn.Conv2d(width, width, 3, padding=1)), groups, dropout
        )
        self.shortcut = nn.Identity() if channels == width else nn.Linear(channels, width)
        temporal = [
            NormedConvolution(
                nn.Conv2d(width, width, (3, 1), padding=(1, 0)), groups, dropout if index else 0.0
            )
            for index in range(settings.temporal_convolutions)
        ]
        zeroed(temporal[-1].convolution)
        self.temporal = nn.Sequential(*temporal)

    def forward(self, features: Features, embedding: Embedding, _condition: Condition) -> Features:
        shift = self.shift(nn.functional.silu(embedding))[:, None, None, None]
        x = per_frame(self.second, per_frame(self.first, features) + shift)
        x = self.shortcut(features) + x
        return x + across_frames(self.temporal, x)


class Resample(nn.Module):
    """A convolution that keeps, halves or doubles the resolution."""

    def __init__(self, channels: int, width: int, scale: float = 1) -> None:
        super().__init__()
        self.upsample = nn.Upsample(scale_factor=scale) if scale > 1 else nn.Identity()
        self.convolution = nn.Conv2d(channels, width, 3, stride=2 if scale < 1 else 1, padding=1)

    def forward(self, features: Features, _embedding: Embedding, _condition: Condition) -> Features:
        return per_frame(self.convolution, per_frame(self.upsample, features))


class Stage(nn.ModuleList, GradientCheckpointing):
    """Layers that run in turn, each on the features, the embedding and the condition."""

    def forward(self, features: Features, embedding: Embedding, condition: Condition) -> Features:
        for layer in self:
            features = self.run(layer, features, embedding, condition)
        return features


class UNet(nn.Module):
    def __init__(
        self, settings: UNetSettings, reads_text: bool, joined_channels: int, out_channels: int
    ) -> None:
        super().__init__()
        widths, deepest = settings.widths, len(settings.widths) - 1
        sizes = widths[0], EMBEDDING_RATIO * widths[0]
        self.level_embedding = SinusoidEmbedding(*sizes)
        self.stride_embedding = SinusoidEmbedding(*sizes, start_at_zero=True)

        def stage(name: str, channels: int, level: int, attends: bool = False) -> Stage:
            width = widths[level]
            layers = Stage([ResidualBlock(channels, width, settings)])
            if attends or level in settings.attention_levels:
                layers.append(SpatialTransformer(width, settings, reads_text))
                layers.append(
                    TemporalTransformer(width, InjectionSite(name, level, width), settings)
                )
            return layers

        stem_site = InjectionSite(STEM, 0, settings.stem_heads * settings.head_width)
        stem = TemporalTransformer(widths[0], stem_site, settings)
        first = Resample(LATENT_CHANNELS + joined_channels, widths[0])
        self.encoder = nn.ModuleList([Stage([first, stem])])
        skip_widths = [widths[0]]
        for level, width in enumerate(widths):
            for _ in range(settings.blocks_per_level):
                self.encoder.append(stage(f"encoder_{len(self.encoder)}", skip_widths[-1], level))
                skip_widths.append(width)
            if level < deepest:
                self.encoder.append(Stage([Resample(width, width, scale=0.5)]))
                skip_widths.append(width)
        self.skip_widths = tuple(skip_widths)

        channels = widths[deepest]
        self.middle = stage("middle", channels, deepest, attends=True)
        self.middle.append(ResidualBlock(channels, channels, settings))

        self.decoder = nn.ModuleList()
        for level in reversed(range(len(widths))):
            for block in range(settings.blocks_per_level + 1):
                layers = stage(f"decoder_{len(self.decoder)}", channels + skip_widths.pop(), level)
                channels = widths[level]
                if level > 0 and block == settings.blocks_per_level:
                    layers.append(Resample(channels, channels, scale=2))
                self.decoder.append(layers)
        last = zeroed(nn.Conv2d(channels, out_channels, 3, padding=1))
        self.head = NormedConvolution(last, settings.norm_groups)

    def sites(self) -> list[InjectionSite]:
        return [layer.site for layer in self.modules() if isinstance(layer, TemporalTransformer)]

    def forward(
        self,
        noisy: Latents,
        levels: Timesteps,
        condition: Condition,
        skip_residuals: Sequence[Features] | None = None,
    ) -> Latents:
        """The prediction of each branch in turn along the batch, in single precision.

        `skip_residuals` are added to the skip connections, one for each stage of the encoder.
        """
        embedding = self.level_embedding(levels) + self.stride_embedding(condition.frame_stride)
        embedding = condition.for_each_branch(embedding)
        joined = torch.cat([noisy, condition.latents], dim=2).to(dtype_of(self))
        features = condition.for_each_branch(joined.permute(0, 1, 3, 4, 2))

        skips = []
        for stage in self.encoder:
            features = stage(features, embedding, condition)
            skips.append(features)
        if skip_residuals is not None:
            skips = [skip + residual for skip, residual in zip(skips, skip_residuals, strict=True)]
        features = self.middle(features, embedding, condition)
        for stage in self.decoder:
            features = stage(torch.cat([features, skips.pop()], dim=-1), embedding, condition)
        return per_frame(self.head, features).permute(0, 1, 4, 2, 3).float()
