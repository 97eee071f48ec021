"""The steps of tiled attention for one group of tiles, in plain torch operations."""

import math

import torch
from jaxtyping import Float, Int
from torch import Tensor

from models.networks.epipolar.pattern import Tiles

Heads = Float[Tensor, "token head channel"]
"""As a linear layer gives and takes them, so that no whole tensor is copied."""
Tiled = Float[Tensor, "head tile token channel"]


def merge(
    tiles: Tiles, query: Heads, key: Heads, value: Heads, mixed: Heads, log_total: Heads
) -> None:
    """Bring `mixed` and `log_total` up to date with the tiles' keys."""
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


def add_gradients(
    tiles: Tiles,
    query: Heads,
    key: Heads,
    value: Heads,
    log_total: Heads,
    gradient: Heads,
    expected: Heads,
    to_query: Heads,
    to_key: Heads,
    to_value: Heads,
) -> None:
    """Add the tiles' share to the last three. Those of queries and keys still lack the `scale`."""
    queries, keys = _fetch(query, tiles.queries), _fetch(key, tiles.keys)
    weights = _scores(queries, keys, tiles).sub_(_fetch(log_total, tiles.queries)).exp2_()
    to_mixed = _fetch(gradient, tiles.queries)
    to_weights = to_mixed @ _fetch(value, tiles.keys).mT
    to_scores = to_weights.sub_(_fetch(expected, tiles.queries)).mul_(weights)
    _add(to_query, tiles.queries, to_scores @ keys)
    _add(to_key, tiles.keys, to_scores.mT @ queries)
    _add(to_value, tiles.keys, weights.mT @ to_mixed)


def scale(queries: Tensor) -> float:
    return queries.shape[-1] ** -0.5


def _scores(queries: Tiled, keys: Tiled, tiles: Tiles) -> Float[Tensor, "head tile query key"]:
    # Finite, so that a query which sees nothing in this tile gets no weight rather than a NaN.
    hidden = torch.finfo(queries.dtype).min / 2
    scores = (queries * (scale(queries) / math.log(2))) @ keys.mT
    return scores.add_((~tiles.visible).to(queries.dtype), alpha=hidden)


def _fetch(heads: Heads, tokens: Int[Tensor, "tile token"]) -> Tiled:
    rows = heads.index_select(0, tokens.flatten()).unflatten(0, tokens.shape)
    return rows.movedim(2, 0).contiguous()


def _store(heads: Heads, tokens: Int[Tensor, "tile token"], tiled: Tiled) -> None:
    heads.index_copy_(0, tokens.flatten(), _rows(tiled))


def _add(heads: Heads, tokens: Int[Tensor, "tile token"], tiled: Tiled) -> None:
    heads.index_add_(0, tokens.flatten(), _rows(tiled).to(heads.dtype))


def _rows(tiled: Tiled) -> Heads:
    return tiled.movedim(0, 2).flatten(0, 1).contiguous()
