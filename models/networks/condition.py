"""Everything that the U-Net reads and that is the same at every step."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from jaxtyping import Float, Int
from torch import Tensor, nn

from models.batch import Latents
from models.networks.layers import Features

CameraInjection = Callable[[Features, Features, nn.Module], Features]
"""Stands in for `features + attention(normed)` in a temporal transformer, given those three."""


@dataclass(frozen=True)
class Prompt:
    """What cross-attention reads."""

    text: Float[Tensor, "batch 1 token channel"] | None
    image: Float[Tensor, "batch #frame token channel"]
    """Tokens for each frame, or one set for all frames."""
    projections: dict[nn.Module, Tensor] = field(default_factory=dict, compare=False)
    """Each layer's keys and values, kept from one sampling step to the next."""


@dataclass(frozen=True)
class Condition:
    prompts: tuple[Prompt, ...]
    """One for each branch of guidance. The U-Net's batch is the videos, once for each branch."""
    latents: Latents
    """Joined to the noisy latents along the channels."""
    frame_stride: Int[Tensor, " batch"]
    camera: Mapping[str, CameraInjection] = field(default_factory=dict)
    """By the name of the temporal transformer's site."""

    def for_each_branch(self, videos: Tensor) -> Tensor:
        return videos.repeat(len(self.prompts), *[1] * (videos.ndim - 1))
