"""Position tables. They depend on the frame's size alone, so each is computed once."""

import math
from functools import lru_cache
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

REGISTER_TOKENS = 4
SPECIAL_TOKENS = 1 + REGISTER_TOKENS  # A camera or class token, then the registers.
_BASE = 100.0  # Of the wavelengths, in both tables.
_GRID_GAIN = 0.1


class Rotary(NamedTuple):
    """Rotary embedding in 2D: half of a head's channels turn with the row, half with the column."""

    cosine: Float[Tensor, "token 1 axis=2 1 frequency"]
    signed_sine: Float[Tensor, "token 1 axis=2 pair=2 frequency"]

    def rotate(
        self, features: Float[Tensor, "frame token head channel"]
    ) -> Float[Tensor, "frame token head channel"]:
        pairs = features.unflatten(-1, (2, 2, -1))
        return torch.addcmul(pairs * self.cosine, pairs.flip(-2), self.signed_sine).flatten(-3)


@lru_cache(maxsize=4)
def rotary_table(rows: int, columns: int, head_width: int, device: torch.device) -> Rotary:
    """Patches count from (1, 1). The special tokens stand at (0, 0), and so do not turn."""
    patches = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)) + 1
    positions = torch.cat([patches.new_zeros(SPECIAL_TOKENS, 2), patches])
    angles = (positions[..., None] * _frequencies(head_width // 4))[:, None, :, None]
    signed_sine = torch.cat([-angles.sin(), angles.sin()], dim=-2)
    return Rotary(angles.cos().to(device, torch.float32), signed_sine.to(device, torch.float32))


@lru_cache(maxsize=10)  # The depth head's tables, for two sizes of frame.
def grid_table(
    rows: int, columns: int, channels: int, device: torch.device
) -> Float[Tensor, "1 channel row column"]:
    """Sinusoids of each cell's x and then y, measured from the centre in half-diagonals."""

    def sinusoids(cells: int) -> Float[Tensor, "cell channel"]:
        centres = (2 * torch.arange(cells).double() + 1 - cells) / math.hypot(rows, columns)
        angles = centres[:, None] * _frequencies(channels // 4)
        return (_GRID_GAIN * torch.cat([angles.sin(), angles.cos()], -1)).to(device, torch.float32)

    table = torch.cat(torch.broadcast_tensors(sinusoids(columns), sinusoids(rows)[:, None]), -1)
    return table[None].permute(0, 3, 1, 2)


def _frequencies(count: int) -> Float[Tensor, "frequency"]:
    return _BASE ** (-torch.arange(count, dtype=torch.float64) / count)
