"""VGGT (Wang et al., 2025) for inference, with the camera and depth heads only."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from annotate.geometry.vggt.backbone import Aggregator, FrameTensor
from annotate.geometry.vggt.camera_head import CameraHead
from annotate.geometry.vggt.depth_head import DepthHead, Features
from annotate.geometry.vggt.inputs import PATCH
from annotate.geometry.vggt.positions import SPECIAL_TOKENS
from annotate.geometry.vggt.sizes import Sizes

# The depth head takes each frame alone, and needs up to 0.3 GB for it. A GPU is kept busy by a
# few at once; a CPU gains nothing from more than one.
_GPU_HEAD_FRAMES = 4


class Vggt(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.pyramid_layers = sizes.pyramid_layers
        self.aggregator = Aggregator(sizes)
        self.camera_head = CameraHead(sizes)
        self.depth_head = DepthHead(sizes)

    def forward(
        self, frames: FrameTensor
    ) -> tuple[Float[Tensor, "frame 9"], Float[Tensor, "frame 2 height width"]]:
        """What the camera head and the depth head give."""
        camera_tokens, pyramid = self._read_backbone(frames)
        group = 1 if frames.is_cpu else _GPU_HEAD_FRAMES
        groups = zip(*(level.split(group) for level in pyramid), strict=True)
        maps = torch.cat([self.depth_head(levels) for levels in groups])
        return self.camera_head(camera_tokens), maps

    def _read_backbone(
        self, frames: FrameTensor
    ) -> tuple[Float[Tensor, "frame width"], list[Features]]:
        """Of all layers only four are kept, each projected at once to a fraction of its size."""
        grid = (frames.shape[1] // PATCH, frames.shape[2] // PATCH)
        pyramid: list[Features] = []
        for layer, halves in enumerate(self.aggregator(frames)):
            for _ in range(self.pyramid_layers.count(layer)):
                patches = torch.cat([half[:, SPECIAL_TOKENS:] for half in halves], dim=-1)
                pyramid.append(self.depth_head.project(len(pyramid), patches.unflatten(1, grid)))
                del patches
        return torch.cat([half[:, 0] for half in halves], dim=-1), pyramid
