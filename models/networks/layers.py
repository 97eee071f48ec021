"""Small layers that several networks share.

Features keep their channels last. Linear layers, attention and convolutions can all read that
layout in place, across space or across time, so it is never rearranged between them.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from jaxtyping import Float, Shaped
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

Features = Float[Tensor, "batch frame height width channel"]
Layer = TypeVar("Layer", bound=nn.Module)

LONGEST_PERIOD = 10_000
FEED_FORWARD_RATIO = 4


def per_frame(layer: Callable[[Tensor], Tensor], features: Features) -> Features:
    """Apply a layer for images to each frame."""
    images = layer(features.flatten(0, 1).permute(0, 3, 1, 2))
    return images.permute(0, 2, 3, 1).unflatten(0, features.shape[:2])


def across_frames(layer: Callable[[Tensor], Tensor], features: Features) -> Features:
    """Apply a layer for images to each video, with its frames as rows and its cells as columns."""
    images = layer(features.flatten(2, 3).permute(0, 3, 1, 2))
    return images.permute(0, 2, 3, 1).unflatten(2, features.shape[2:4])


def zeroed(layer: Layer) -> Layer:
    """The layer with all parameters zero, so that a new branch starts without effect."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def phases(positions: Shaped[Tensor, " batch"], count: int) -> Float[Tensor, "batch count"]:
    """The angles of a sinusoidal embedding, at falling frequencies."""
    exponents = torch.arange(count, device=positions.device, dtype=torch.float32)
    return positions[:, None].float() * torch.exp(-math.log(LONGEST_PERIOD) * exponents / count)


class SinusoidEmbedding(nn.Sequential):
    """Embeds a number: its cosines and sines, through a two-layer perceptron."""

    def __init__(self, sinusoids: int, width: int, *, start_at_zero: bool = False) -> None:
        last = nn.Linear(width, width)
        super().__init__(
            nn.Linear(sinusoids, width), nn.SiLU(), zeroed(last) if start_at_zero else last
        )
        self.frequencies = sinusoids // 2

    def forward(self, positions: Shaped[Tensor, " batch"]) -> Float[Tensor, "batch width"]:
        angles = phases(positions, self.frequencies)
        sinusoids = torch.cat([angles.cos(), angles.sin()], dim=-1)
        return super().forward(sinusoids.to(dtype_of(self)))


class GatedFeedForward(nn.Module):
    """A residual feed-forward layer with a GELU gate."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.widen = nn.Linear(width, 2 * FEED_FORWARD_RATIO * width)
        self.narrow = nn.Linear(FEED_FORWARD_RATIO * width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        values, gates = self.widen(self.norm(tokens)).chunk(2, dim=-1)
        return tokens + self.narrow(values * nn.functional.gelu(gates))


class FeedForward(nn.Sequential):
    """A residual feed-forward layer without biases, as in the Perceiver."""

    def __init__(self, width: int) -> None:
        super().__init__(
            nn.LayerNorm(width),
            nn.Linear(width, FEED_FORWARD_RATIO * width, bias=False),
            nn.GELU(),
            nn.Linear(FEED_FORWARD_RATIO * width, width, bias=False),
        )

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens + super().forward(tokens)


class GradientCheckpointing(nn.Module):
    """A module that can drop its layers' activations and compute them again for the gradient."""

    recompute = False

    def run(self, layer: nn.Module, *inputs: Any) -> Tensor:
        if self.recompute and torch.is_grad_enabled():
            return checkpoint(layer, *inputs, use_reentrant=False)
        return layer(*inputs)


def dtype_of(module: nn.Module) -> torch.dtype:
    return next(module.parameters()).dtype


def device_of(module: nn.Module) -> torch.device:
    return next(module.parameters()).device
