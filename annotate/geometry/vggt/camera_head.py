"""From each frame's camera token to its pose and field of view."""

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from annotate.geometry.vggt.block import Block, Mlp
from annotate.geometry.vggt.sizes import Sizes

_ENCODING_WIDTH = 9
_REFINEMENTS = 4


class CameraHead(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        width = 2 * sizes.width
        self.token_norm = nn.LayerNorm(width)
        self.empty_pose_tokens = nn.Parameter(torch.empty(1, 1, _ENCODING_WIDTH))
        self.embed_pose = nn.Linear(_ENCODING_WIDTH, width)
        self.poseLN_modulation = nn.Sequential(nn.SiLU(), nn.Linear(width, 3 * width))
        self.trunk = nn.Sequential(*(Block(width, sizes.heads) for _ in range(sizes.camera_layers)))
        self.trunk_norm = nn.LayerNorm(width)
        self.pose_branch = Mlp(width, width // 2, _ENCODING_WIDTH)

    def forward(self, camera_tokens: Float[Tensor, "frame width"]) -> Float[Tensor, "frame 9"]:
        """`camera_from_world` as a translation and a quaternion (x, y, z, w), and then the
        vertical and the horizontal field of view in radians."""
        tokens = self.token_norm(camera_tokens)[None]  # One sequence, of frames.
        standardised = functional.layer_norm(tokens, tokens.shape[-1:], eps=1e-6)

        def correction(estimate: Tensor) -> Tensor:
            shift, scale, gate = self.poseLN_modulation(self.embed_pose(estimate)).chunk(3, dim=-1)
            conditioned = tokens + gate * (standardised * (1 + scale) + shift)
            return self.pose_branch(self.trunk_norm(self.trunk(conditioned)))

        estimate = correction(self.empty_pose_tokens)
        for _ in range(_REFINEMENTS - 1):
            estimate = estimate + correction(estimate)
        return estimate[0]
