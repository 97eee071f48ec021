"""Semi-global matching (Hirschmueller, 2008): costs smoothed along rows and columns."""

import cv2
import numpy as np
from jaxtyping import Int, UInt8, UInt16

from clipset.support.compiling import compiled
from clipset.support.image_ops import largest_channel

Volume = UInt8[np.ndarray, "height label width"]
Totals = UInt16[np.ndarray, "height label width"]

# The penalty for a jump falls by half at this colour difference, since depth edges show in colour.
EDGE_CONTRAST = 12


def aggregate(
    costs: Volume, image: UInt8[np.ndarray, "height width 3"], jump: int, step: int | None = None
) -> Totals:
    """Each label's cost summed over four paths. A cost plus twice `jump` must fit in a byte.

    Changing label between neighbours costs `jump`, or `step`, if given, to an adjacent label.
    """
    totals = _down_and_up(costs, image, jump, step)
    sideways = _down_and_up(_transposed(costs), cv2.transpose(image), jump, step)
    return np.add(totals, _transposed(sideways), out=totals)


def winner_takes_all(totals: Totals) -> Int[np.ndarray, "height width"]:
    """`argmin` over labels, of which there are at most 256, in a fraction of its time."""
    labels = np.arange(totals.shape[1], dtype=np.uint8)[:, None]
    return ((totals == totals.min(axis=1, keepdims=True)) * labels).max(axis=1).astype(np.intp)


def _transposed(volume: np.ndarray) -> np.ndarray:
    result = np.empty(volume.shape[::-1], volume.dtype)
    for label in range(volume.shape[1]):
        cv2.transpose(volume[:, label], result[:, label])
    return result


def _down_and_up(costs: Volume, image: np.ndarray, jump: int, step: int | None) -> Totals:
    contrast = largest_channel(cv2.absdiff(image[1:], image[:-1]))
    penalties = np.maximum(jump / (1 + np.arange(256) / EDGE_CONTRAST), step or 0).astype(np.uint8)
    totals = np.zeros(costs.shape, np.uint16)
    _add_paths(costs, cv2.LUT(contrast, penalties), np.uint8(step or jump), totals)
    return totals


@compiled
def _add_paths(costs: Volume, jumps: np.ndarray, step: np.uint8, totals: Totals) -> None:
    # Every loop runs along a row and stays within bytes, so that it is vectorised.
    height, labels, width = costs.shape
    excess, paths = np.empty((labels, width), np.uint8), np.empty((labels, width), np.uint8)
    lowest = np.empty(width, np.uint8)
    for upwards in range(2):
        excess.fill(0)
        for index in range(height):
            row = height - 1 - index if upwards else index
            lowest.fill(255)
            for label in range(labels):
                cost, total, path = costs[row, label], totals[row, label], paths[label]
                same, below = excess[label], excess[max(label - 1, 0)]
                above = excess[min(label + 1, labels - 1)]
                for x in range(width):
                    stepped = np.uint8(min(below[x], above[x]) + step)
                    path[x] = cost[x] + min(same[x], stepped)
                for x in range(width):
                    total[x] += path[x]
                    lowest[x] = min(lowest[x], path[x])
            jump = jumps[min(max(row - upwards, 0), height - 2)]
            for label in range(labels):
                path, same = paths[label], excess[label]
                for x in range(width):
                    same[x] = min(np.uint8(path[x] - lowest[x]), jump[x])
