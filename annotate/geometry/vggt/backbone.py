"""From pixels to tokens: DINOv2 on each frame, then attention within and across frames in turn."""

from collections.abc import Iterator

import torch
from jaxtyping import Float, UInt8
from torch import Tensor, nn
from torch.nn import functional

from annotate.geometry.vggt.block import Block, Tokens
from annotate.geometry.vggt.inputs import PATCH, SIDE
from annotate.geometry.vggt.positions import REGISTER_TOKENS, SPECIAL_TOKENS, rotary_table
from annotate.geometry.vggt.sizes import Sizes

FrameTensor = UInt8[Tensor, "frame height width 3"]

_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_DEVIATION = (0.229, 0.224, 0.225)
_TRAINED_GRID = SIDE // PATCH


class Aggregator(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.head_width = sizes.width // sizes.heads
        self.patch_embed = Encoder(sizes)
        # One set for the first frame, whose camera is the world's origin, and one for the rest.
        self.camera_token = nn.Parameter(torch.empty(1, 2, 1, sizes.width))
        self.register_token = nn.Parameter(torch.empty(1, 2, REGISTER_TOKENS, sizes.width))
        self.frame_blocks, self.global_blocks = (
            nn.ModuleList(
                Block(sizes.width, sizes.heads, qk_norm=True) for _ in range(sizes.layers)
            )
            for _ in range(2)
        )

    def forward(self, frames: FrameTensor) -> Iterator[tuple[Tokens, Tokens]]:
        """Each layer's tokens after its frame block and after its global block.

        They are yielded, so that the caller keeps only what it needs of them.
        """
        count, height, width, _ = frames.shape
        rotary = rotary_table(height // PATCH, width // PATCH, self.head_width, frames.device)
        special = torch.cat([self.camera_token, self.register_token], dim=2)[0]
        is_later = torch.arange(count, device=frames.device).clamp(max=1)
        tokens = torch.cat([special[is_later], self.patch_embed(frames)], dim=1)
        for frame_block, global_block in zip(self.frame_blocks, self.global_blocks, strict=True):
            within_frames = frame_block(tokens, rotary)
            tokens = global_block(within_frames, rotary, across_frames=True)
            yield within_frames, tokens


class Encoder(nn.Module):
    """DINOv2 with registers."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.patch_embed = nn.ModuleDict({"proj": nn.Conv2d(3, sizes.width, PATCH, stride=PATCH)})
        self.cls_token = nn.Parameter(torch.empty(1, 1, sizes.width))
        self.register_tokens = nn.Parameter(torch.empty(1, REGISTER_TOKENS, sizes.width))
        self.pos_embed = nn.Parameter(torch.empty(1, 1 + _TRAINED_GRID**2, sizes.width))
        self.blocks = nn.ModuleList(
            Block(sizes.width, sizes.heads, eps=1e-6) for _ in range(sizes.encoder_layers)
        )
        self.norm = nn.LayerNorm(sizes.width, eps=1e-6)

    def forward(self, frames: FrameTensor) -> Float[Tensor, "frame patch width"]:
        special = torch.cat([self.cls_token + self.pos_embed[:, :1], self.register_tokens], dim=1)
        tokens = torch.cat([special.expand(len(frames), -1, -1), self._embed(frames)], dim=1)
        for block in self.blocks:
            tokens = block(tokens)
        return self.norm(tokens[:, SPECIAL_TOKENS:])

    def _embed(self, frames: FrameTensor) -> Float[Tensor, "frame patch width"]:
        mean, deviation = torch.tensor([_IMAGENET_MEAN, _IMAGENET_DEVIATION], device=frames.device)
        images = (frames / 255).sub_(mean).div_(deviation)
        patches = self.patch_embed["proj"](images.permute(0, 3, 1, 2))
        positions = functional.interpolate(
            self.pos_embed[:, 1:].mT.unflatten(-1, (_TRAINED_GRID, _TRAINED_GRID)),
            patches.shape[-2:],
            mode="bicubic",
            antialias=True,
        )
        return (patches + positions).flatten(2).mT
