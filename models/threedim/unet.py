"""The X-UNet, and the Concat-UNet, which has one frame with the channels of both."""

import torch
from einops import rearrange
from jaxtyping import Bool, Float
from torch import Tensor, nn

from models.networks.layers import Features, GradientCheckpointing, dtype_of, per_frame, zeroed
from models.threedim.blocks import FrameAttention, RayAttention, ResidualBlock
from models.threedim.diffusion import Images
from models.threedim.embedding import Embedding, LevelCondition, Rays, side_by_side
from models.threedim.settings import PairUNetSettings


class Block(GradientCheckpointing):
    """A residual block at one level. Then it changes level, or else attends if that level does."""

    def __init__(
        self, before: int, level: int, settings: PairUNetSettings, resize: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.level, self.resize, width = level, resize, settings.widths[level]
        self.layers = nn.ModuleList([ResidualBlock(before, width, settings)])
        if level in settings.attention_levels and not resize:
            self.layers.append(FrameAttention(width, settings, across=False))
            if settings.joining == "cross-attention":
                self.layers.append(
                    RayAttention(width, settings)
                    if settings.ray_attention
                    else FrameAttention(width, settings, across=True)
                )

    def forward(self, features: Features, levels: list[LevelCondition]) -> Features:
        for layer in self.layers:
            features = self.run(layer, features, levels[self.level])
        return per_frame(self.resize, features) if self.resize else features


class PairUNet(nn.Module):
    def __init__(self, settings: PairUNetSettings, frame_size: int) -> None:
        super().__init__()
        self.settings = settings
        widths, cell = settings.widths, 3 * settings.patch_size**2
        self.embedding = Embedding(settings, frame_size // settings.patch_size)
        self.stem = nn.Conv2d(
            cell * (2 if self.embedding.is_joined else 1), widths[0], 3, padding=1
        )

        self.encoder, skips, last = nn.ModuleList(), [widths[0]], len(widths) - 1
        for level, width in enumerate(widths):
            for resize in [None] * settings.blocks_per_level + [nn.AvgPool2d(2)] * (level < last):
                self.encoder.append(Block(skips[-1], level, settings, resize))
                skips.append(width)
        self.middle = Block(skips[-1], last, settings)
        self.decoder, width = nn.ModuleList(), widths[-1]
        for level in range(last, -1, -1):
            for _ in range(settings.blocks_per_level + 1):
                self.decoder.append(Block(width + skips.pop(), level, settings))
                width = widths[level]
            if level:
                self.decoder.append(Block(width, level, settings, nn.Upsample(scale_factor=2)))
        self.head = nn.Sequential(
            nn.GroupNorm(settings.norm_groups, width),
            nn.SiLU(),
            zeroed(nn.Conv2d(width, cell, 3, padding=1)),
        )

    def forward(
        self,
        frames: Float[Tensor, "batch 2 height width 3"],
        log_snr: Float[Tensor, "batch 2"],
        rays: Rays,
        hidden: Bool[Tensor, " batch"],
    ) -> Images:
        """The prediction for the second frame. The rays of `hidden` pairs play no part."""
        patch = self.settings.patch_size
        levels = self.embedding(rays, log_snr, hidden)
        cells = rearrange(frames, "b f (h p) (w q) c -> b f h w (p q c)", p=patch, q=patch)
        cells = side_by_side(cells) if self.embedding.is_joined else cells
        skips = [per_frame(self.stem, cells.to(dtype_of(self)))]
        for block in self.encoder:
            skips.append(block(skips[-1], levels))
        features = self.middle(skips[-1], levels)
        for block in self.decoder:
            joined = features if block.resize else torch.cat([features, skips.pop()], dim=-1)
            features = block(joined, levels)
        cells = per_frame(self.head, features[:, -1:]).float()
        return rearrange(cells, "b 1 h w (p q c) -> b (h p) (w q) c", p=patch, q=patch)
