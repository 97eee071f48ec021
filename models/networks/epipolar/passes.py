"""Attention over a sparse pattern, one group of tiles at a time.

As in FlashAttention, each query keeps a running result and the logarithm of its softmax's
denominator, and the backward pass scores the tiles again rather than storing them. Powers are
of 2, because a CPU's `exp` is several times slower on the very low scores of hidden keys.
"""

from types import ModuleType

import torch

from models.networks.epipolar.eager import Heads, scale
from models.networks.epipolar.pattern import SparsePattern


def forward_pass(
    steps: ModuleType, pattern: SparsePattern, query: Heads, key: Heads, value: Heads
) -> tuple[Heads, Heads]:
    """The result, and the denominators' logarithms. `steps` is `eager` or `fused`."""
    mixed = _accumulator(query)
    log_total = mixed.new_full((*mixed.shape[:2], 1), -torch.inf)
    for tiles in pattern.groups:
        steps.merge(tiles, query, key, value, mixed, log_total)
    return mixed.to(query.dtype), log_total


def backward_pass(
    steps: ModuleType,
    pattern: SparsePattern,
    query: Heads,
    key: Heads,
    value: Heads,
    mixed: Heads,
    log_total: Heads,
    gradient: Heads,
) -> tuple[Heads, Heads, Heads]:
    """The gradients of the query, the key and the value, given that of the result."""
    expected = (gradient * mixed).sum(dim=-1, keepdim=True, dtype=log_total.dtype)
    to_query, to_key, to_value = sums = [_accumulator(each) for each in (query, key, value)]
    for tiles in pattern.groups:
        steps.add_gradients(tiles, query, key, value, log_total, gradient, expected, *sums)
    to_query, to_key = to_query.mul_(scale(query)), to_key.mul_(scale(query))
    return to_query.to(query.dtype), to_key.to(key.dtype), to_value.to(value.dtype)


def _accumulator(like: Heads) -> Heads:
    """Zeros in at least single precision: half would round a sum over many tiles away."""
    return torch.zeros_like(like, dtype=torch.promote_types(like.dtype, torch.float32))
