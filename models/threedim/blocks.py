"""The layers of the X-UNet. Each has one set of weights for both frames."""

import math

import torch
from torch import Tensor, nn

from models.networks.attention import Attention
from models.networks.layers import Features, per_frame, zeroed
from models.threedim.embedding import LevelCondition
from models.threedim.settings import PairUNetSettings

# At first the weights fall off like a Gaussian of 1 / sqrt(this) radians, about a cell of `tiny`.
FIRST_SHARPNESS = 200.0
TURN_SCALE = 0.1  # Radians for a unit of the layer's output, so that it learns in small steps.


class ResidualBlock(nn.Module):
    """Two convolutions, and between them FiLM, which here differs from cell to cell."""

    def __init__(self, before: int, width: int, settings: PairUNetSettings) -> None:
        super().__init__()
        self.first = nn.Sequential(
            nn.GroupNorm(settings.norm_groups, before),
            nn.SiLU(),
            nn.Conv2d(before, width, 3, padding=1),
            nn.GroupNorm(settings.norm_groups, width),
        )
        self.film = nn.Linear(settings.embedding_width, 2 * width)
        self.second = nn.Sequential(
            nn.SiLU(), nn.Dropout(settings.dropout), zeroed(nn.Conv2d(width, width, 3, padding=1))
        )
        self.skip = nn.Identity() if before == width else nn.Linear(before, width)

    def forward(self, features: Features, level: LevelCondition) -> Features:
        scale, shift = self.film(level.embedding).chunk(2, dim=-1)
        modulated = torch.addcmul(shift, per_frame(self.first, features), 1 + scale)
        return self.skip(features) + per_frame(self.second, modulated)


class FrameAttention(nn.Module):
    """Each frame's cells attend to their own frame, or with `across` to the other."""

    def __init__(self, width: int, settings: PairUNetSettings, *, across: bool) -> None:
        super().__init__()
        self.across = across
        self.norm = nn.GroupNorm(settings.norm_groups, width)
        self.attention = Attention(width, settings.heads, width // settings.heads)
        zeroed(self.attention.out)

    def forward(self, features: Features, level: LevelCondition) -> Features:
        normed = per_frame(self.norm, features)
        source = normed.flip(1) if self.across else normed
        mixed = self.attention(_tokens(normed), _tokens(source))
        return features + mixed.view_as(features)


class RayAttention(FrameAttention):
    """Cross-attention whose logits also grow as the key's ray nears a direction that the query
    chooses: at first its own. So it follows a rotation from the start, and learns parallax."""

    def __init__(self, width: int, settings: PairUNetSettings) -> None:
        super().__init__(width, settings, across=True)
        self.turn = zeroed(nn.Linear(width, 3 * settings.heads))
        self.log_sharpness = nn.Parameter(torch.zeros(settings.heads, 1))

    def forward(self, features: Features, level: LevelCondition) -> Features:
        layer, tokens = self.attention, _tokens(per_frame(self.norm, features))
        heads = len(self.log_sharpness)
        query, key, value, turn = (
            projection(tokens).unflatten(-1, (heads, -1)).float()
            for projection in (layer.query, layer.key, layer.value, self.turn)
        )
        # Half precision cannot tell the cosines of small angles apart.
        with torch.autocast(tokens.device.type, enabled=False):
            own = nn.functional.normalize(_tokens(level.directions), dim=-1)[:, :, None]
            sought = nn.functional.normalize(own + TURN_SCALE * turn, dim=-1)
            sought = sought * own.norm(dim=-1, keepdim=True)  # Hidden rays are zero.
            sharpness = FIRST_SHARPNESS * self.log_sharpness.float().exp()
            query = torch.cat([query / math.sqrt(layer.head_width), sharpness * sought], dim=-1)
            key = torch.cat([key, own.expand_as(sought)], dim=-1)
            value = nn.functional.pad(value, (0, 3))  # The fast kernels need equal widths.
            key, value = (x.unflatten(0, (-1, 2)).flip(1).flatten(0, 1) for x in (key, value))
            query, key, value = (x.transpose(1, 2) for x in (query, key, value))
            mixed = nn.functional.scaled_dot_product_attention(query, key, value, scale=1.0)
        mixed = layer.out(mixed.transpose(1, 2)[..., :-3].flatten(2).to(tokens.dtype))
        return features + mixed.view_as(features)


def _tokens(features: Features) -> Tensor:
    return features.flatten(2, 3).flatten(0, 1)
