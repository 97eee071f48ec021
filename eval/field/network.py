"""Colour and density as a function of place alone: hashed grids of features, and a small MLP.

This follows Instant NGP (Müller et al., 2022), with changes that suit plain torch: points run along
the last axis, the hash is linear, and a cell is split into tetrahedra, of four corners each.
"""

from collections.abc import Sequence

import torch
from jaxtyping import Float, Int64
from torch import Tensor, nn

FEATURES = 2
HIDDEN = 32
# Powers of the root of x^4 = x + 1. Their multiples spread evenly, so near cells get other slots.
HASH_STRIDES = (0.8191725134, 0.6710436067, 0.5497004779)


class HashGridField(nn.Module):
    """`resolutions` are each grid's cells to a length of 1, and `slots`, a power of two, its size.

    Density is per `unit` of length, and starts at 1.
    """

    resolutions: Tensor

    def __init__(
        self, resolutions: Sequence[float], slots: int, unit: float, random: torch.Generator
    ) -> None:
        super().__init__()
        self.unit = unit

        def uniform(bound: float, *shape: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(shape).uniform_(-bound, bound, generator=random))

        inputs = len(resolutions) * FEATURES
        self.register_buffer("resolutions", torch.tensor(resolutions, dtype=torch.float32)[:, None])
        self.strides = [int(slots * share) | 1 for share in HASH_STRIDES]
        self.grids = uniform(1e-4, len(resolutions), FEATURES, slots)
        self.hidden = uniform((6 / inputs) ** 0.5, HIDDEN, inputs)
        self.output = uniform((3 / HIDDEN) ** 0.5, 4, HIDDEN)

    def forward(
        self, places: Float[Tensor, "3 *point"]
    ) -> tuple[Float[Tensor, "3 *point"], Float[Tensor, "*point"]]:
        """RGB, of which 0 to 1 is visible, and the logarithm of the density."""
        slots, weights = self._corners(places.flatten(1))
        corners = self.grids.gather(2, slots.flatten(1)[:, None].expand(-1, FEATURES, -1))
        features = (corners.unflatten(2, (4, -1)) * weights[:, None]).sum(dim=2).flatten(0, 1)
        values = (self.output @ (self.hidden @ features).relu_()).unflatten(1, places.shape[1:])
        colour, log_density = values.split([3, 1])
        return colour + 0.5, log_density[0]

    def _corners(
        self, places: Float[Tensor, "3 point"]
    ) -> tuple[Int64[Tensor, "grid 4 point"], Float[Tensor, "grid 4 point"]]:
        """The slots of the tetrahedron round each place, and their barycentric weights."""
        scaled = places[:, None] * self.resolutions
        cell = scaled.floor()
        x, y, z = scaled - cell
        most, least = x.maximum(y).maximum(z), x.minimum(y).minimum(z)
        middle = x + y + z - most - least
        weights = torch.stack([1 - most, most - middle, middle - least, least], dim=1)

        # From the cell's first corner to its last, along the axes in falling order of x, y and z.
        along_x, along_y, along_z = self.strides
        cell_x, cell_y, cell_z = cell.long()
        first = cell_x * along_x + cell_y * along_y + cell_z * along_z
        last = first + sum(self.strides)

        def stride_of(fraction: Tensor) -> Tensor:
            is_x, is_y = (x == fraction).long(), (y == fraction).long()
            return along_z + is_x * (along_x - along_z) + (is_y > is_x) * (along_y - along_z)

        slots = torch.stack([first, first + stride_of(most), last - stride_of(least), last], dim=1)
        return slots.bitwise_and_(self.grids.shape[2] - 1), weights
