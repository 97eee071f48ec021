"""Positive definite systems in skyline form: each row from its first entry to the diagonal.

Cholesky's factor has the same outline. So a path costs as much as it is long, and a closed loop or
a shared lens widens only its own rows.
"""

from math import sqrt

import numpy as np
from jaxtyping import Float, Int

from clipset.support.compiling import compiled, compiled_sum

PerUnknown = Int[np.ndarray, "unknown"]

_BAND = 4
"""So many rows begin in the same column, and are factorised in one pass over those above them."""


class Skyline:
    def __init__(self, firsts: PerUnknown) -> None:
        tops = np.arange(0, len(firsts), _BAND)
        self.firsts = firsts = np.minimum.reduceat(firsts, tops).repeat(_BAND)[: len(firsts)]
        ends = np.cumsum(np.arange(1, len(firsts) + 1) - firsts)
        self.row_offsets = ends - np.arange(1, len(firsts) + 1)
        """Row i and column j are in cell `row_offsets[i] + j`."""
        self.cell_count = int(ends.max(initial=0))

    def factorise(self, matrix: Float[np.ndarray, "cell"]) -> None:
        """In place."""
        _factorise(matrix, self.firsts, self.row_offsets)

    def solve(self, factor: Float[np.ndarray, "cell"], right: np.ndarray) -> np.ndarray:
        return self.backward(factor, self.forward(factor, right))

    def forward(self, factor: Float[np.ndarray, "cell"], right: np.ndarray) -> np.ndarray:
        """Solves with the factor alone."""
        return _forward(factor, self.firsts, self.row_offsets, right.astype(float))

    def backward(self, factor: Float[np.ndarray, "cell"], right: np.ndarray) -> np.ndarray:
        """Solves with its transpose."""
        return _backward(factor, self.firsts, self.row_offsets, right.astype(float))

    def corner(self, factor: Float[np.ndarray, "cell"], size: int) -> np.ndarray:
        """The factor of what is left of the last unknowns' system, whose rows must be whole."""
        last = np.arange(len(self.firsts) - size, len(self.firsts))
        return np.tril(factor[self.row_offsets[last, None] + np.minimum(last, last[:, None])])


@compiled
def _factorise(matrix: np.ndarray, firsts: PerUnknown, offsets: PerUnknown) -> None:
    for i in range(len(firsts)):
        top = i - i % _BAND
        is_whole = top + _BAND <= len(firsts)
        if is_whole and i == top:
            _factorise_left_of_band(matrix, firsts, offsets, top)
        for j in range(top if is_whole else firsts[i], i + 1):
            start, cell = max(firsts[i], firsts[j]), offsets[i] + j
            known = _dot(matrix, offsets[i] + start, matrix, offsets[j] + start, j - start)
            if j < i:
                matrix[cell] = (matrix[cell] - known) / matrix[offsets[j] + j]
            else:  # Rounding can take a pivot that nothing determines below zero.
                matrix[cell] = sqrt(max(matrix[cell] - known, 1e-12 * abs(matrix[cell])))


@compiled_sum
def _factorise_left_of_band(
    matrix: np.ndarray, firsts: PerUnknown, offsets: PerUnknown, top: int
) -> None:
    a, b, c, d = (
        matrix[offsets[top] :],
        matrix[offsets[top + 1] :],
        matrix[offsets[top + 2] :],
        matrix[offsets[top + 3] :],
    )
    for j in range(np.uint64(firsts[top]), np.uint64(top)):
        row = np.uint64(offsets[j])
        left_a, left_b, left_c, left_d = a[j], b[j], c[j], d[j]
        for k in range(np.uint64(max(firsts[top], firsts[j])), j):
            value = matrix[row + k]
            left_a, left_b = left_a - a[k] * value, left_b - b[k] * value
            left_c, left_d = left_c - c[k] * value, left_d - d[k] * value
        scale = 1 / matrix[row + j]
        a[j], b[j], c[j], d[j] = left_a * scale, left_b * scale, left_c * scale, left_d * scale


@compiled
def _forward(
    factor: np.ndarray, firsts: PerUnknown, offsets: PerUnknown, x: np.ndarray
) -> np.ndarray:
    for i in range(len(firsts)):
        known = _dot(factor, offsets[i] + firsts[i], x, firsts[i], i - firsts[i])
        x[i] = (x[i] - known) / factor[offsets[i] + i]
    return x


@compiled
def _backward(
    factor: np.ndarray, firsts: PerUnknown, offsets: PerUnknown, x: np.ndarray
) -> np.ndarray:
    for i in range(len(firsts) - 1, -1, -1):
        x[i] /= factor[offsets[i] + i]
        for j in range(firsts[i], i):
            x[j] -= factor[offsets[i] + j] * x[i]
    return x


@compiled_sum
def _dot(one: np.ndarray, one_start: int, other: np.ndarray, other_start: int, count: int) -> float:
    total = 0.0
    for at in range(np.uint64(count)):  # Unsigned, so that no index is tested for wrapping round.
        total += one[np.uint64(one_start) + at] * other[np.uint64(other_start) + at]
    return total
