"""CameraCtrl's encoder: from Plücker rays to a feature map for each level of the U-Net."""

from functools import partial

import torch
from einops import rearrange
from torch import Tensor, nn

from models.batch import Cameras
from models.networks.attention import Attention
from models.networks.layers import (
    Features,
    GatedFeedForward,
    GradientCheckpointing,
    device_of,
    dtype_of,
    per_frame,
    phases,
)
from models.networks.rays import plucker_rays
from models.settings import LATENT_STRIDE, CameraSettings, ModelSettings

PLUCKER_CHANNELS = 6


class CameraBlock(nn.Module):
    """A residual convolution within each frame, then attention across the frames."""

    positions: Tensor

    def __init__(self, channels: int, width: int, heads: int, frame_count: int) -> None:
        super().__init__()
        self.enter = nn.Identity() if channels == width else nn.Linear(channels, width)
        self.convolution = nn.Conv2d(width, width, 3, padding=1)
        self.mix = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)
        angles = phases(torch.arange(frame_count), width // 2)
        sinusoids = torch.stack([angles.sin(), angles.cos()], dim=-1)
        self.register_buffer("positions", sinusoids.view(1, frame_count, width))
        self.attention = Attention(width, heads, width // heads)
        self.feed_forward = GatedFeedForward(width)

    def forward(self, features: Features) -> Features:
        x = self.enter(features)
        x = x + self.mix(per_frame(self.convolution, x).relu())
        x = x + self.attention(self.norm(x) + self.positions[:, :, None, None])
        return self.feed_forward(x)


class CameraEncoder(GradientCheckpointing):
    def __init__(self, model: ModelSettings, settings: CameraSettings) -> None:
        super().__init__()
        self.frame_size = model.frame_size
        channels = model.unet.widths[0]
        self.enter = nn.Conv2d(PLUCKER_CHANNELS * LATENT_STRIDE**2, channels, 3, padding=1)
        self.levels = nn.ModuleList()
        for width in model.unet.widths:
            blocks = nn.ModuleList()
            for _ in range(settings.encoder_blocks_per_level):
                blocks.append(
                    CameraBlock(channels, width, settings.encoder_heads, model.frame_count)
                )
                channels = width
            self.levels.append(blocks)

    def forward(self, cameras: Cameras) -> list[Features]:
        rays = plucker_rays(cameras, self.frame_size, device_of(self)).to(dtype_of(self))
        cells = rearrange(
            rays, "b f (h y) (w x) c -> b f h w (c y x)", y=LATENT_STRIDE, x=LATENT_STRIDE
        )
        features = per_frame(self.enter, cells)
        pyramid: list[Features] = []
        for blocks in self.levels:
            if pyramid:
                features = per_frame(partial(nn.functional.avg_pool2d, kernel_size=2), features)
            for block in blocks.children():
                features = self.run(block, features)
            pyramid.append(features)
        return pyramid
