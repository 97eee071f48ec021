"""Attention over a sparse pattern, one group of tiles at a time.

As in FlashAttention, each query keeps a running result and the logarithm of its softmax's
denominator, and the backward pass scores the tiles again rather than storing them. Powers are
of 2, because a CPU's `exp` is several times slower on the very low scores of hidden keys.
"""

import math
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor

from models.networks.epipolar.pattern import SparsePattern, Tiles

Heads = Float[Tensor, "token head channel"]
"""As a linear layer gives and takes them, so that no whole tensor is copied."""
Tiled = Float[Tensor, "head tile token channel"]


def attend_in_tiles(query: Heads, key: Heads, value: Heads, pattern: SparsePattern) -> Heads:
    with torch.autocast(query.device.type, enabled=False):
        return _TiledAttention.apply(query, key, value, pattern)


class _TiledAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, query: Heads, key: Heads, value: Heads, pattern: SparsePattern) -> Heads:
        mixed = _accumulator(query)
        log_total = torch.full_like(mixed[..., :1], -torch.inf)
        for tiles in pattern.groups:
            scores = _scores(_fetch(query, tiles.queries), _fetch(key, tiles.keys), tiles)
            peak = scores.amax(dim=-1, keepdim=True)
            weights = scores.sub_(peak).exp2_()
            log_share = peak + weights.sum(dim=-1, keepdim=True, dtype=mixed.dtype).log2()
            log_old = _fetch(log_total, tiles.queries)
            log_new = torch.logaddexp2(log_old, log_share)
            merged = _fetch(mixed, tiles.queries).mul_((log_old - log_new).exp2())
            merged.addcmul_(weights @ _fetch(value, tiles.keys), (peak - log_new).exp2())
            _store(mixed, tiles.queries, merged)
            _store(log_total, tiles.queries, log_new)
        mixed = mixed.to(query.dtype)
        ctx.save_for_backward(query, key, value, mixed, log_total)
        ctx.pattern = pattern
        return mixed

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Heads) -> tuple[Heads, Heads, Heads, None]:
        query, key, value, mixed, log_total = ctx.saved_tensors
        expected = (gradient * mixed).sum(dim=-1, keepdim=True, dtype=log_total.dtype)
        to_query, to_key, to_value = map(_accumulator, (query, key, value))
        for tiles in ctx.pattern.groups:
            queries, keys = _fetch(query, tiles.queries), _fetch(key, tiles.keys)
            weights = _scores(queries, keys, tiles).sub_(_fetch(log_total, tiles.queries)).exp2_()
            to_mixed = _fetch(gradient, tiles.queries)
            to_weights = to_mixed @ _fetch(value, tiles.keys).mT
            to_scores = to_weights.sub_(_fetch(expected, tiles.queries)).mul_(weights)
            _add(to_query, tiles.queries, to_scores @ keys)
            _add(to_key, tiles.keys, to_scores.mT @ queries)
            _add(to_value, tiles.keys, weights.mT @ to_mixed)
        to_query, to_key = to_query.mul_(_scale(query)), to_key.mul_(_scale(query))
        return to_query.to(query.dtype), to_key.to(key.dtype), to_value.to(value.dtype), None


def _scores(queries: Tiled, keys: Tiled, tiles: Tiles) -> Float[Tensor, "head tile query key"]:
    # Finite, so that a query which sees nothing in this tile gets no weight rather than a NaN.
    hidden = torch.finfo(queries.dtype).min / 2
    scores = (queries * (_scale(queries) / math.log(2))) @ keys.mT
    return scores.add_((~tiles.visible).to(queries.dtype), alpha=hidden)


def _scale(queries: Tensor) -> float:
    return queries.shape[-1] ** -0.5


def _accumulator(like: Heads) -> Heads:
    """Zeros in at least single precision: half would round a sum over many tiles away."""
    return torch.zeros_like(like, dtype=torch.promote_types(like.dtype, torch.float32))


def _fetch(heads: Heads, tokens: Int[Tensor, "tile token"]) -> Tiled:
    rows = heads.index_select(0, tokens.flatten()).unflatten(0, tokens.shape)
    return rows.movedim(2, 0).contiguous()


def _store(heads: Heads, tokens: Int[Tensor, "tile token"], tiled: Tiled) -> None:
    heads.index_copy_(0, tokens.flatten(), _rows(tiled))


def _add(heads: Heads, tokens: Int[Tensor, "tile token"], tiled: Tiled) -> None:
    heads.index_add_(0, tokens.flatten(), _rows(tiled).to(heads.dtype))


def _rows(tiled: Tiled) -> Heads:
    return tiled.movedim(0, 2).flatten(0, 1).contiguous()
