"""The transformer block of the encoder, the aggregator and the camera head.

Throughout the network, attributes are named as the official checkpoint names its tensors.
"""

from types import MethodType

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from annotate.geometry.vggt.positions import Rotary

Tokens = Float[Tensor, "frame token width"]
Heads = Float[Tensor, "frame token head channel"]

_FUSED_METHODS = ("before_attention", "after_attention")


class Block(nn.Module):
    """Tokens stay in float32. Matrix products run in the type that their weights are stored in."""

    def __init__(self, width: int, heads: int, *, qk_norm: bool = False, eps: float = 1e-5) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(width, eps)
        self.attn = Projections(width, heads, qk_norm)
        self.ls1 = LayerScale(width)
        self.norm2 = nn.LayerNorm(width, eps)
        self.mlp = Mlp(width, 4 * width, width)
        self.ls2 = LayerScale(width)

    def forward(
        self, tokens: Tokens, rotary: Rotary | None = None, *, across_frames: bool = False
    ) -> Tokens:
        attended = _attend(*self.before_attention(tokens, rotary), across_frames)
        return self.after_attention(tokens, attended)

    def before_attention(self, tokens: Tokens, rotary: Rotary | None) -> tuple[Heads, Heads, Heads]:
        attn, dtype = self.attn, self.attn.qkv.weight.dtype
        projected = attn.qkv(self.norm1(tokens).to(dtype))
        query, key, value = projected.unflatten(-1, (3, attn.heads, -1)).unbind(-3)
        if rotary is not None:
            query = rotary.rotate(attn.q_norm(query.float())).to(dtype)
            key = rotary.rotate(attn.k_norm(key.float())).to(dtype)
        return query, key, value

    def after_attention(self, tokens: Tokens, attended: Tokens) -> Tokens:
        tokens = torch.addcmul(tokens, self.ls1.gamma, self.attn.proj(attended))
        return torch.addcmul(
            tokens, self.ls2.gamma, self.mlp(self.norm2(tokens).to(attended.dtype))
        )


def _attend(query: Heads, key: Heads, value: Heads, across_frames: bool) -> Tokens:
    frames, tokens, heads, channels = query.shape
    sequences = 1 if across_frames else frames
    query, key, value = (
        part.reshape(sequences, -1, heads, channels).transpose(1, 2) for part in (query, key, value)
    )
    attended = functional.scaled_dot_product_attention(query, key, value)
    return attended.transpose(1, 2).reshape(frames, tokens, -1)


def fuse_blocks(network: nn.Module) -> None:
    """Compile what lies before and after attention, once for all blocks and sizes of input.

    That fuses the norms, casts and rotations, each of which is a pass over memory. Attention
    itself stays outside: torch has a fused kernel for it, and frame and global blocks differ
    in nothing else.
    """
    for name in _FUSED_METHODS:
        fused = torch.compile(getattr(Block, name), dynamic=True)
        for block in network.modules():
            if isinstance(block, Block):
                setattr(block, name, MethodType(fused, block))


def unfuse_blocks(network: nn.Module) -> None:
    for module in network.modules():
        for name in _FUSED_METHODS:
            vars(module).pop(name, None)


class Projections(nn.Module):
    def __init__(self, width: int, heads: int, qk_norm: bool) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width)
        self.proj = nn.Linear(width, width)
        if qk_norm:
            self.q_norm = nn.LayerNorm(width // heads)
            self.k_norm = nn.LayerNorm(width // heads)


class LayerScale(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.empty(width))


class Mlp(nn.Module):
    def __init__(self, width: int, hidden_width: int, output_width: int) -> None:
        super().__init__()
        self.fc1 = nn.Linear(width, hidden_width)
        self.fc2 = nn.Linear(hidden_width, output_width)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.fc2(functional.gelu(self.fc1(tokens)))
