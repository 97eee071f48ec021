"""Compiled loops for the small sums of an iteration, which numpy spends most time on starting."""

from math import copysign, cos, log, sin, sqrt

import numpy as np
from jaxtyping import Float, Int

from clipset.support.compiling import compiled

_LARGEST_PRODUCT = 1e150


@compiled
def rotation_matrices(
    vectors: Float[np.ndarray, "frame 3"], out: Float[np.ndarray, "frame 3 3"]
) -> None:
    """Rodrigues' formula."""
    for frame in range(len(vectors)):
        angle = sqrt(
            vectors[frame, 0] ** 2 + vectors[frame, 1] ** 2 + vectors[frame, 2] ** 2 + 1e-60
        )
        turn, spread = sin(angle) / angle, 2 * (sin(angle / 2) / angle) ** 2
        for i in range(3):
            j, k = (i + 1) % 3, (i + 2) % 3
            along, across = spread * vectors[frame, i] * vectors[frame, j], turn * vectors[frame, k]
            out[frame, i, i] = cos(angle) + spread * vectors[frame, i] ** 2
            out[frame, i, j], out[frame, j, i] = along - across, along + across


@compiled
def tangents(direction: Float[np.ndarray, "3 track"], out: Float[np.ndarray, "6 track"]) -> None:
    """Two unit vectors across each direction (Duff et al., 2017)."""
    for t in range(direction.shape[1]):
        x, y, z = direction[0, t], direction[1, t], direction[2, t]
        sign = copysign(1.0, z)
        a = -1 / (sign + z)
        b = x * y * a
        out[0, t], out[1, t], out[2, t] = 1 + sign * x * x * a, sign * b, -sign * x
        out[3, t], out[4, t], out[5, t] = b, sign + y * y * a, -y


@compiled
def turn_directions(
    direction: Float[np.ndarray, "3 track"],
    across: Float[np.ndarray, "6 track"],
    step: Float[np.ndarray, "3 track"],
) -> None:
    """In place, by the first two rows of `step`."""
    for t in range(direction.shape[1]):
        shrink = 1 / sqrt(1 + step[0, t] ** 2 + step[1, t] ** 2)
        for axis in range(3):
            move = across[axis, t] * step[0, t] + across[axis + 3, t] * step[1, t]
            direction[axis, t] = (direction[axis, t] + move) * shrink


@compiled
def sum_cauchy_losses(
    squared_errors: Float[np.ndarray, "observation"],
    scale: float,
    tracks: Int[np.ndarray, "observation"],
    out: Float[np.ndarray, "2 track"],
) -> None:
    """Writes each track's sum of log(1 + error / scale) to the first row, with few logarithms."""
    for t in range(out.shape[1]):
        out[0, t], out[1, t] = 0.0, 1.0
    for row in range(len(tracks)):
        t = tracks[row]
        out[1, t] *= 1 + squared_errors[row] / scale
        if out[1, t] > _LARGEST_PRODUCT:
            out[0, t], out[1, t] = out[0, t] + log(out[1, t]), 1.0
    for t in range(out.shape[1]):
        out[0, t] += log(out[1, t])
