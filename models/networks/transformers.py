"""The U-Net's transformers: within each frame, and across the frames at each cell."""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn

from models.networks.attention import Attention, Tokens, attend
from models.networks.condition import Condition, Prompt
from models.networks.layers import Features, GatedFeedForward, across_frames, per_frame, zeroed
from models.settings import UNetSettings

NORM_EPSILON = 1e-6


class PromptSource(nn.Module):
    """Attention to one kind of prompt token."""

    def __init__(self, width: int, settings: UNetSettings) -> None:
        super().__init__()
        self.head_width = settings.head_width
        self.key = nn.Linear(settings.prompt_width, width, bias=False)
        self.value = nn.Linear(settings.prompt_width, width, bias=False)

    def forward(
        self, query: Features, tokens: Float[Tensor, "batch #frame token channel"], prompt: Prompt
    ) -> Features:
        key, value = (self._project(layer, tokens, prompt) for layer in (self.key, self.value))
        # Frames that share their tokens attend as one long sequence.
        sequences: Tokens = query.reshape(len(key), -1, query.shape[-1])
        return attend(sequences, key, value, self.head_width).view(query.shape)

    @staticmethod
    def _project(layer: nn.Module, tokens: Tensor, prompt: Prompt) -> Tokens:
        if torch.is_grad_enabled():
            return layer(tokens.flatten(0, 1))
        if layer not in prompt.projections:
            prompt.projections[layer] = layer(tokens.flatten(0, 1))
        return prompt.projections[layer]


class PromptAttention(nn.Module):
    """Attends to the image tokens and the text apart, and adds the two."""

    def __init__(self, width: int, settings: UNetSettings, reads_text: bool) -> None:
        super().__init__()
        self.query = nn.Linear(width, width, bias=False)
        self.text = PromptSource(width, settings) if reads_text else None
        self.image = PromptSource(width, settings)
        self.image_gain = nn.Parameter(torch.zeros(()))
        self.out = nn.Linear(width, width)

    def forward(self, features: Features, prompts: tuple[Prompt, ...]) -> Features:
        branches = []
        for query, prompt in zip(self.query(features).chunk(len(prompts)), prompts, strict=True):
            mixed = self.image(query, prompt.image, prompt) * (self.image_gain.tanh() + 1)
            branches.append(mixed + self.text(query, prompt.text, prompt) if self.text else mixed)
        return self.out(torch.cat(branches))


class Transformer(nn.Module):
    """The layers that the two kinds have in common, around their second attention."""

    def __init__(
        self, channels: int, width: int, settings: UNetSettings, source_width: int | None = None
    ) -> None:
        super().__init__()
        heads = width // settings.head_width
        self.norm = nn.GroupNorm(settings.norm_groups, channels, eps=NORM_EPSILON)
        self.enter = nn.Linear(channels, width)
        self.first_norm = nn.LayerNorm(width)
        self.first_attention = Attention(width, heads, settings.head_width, source_width)
        self.second_norm = nn.LayerNorm(width)
        self.feed_forward = GatedFeedForward(width)
        self.leave = zeroed(nn.Linear(width, channels))


class SpatialTransformer(Transformer):
    def __init__(self, width: int, settings: UNetSettings, reads_text: bool) -> None:
        super().__init__(width, width, settings)
        self.prompt_attention = PromptAttention(width, settings, reads_text)

    def forward(self, features: Features, _embedding: Tensor, condition: Condition) -> Features:
        x = self.enter(per_frame(self.norm, features))
        cells = self.first_norm(x).flatten(2, 3).flatten(0, 1)
        x = x + self.first_attention(cells).view(x.shape)
        x = x + self.prompt_attention(self.second_norm(x), condition.prompts)
        return features + self.leave(self.feed_forward(x))


@dataclass(frozen=True)
class InjectionSite:
    """A temporal transformer's place in the U-Net, where a camera can be injected."""

    name: str
    level: int
    width: int


class TemporalTransformer(Transformer):
    def __init__(self, channels: int, site: InjectionSite, settings: UNetSettings) -> None:
        super().__init__(channels, site.width, settings)
        self.site = site
        heads = site.width // settings.head_width
        self.second_attention = Attention(site.width, heads, settings.head_width)

    def forward(self, features: Features, _embedding: Tensor, condition: Condition) -> Features:
        x = self.enter(across_frames(self.norm, features))
        normed = self.first_norm(x)
        if inject_camera := condition.camera.get(self.site.name):
            x = inject_camera(x, normed, self.first_attention)
        else:
            x = x + self.first_attention(normed)
        x = x + self.second_attention(self.second_norm(x))
        return features + self.leave(self.feed_forward(x))
