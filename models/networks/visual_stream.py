"""Gathers, for every cell of every frame, what the context views show."""

import torch
from einops import rearrange
from torch import nn

from models.batch import Cameras, Latents
from models.networks.attention import Tokens
from models.networks.epipolar.attention import EpipolarAttention
from models.networks.epipolar.lines import epipolar_lines
from models.networks.epipolar.pattern import Pattern, epipolar_pattern
from models.networks.layers import (
    FeedForward,
    GradientCheckpointing,
    SinusoidEmbedding,
    dtype_of,
    zeroed,
)
from models.settings import LATENT_CHANNELS, ContextSettings, ModelSettings

REGISTERS = 2
FRAME_SINUSOIDS = 32


class VisualLayer(nn.Module):
    def __init__(self, settings: ContextSettings) -> None:
        super().__init__()
        self.attention = EpipolarAttention(
            settings.visual_width, settings.visual_heads, settings.visual_head_width, REGISTERS
        )
        self.feed_forward = FeedForward(settings.visual_width)

    def forward(self, queries: Tokens, cells: Tokens, pattern: Pattern | None) -> Tokens:
        return self.feed_forward(queries + self.attention(queries, cells, pattern))


class VisualStream(GradientCheckpointing):
    def __init__(self, model: ModelSettings, settings: ContextSettings) -> None:
        super().__init__()
        self.frame_size, self.is_epipolar = model.frame_size, settings.epipolar
        width, cells = settings.visual_width, model.frame_count * model.latent_size**2
        self.queries = nn.Parameter(torch.randn(1, cells, width) / width**0.5)
        self.enter = nn.Linear(LATENT_CHANNELS, width)
        self.layers = nn.ModuleList(VisualLayer(settings) for _ in range(settings.visual_layers))
        self.frame_embedding = (
            SinusoidEmbedding(FRAME_SINUSOIDS, width) if settings.frame_embedding else None
        )
        self.leave = nn.Linear(width, LATENT_CHANNELS)
        self.norm = nn.LayerNorm(LATENT_CHANNELS)
        self.gate = zeroed(nn.Conv3d(LATENT_CHANNELS, LATENT_CHANNELS, 3, padding=1))

    def forward(self, path: Cameras, views: Cameras, latents: Latents) -> Latents:
        """What to add to the reference's latent in each frame of `path`, given posed `latents`."""
        size, pattern = latents.shape[-1], None
        if self.is_epipolar:
            lines = epipolar_lines(path, views, size, self.frame_size, latents.device)
            pattern = epipolar_pattern(lines, size, REGISTERS)
        cells = self.enter(rearrange(latents, "b v c h w -> b (v h w) c").to(dtype_of(self)))
        queries = self.queries.expand(len(cells), -1, -1)
        for layer in self.layers:
            queries = self.run(layer, queries, cells, pattern)
        queries = queries.unflatten(1, (-1, size, size))
        if self.frame_embedding is not None:
            frames = torch.arange(queries.shape[1], device=queries.device)
            queries = queries + self.frame_embedding(frames)[:, None, None]
        gathered = rearrange(self.norm(self.leave(queries)), "b f h w c -> b c f h w")
        return self.gate(gathered).transpose(1, 2)
