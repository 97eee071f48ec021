"""What modulates the U-Net: the sum of encodings of each cell's ray and its frame's noise level."""

import math
from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from clipset.cameras import centres
from models.batch import Cameras
from models.networks.layers import Features, SinusoidEmbedding, dtype_of, per_frame
from models.networks.rays import camera_from_reference, plucker_rays
from models.threedim.settings import PairUNetSettings

Rays = Float[Tensor, "batch frame height width 6"]
"""An origin, then a unit direction."""


def pair_rays(pairs: Cameras, median_depth: Float[Tensor, " batch"], size: int) -> Rays:
    """In the first camera's axes and in units of the scene's depth, so that neither a clip's
    world nor its arbitrary scale shows."""
    device = median_depth.device
    directions = plucker_rays(pairs, size, device)[..., 3:]
    positions = torch.as_tensor(centres(camera_from_reference(pairs))).float().to(device)
    origins = positions / median_depth.view(-1, 1, 1)
    return torch.cat([origins[:, :, None, None].expand_as(directions), directions], dim=-1)


@dataclass(frozen=True)
class LevelCondition:
    """The conditions at one resolution."""

    embedding: Features
    directions: Float[Tensor, "batch frame height width 3"]


class Embedding(nn.Module):
    def __init__(self, settings: PairUNetSettings, size: int) -> None:
        super().__init__()
        self.octaves = settings.origin_octaves, settings.direction_octaves
        self.is_joined = settings.joining == "concatenation"
        ray_width, width = sum(3 + 6 * each for each in self.octaves), settings.embedding_width
        self.noise = SinusoidEmbedding(width, width)
        self.places = nn.Parameter(torch.randn(size, size, ray_width) / math.sqrt(ray_width))
        self.roles = nn.Parameter(torch.randn(2, 1, 1, ray_width) / math.sqrt(ray_width))
        self.levels = nn.ModuleList(
            nn.Conv2d(ray_width * (2 if self.is_joined else 1), width, 3, 2**level, padding=1)
            for level in range(len(settings.widths))
        )

    def forward(
        self, rays: Rays, log_snr: Float[Tensor, "batch frame"], hidden: Bool[Tensor, " batch"]
    ) -> list[LevelCondition]:
        shown = ~hidden.view(-1, 1, 1, 1, 1)
        parts = map(_with_sinusoids, rays.chunk(2, dim=-1), self.octaves)
        encoded = (torch.cat(list(parts), dim=-1) * shown).to(dtype_of(self))
        encoded = encoded + self.places + self.roles
        if self.is_joined:
            encoded, log_snr = side_by_side(encoded), log_snr[:, 1:]
        noise = self.noise(log_snr.flatten()).view(*log_snr.shape, 1, 1, -1)
        directions, levels = rays[..., 3:] * shown, []
        for convolution in self.levels:
            embedding = nn.functional.silu(per_frame(convolution, encoded) + noise)
            pooled = per_frame(nn.AdaptiveAvgPool2d(embedding.shape[2]), directions)
            levels.append(LevelCondition(embedding, pooled))
        return levels


def side_by_side(features: Features) -> Features:
    """One frame with the channels of all."""
    return torch.cat(features.unbind(1), dim=-1)[:, None]


def _with_sinusoids(values: Tensor, octaves: int) -> Tensor:
    """NeRF's positional encoding."""
    angles = (values[..., None] * 2 ** torch.arange(octaves, device=values.device)).flatten(-2)
    return torch.cat([values, angles.sin(), angles.cos()], dim=-1)
