"""Which keys each query sees, held as tiles: queries with like lines in one view, and their keys.

Lines in an image have only two degrees of freedom. So however the camera moves, the thousands of
queries fall into tiles whose lines nearly coincide, and which see few cells between them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import pad

from models.networks.epipolar.lines import Lines, within_reach

TILE_QUERIES = 64  # Larger tiles share each fetched key more widely, but see more keys.
KEY_ALIGNMENT = 8  # Tensor cores multiply in blocks of this size.
# Up to this many pairs of query and key in a video, one fused kernel with a mask is quicker.
CPU_DENSE_PAIRS, GPU_DENSE_PAIRS = 2**22, 2**24
# Pairs scored at once: few enough for a CPU's cache, many enough to keep a GPU busy.
CPU_GROUP_PAIRS, GPU_GROUP_PAIRS = 2**17, 2**22
# A query's fetched channels and their result take the memory of this many scores.
QUERY_COST = 128


@dataclass(frozen=True)
class Tiles:
    """Tiles of one size, with no query twice. Tokens are counted through the whole batch."""

    queries: Int[Tensor, "tile query"]
    keys: Int[Tensor, "tile key"]
    visible: Bool[Tensor, "tile query key"]

    def __post_init__(self) -> None:
        assert all(each.is_contiguous() for each in vars(self).values()), "as the kernels read them"


@dataclass(frozen=True)
class SparsePattern:
    videos: int
    groups: tuple[Tiles, ...]


Pattern = SparsePattern | Bool[Tensor, "batch query key"]


def epipolar_pattern(lines: Lines, size: int, registers: int) -> Pattern:
    """The pattern for key views of `size` x `size` cells, after `registers` keys that all see."""
    _, queries, views, _ = lines.shape
    if queries * views * size**2 <= (GPU_DENSE_PAIRS if lines.is_cuda else CPU_DENSE_PAIRS):
        return dense_mask(lines, size, registers)
    return sparse_pattern(lines, size, registers)


def dense_mask(lines: Lines, size: int, registers: int) -> Bool[Tensor, "batch query key"]:
    return pad(within_reach(lines, size), (registers, 0), value=True)


def sparse_pattern(lines: Lines, size: int, registers: int) -> SparsePattern:
    videos, queries, views, _ = lines.shape
    groups = []
    for video in range(videos):
        first_query, first_key = video * queries, video * (registers + views * size**2)
        everyone = first_query + torch.arange(queries, device=lines.device)
        keys = first_key + torch.arange(registers, device=lines.device)
        for some in everyone.split(_group_queries(lines, registers)):
            visible = lines.new_ones((1, len(some), registers), dtype=torch.bool)
            groups.append(Tiles(some[None], keys[None], visible))
        for view in range(views):
            first_cell = first_key + registers + view * size**2
            groups += [
                Tiles(first_query + tiles.queries, first_cell + tiles.keys, tiles.visible)
                for tiles in _tile_view(lines[video, :, view : view + 1], size)
            ]
    return SparsePattern(videos, tuple(groups))


def _tile_view(lines: Lines, size: int) -> Iterator[Tiles]:
    """The tiles of one view, grouped with those that see about as many cells."""
    members = _cluster(_line_features(lines[:, 0], size))
    visible = within_reach(lines[members], size)
    # As bytes, because a reduction over booleans is several times slower on a CPU.
    is_seen = visible.view(torch.uint8).amax(dim=1)
    cells = is_seen.argsort(dim=1, descending=True, stable=True)  # Unseen cells pad a tile.
    counts, order = is_seen.sum(dim=1).sort(descending=True, stable=True)
    widths = [-(-count // KEY_ALIGNMENT) * KEY_ALIGNMENT for count in counts.tolist() if count]
    start = 0
    while start < len(widths):
        fitting = _group_queries(lines, widths[start]) // members.shape[1]
        stop = min(len(widths), start + max(1, fitting))
        tiles = order[start:stop]
        keys = cells[tiles, : widths[start]]
        columns = keys[:, None].expand(-1, members.shape[1], -1)
        yield Tiles(members[tiles], keys, visible[tiles].gather(2, columns))
        start = stop


def _group_queries(lines: Lines, keys: int) -> int:
    """How many queries a group may hold, if each is scored against so many keys."""
    return (GPU_GROUP_PAIRS if lines.is_cuda else CPU_GROUP_PAIRS) // max(keys, QUERY_COST)


def _line_features(lines: Float[Tensor, "query 3"], size: int) -> Float[Tensor, "query 4"]:
    """Points that are close when lines are. Products, because a line has no sign."""
    a, b, c = lines.nan_to_num().unbind(dim=-1)
    offset = (c / (size / 2)).clamp(-1.5, 1.5)  # Lines beyond the corners are all alike.
    # Turning a line moves its cells by about a third as much as shifting it, in these units.
    return torch.stack([(a * a - b * b) / 3, 2 * a * b / 3, a * offset, b * offset], dim=-1)


def _cluster(features: Float[Tensor, "query feature"]) -> Int[Tensor, "tile query"]:
    """Halve the queries along their widest feature, over and over, down to the size of a tile."""
    members = torch.arange(len(features), device=features.device)[None]
    while members.shape[1] > TILE_QUERIES and members.shape[1] % 2 == 0:
        points = features[members]
        widest = points.var(dim=1, keepdim=True).argmax(dim=2, keepdim=True)
        order = points.take_along_dim(widest, dim=2)[..., 0].argsort(dim=1, stable=True)
        members = members.gather(1, order).view(2 * len(members), -1)
    return members
