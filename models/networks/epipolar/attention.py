"""Attention restricted to an epipolar pattern."""

import torch
from einops import rearrange
from torch import nn

from models.networks.attention import Attention, Tokens, attend
from models.networks.epipolar.pattern import Pattern, SparsePattern
from models.networks.epipolar.tiled import attend_in_tiles


class EpipolarAttention(Attention):
    """Learned register tokens come first among the keys, so that every query sees something."""

    def __init__(self, width: int, heads: int, head_width: int, registers: int) -> None:
        super().__init__(width, heads, head_width)
        self.registers = nn.Parameter(torch.randn(1, registers, width))

    def forward(
        self, tokens: Tokens, source: Tokens | None = None, pattern: Pattern | None = None
    ) -> Tokens:
        """The batch may hold the pattern's videos several times over, once for each branch."""
        source = tokens if source is None else source
        registers = self.registers.to(source.dtype).expand(len(source), -1, -1)
        # Joined after their projection, which would keep a joined source for the backward pass.
        key, value = (torch.cat([to(registers), to(source)], 1) for to in (self.key, self.value))
        query = self.query(tokens)
        if isinstance(pattern, SparsePattern):
            # The branches share a pattern, so they pass for further heads.
            sizes = {"b": pattern.videos, "r": len(tokens) // pattern.videos, "c": self.head_width}
            query, key, value = (
                rearrange(x, "(r b) n (h c) -> (b n) (r h) c", **sizes) for x in (query, key, value)
            )
            mixed = attend_in_tiles(query, key, value, pattern)
            return self.out(rearrange(mixed, "(b n) (r h) c -> (r b) n (h c)", **sizes))
        visible = None if pattern is None else pattern.repeat(len(tokens) // len(pattern), 1, 1)
        return self.out(attend(query, key, value, self.head_width, visible))
