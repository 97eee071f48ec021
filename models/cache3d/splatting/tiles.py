"""From splats to pixels: sort, bin into tiles and composite."""

import math

import numpy as np
from jaxtyping import Float32, Int64, UInt32

from clipset.support.compiling import compiled
from models.cache3d.splatting.projection import (
    BLUE,
    BOTTOM,
    DEPTH,
    GREEN,
    LEFT,
    OPACITY,
    RED,
    RIGHT,
    TOP,
    XX,
    XY,
    YY,
    Boxes,
    Splats,
    X,
    Y,
)
from models.cache3d.splatting.rules import MAX_ALPHA, MIN_ALPHA, TILE

Image = Float32[np.ndarray, "5 height width"]
"""Red, green, blue, depth and opacity."""
Indices = UInt32[np.ndarray, "index"]

_AREA = TILE * TILE
# Python's own floats would turn the inner loop's arithmetic into float64.
_ZERO, _EIGHTH, _HALF, _ONE = map(np.float32, (0, 0.125, 0.5, 1))
_MIN_ALPHA, _MAX_ALPHA, _LEAST_POWER = map(np.float32, (MIN_ALPHA, MAX_ALPHA, -6))
_TAYLOR = tuple(np.float32(1 / math.factorial(term)) for term in range(6, -1, -1))


def rasterise(splats: Splats, boxes: Boxes, image: Image) -> None:
    """Overwrites `image`."""
    _, height, width = image.shape
    rows, columns = math.ceil(height / TILE), math.ceil(width / TILE)
    members, starts = _bin(boxes, _front_to_back(splats), rows, columns)
    _composite(splats, boxes, members, starts, columns, image)


def _front_to_back(splats: Splats) -> Indices:
    # Positive floats order as their bits do. Sorting keys is several times as fast as argsort.
    keys = splats[:, DEPTH].view(np.uint32).astype(np.uint64) << 32
    keys |= np.arange(len(keys), dtype=np.uint64)
    keys.sort()
    return keys.astype(np.uint32)


@compiled
def _bin(
    boxes: Boxes, order: Indices, rows: int, columns: int
) -> tuple[Indices, Int64[np.ndarray, "tile+1"]]:
    """The splats that reach each tile, in `order`, and where each tile's begin."""
    cursors = np.zeros(rows * columns + 1, np.int64)
    for splat in range(len(boxes)):
        for row in _tiles(boxes[splat, TOP], boxes[splat, BOTTOM]):
            for column in _tiles(boxes[splat, LEFT], boxes[splat, RIGHT]):
                cursors[row * columns + column] += 1
    for tile in range(rows * columns):
        cursors[tile + 1] += cursors[tile]
    # Each tile fills from its end, which leaves its cursor at its start.
    members = np.empty(cursors[-1], np.uint32)
    for splat in order[::-1]:
        for row in _tiles(boxes[splat, TOP], boxes[splat, BOTTOM]):
            for column in _tiles(boxes[splat, LEFT], boxes[splat, RIGHT]):
                cursors[row * columns + column] -= 1
                members[cursors[row * columns + column]] = splat
    return members, cursors


@compiled
def _tiles(start: int, stop: int) -> range:
    return range(start // TILE, (stop - 1) // TILE + 1)


@compiled
def _composite(
    splats: Splats, boxes: Boxes, members: Indices, starts: np.ndarray, columns: int, image: Image
) -> None:
    _, height, width = image.shape
    sums = np.empty(5 * _AREA, np.float32)
    by_pixel = sums.reshape(5, TILE, TILE)
    centres = np.empty(TILE, np.float32)
    for tile in range(len(starts) - 1):
        top, left = tile // columns * TILE, tile % columns * TILE
        sums[:] = 0
        for x in range(TILE):
            centres[x] = left + x + 0.5
        for splat in members[starts[tile] : starts[tile + 1]]:
            first, last = max(boxes[splat, TOP], top), min(boxes[splat, BOTTOM], top + TILE)
            _add(splats, splat, range(first, last), centres, sums)
        for channel in range(5):
            for y in range(min(TILE, height - top)):
                for x in range(min(TILE, width - left)):
                    image[channel, top + y, left + x] = by_pixel[channel, y, x]


@compiled
def _add(
    splats: Splats,
    splat: int,
    rows: range,
    centres: Float32[np.ndarray, "tile"],
    sums: Float32[np.ndarray, "5*tile*tile"],
) -> None:
    """Lay one splat behind what a tile holds.

    A tile's whole row is done without branches, which compiles to vector instructions and is
    faster than visiting only the few pixels that the splat reaches.
    """
    centre_x, centre_y, opacity = splats[splat, X], splats[splat, Y], splats[splat, OPACITY]
    xx, xy, yy = splats[splat, XX], splats[splat, XY], splats[splat, YY]
    red, green, blue = splats[splat, RED], splats[splat, GREEN], splats[splat, BLUE]
    depth = splats[splat, DEPTH]
    for y in rows:
        dy = centre_y - np.float32(y) - _HALF
        for x in range(TILE):
            at = y % TILE * TILE + x
            dx = centre_x - centres[x]
            alpha = opacity * _exp((xx * dx + xy * dy) * dx + yy * dy * dy)
            alpha = min(alpha, _MAX_ALPHA) if alpha >= _MIN_ALPHA else _ZERO
            weight = alpha * (_ONE - sums[4 * _AREA + at])
            sums[at] += weight * red
            sums[_AREA + at] += weight * green
            sums[2 * _AREA + at] += weight * blue
            sums[3 * _AREA + at] += weight * depth
            sums[4 * _AREA + at] += weight


@compiled
def _exp(power: np.float32) -> np.float32:
    """Within 1e-5 wherever alpha can count. The maths library's would stop vectorisation."""
    eighth, result = max(power, _LEAST_POWER) * _EIGHTH, _ZERO
    for coefficient in _TAYLOR:
        result = result * eighth + coefficient
    for _ in range(3):
        result *= result
    return result
