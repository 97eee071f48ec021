"""The steps of `eager` as one Triton kernel each, whose scores are float32 and never stored.

A program takes one head of one block of a tile's queries, and walks through the tile's keys.
"""

import math
from typing import Any

import torch
import triton
import triton.language as tl

from models.networks.epipolar.eager import Heads, scale
from models.networks.epipolar.pattern import TILE_QUERIES, Tiles

BLOCK_KEYS = 32  # A tile sees about 100 cells of a view, so wider blocks would hold more padding.
WARPS = 8  # With 4, the gradients do not fit the registers.
# Triton would compile again for sizes that are 1, or multiples of 16.
_kernel = triton.jit(do_not_specialize=["query_count", "key_count", "heads"])


def merge(tiles: Tiles, *tensors: Heads) -> None:
    _launch(merge_kernel, tiles, *tensors)


def add_gradients(tiles: Tiles, *tensors: Heads) -> None:
    _launch(gradients_kernel, tiles, *tensors)


def _launch(kernel: Any, tiles: Tiles, query: Heads, *others: Heads) -> None:
    """All tensors are contiguous."""
    (tile_count, query_count, key_count), (_, heads, width) = tiles.visible.shape, query.shape
    with torch.cuda.device_of(query):
        kernel[tile_count, triton.cdiv(query_count, TILE_QUERIES), heads](
            tiles.queries, tiles.keys, tiles.visible.view(torch.uint8), query, *others,
            query_count, key_count, heads, scale(query) / math.log(2),
            WIDTH=width, CHANNELS=max(16, triton.next_power_of_2(width)),
            QUERIES=TILE_QUERIES, KEYS=BLOCK_KEYS, num_warps=WARPS,
        )  # fmt: skip


@_kernel
def merge_kernel(
    tile_queries: tl.tensor, tile_keys: tl.tensor, tile_visible: tl.tensor,
    query: tl.tensor, key: tl.tensor, value: tl.tensor, mixed: tl.tensor, log_total: tl.tensor,
    query_count: int, key_count: int, heads: int, log2_scale: float,
    WIDTH: tl.constexpr, CHANNELS: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr,
) -> None:  # fmt: skip
    members = tl.program_id(1) * QUERIES + tl.arange(0, QUERIES)
    rows, is_row = _rows(tile_queries, members, query_count, heads)
    at_query, is_query = _channels(rows, is_row, WIDTH, CHANNELS)
    queries = tl.load(query + at_query, is_query, 0.0)
    result = tl.load(mixed + at_query, is_query, 0.0)
    # What came before counts as one key, of this score. Finite, lest a difference be NaN.
    peak = tl.maximum(tl.load(log_total + rows, is_row, 0.0), -1e30)
    total = tl.full([QUERIES], 1.0, tl.float32)
    for start in range(0, key_count, KEYS):
        places = start + tl.arange(0, KEYS)
        visible = _visible(tile_visible, members, places, query_count, key_count)
        if tl.max(visible) > 0:  # Tiles are padded to the widest of their group.
            columns, is_column = _rows(tile_keys, places, key_count, heads)
            at_key, is_key = _channels(columns, is_column, WIDTH, CHANNELS)
            keys, values = tl.load(key + at_key, is_key, 0.0), tl.load(value + at_key, is_key, 0.0)
            scores = _scores(queries, keys, visible, log2_scale)
            new_peak = tl.maximum(peak, tl.max(scores, 1))
            weights, kept = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
            result = result * kept[:, None] + _product(weights, values)
            total = total * kept + tl.sum(weights, 1)
            peak = new_peak
    tl.debug_barrier()  # Several threads may hold one row, and all must have read it by now.
    tl.store(mixed + at_query, result / total[:, None], is_query)
    tl.store(log_total + rows, peak + tl.log2(total), is_row)


@_kernel
def gradients_kernel(
    tile_queries: tl.tensor, tile_keys: tl.tensor, tile_visible: tl.tensor,
    query: tl.tensor, key: tl.tensor, value: tl.tensor,
    log_total: tl.tensor, gradient: tl.tensor, expected: tl.tensor,
    to_query: tl.tensor, to_key: tl.tensor, to_value: tl.tensor,
    query_count: int, key_count: int, heads: int, log2_scale: float,
    WIDTH: tl.constexpr, CHANNELS: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr,
) -> None:  # fmt: skip
    members = tl.program_id(1) * QUERIES + tl.arange(0, QUERIES)
    rows, is_row = _rows(tile_queries, members, query_count, heads)
    at_query, is_query = _channels(rows, is_row, WIDTH, CHANNELS)
    queries = tl.load(query + at_query, is_query, 0.0)
    to_mixed = tl.load(gradient + at_query, is_query, 0.0)
    log_totals = tl.load(log_total + rows, is_row, 0.0)[:, None]
    means = tl.load(expected + rows, is_row, 0.0)[:, None]
    to_queries = tl.zeros([QUERIES, CHANNELS], tl.float32)
    for start in range(0, key_count, KEYS):
        places = start + tl.arange(0, KEYS)
        visible = _visible(tile_visible, members, places, query_count, key_count)
        if tl.max(visible) > 0:
            columns, is_column = _rows(tile_keys, places, key_count, heads)
            at_key, is_key = _channels(columns, is_column, WIDTH, CHANNELS)
            keys, values = tl.load(key + at_key, is_key, 0.0), tl.load(value + at_key, is_key, 0.0)
            weights = tl.exp2(_scores(queries, keys, visible, log2_scale) - log_totals)
            to_scores = weights * (_product(to_mixed, tl.trans(values)) - means)
            to_queries += _product(to_scores, keys)
            # Other tiles see the same keys.
            to_keys = _product(tl.trans(to_scores), queries)
            tl.atomic_add(to_key + at_key, to_keys, is_key, sem="relaxed")
            to_values = _product(tl.trans(weights), to_mixed)
            tl.atomic_add(to_value + at_key, to_values, is_key, sem="relaxed")
    tl.atomic_add(to_query + at_query, to_queries, is_query, sem="relaxed")


@triton.jit
def _rows(tokens: tl.tensor, places: tl.tensor, count: int, heads: int) -> Any:
    """The rows of this program's head for some of its tile's tokens, and which of them exist."""
    exists = places < count
    chosen = tl.load(tokens + tl.program_id(0) * count + places, exists, 0)
    return chosen * heads + tl.program_id(2), exists


@triton.jit
def _channels(
    rows: tl.tensor, exists: tl.tensor, WIDTH: tl.constexpr, CHANNELS: tl.constexpr
) -> Any:
    channels = tl.arange(0, CHANNELS)[None, :]
    return rows[:, None] * WIDTH + channels, exists[:, None] & (channels < WIDTH)


@triton.jit
def _visible(
    visible: tl.tensor, members: tl.tensor, places: tl.tensor, query_count: int, key_count: int
) -> tl.tensor:
    starts = (tl.program_id(0) * query_count + members[:, None]) * key_count
    exists = (members[:, None] < query_count) & (places[None, :] < key_count)
    return tl.load(visible + starts + places[None, :], exists, 0).to(tl.int32)


@triton.jit
def _scores(queries: tl.tensor, keys: tl.tensor, visible: tl.tensor, factor: float) -> tl.tensor:
    return tl.where(visible > 0, _product(queries, tl.trans(keys)) * factor, -float("inf"))


@triton.jit
def _product(left: tl.tensor, right: tl.tensor) -> tl.tensor:
    """Summed in float32. By default, float32 factors would be rounded to TensorFloat-32."""
    return tl.dot(left.to(right.dtype), right, input_precision="ieee")
