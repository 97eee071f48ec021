"""Semi-global matching (Hirschmueller, 2008): costs smoothed along rows and columns."""

import cv2
import numpy as np
from jaxtyping import Int, UInt8, UInt16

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
    contrast = np.maximum.reduce(cv2.split(cv2.absdiff(image[1:], image[:-1])))
    penalties = np.maximum(jump / (1 + np.arange(256) / EDGE_CONTRAST), step or 0).astype(np.uint8)
    jumps = cv2.LUT(contrast, penalties)
    down, up = _path_costs(costs, jumps, step), _path_costs(costs[::-1], jumps[::-1], step)
    return np.add(down, up[::-1], dtype=np.uint16)


def _path_costs(costs: Volume, jumps: np.ndarray, step: int | None) -> Volume:
    paths = costs.copy()
    for previous, current, jump in zip(paths, paths[1:], jumps, strict=False):
        excess = previous - previous.min(axis=0)
        np.minimum(excess, jump, out=excess)
        if step is not None:
            stepped = excess + step
            np.minimum(excess[1:], stepped[:-1], out=excess[1:])
            np.minimum(excess[:-1], stepped[1:], out=excess[:-1])
        current += excess
    return paths
