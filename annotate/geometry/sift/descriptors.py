"""Descriptors: histograms of the gradients on a grid that is scaled and turned with a keypoint."""

import cv2
import numpy as np
from jaxtyping import Float32, Int

from annotate.geometry.sift.keypoints import Keypoints
from clipset.support.compiling import compiled

_SIDE = 16
_TICKS = np.arange(_SIDE + 2, dtype=np.float32) - (_SIDE + 1) / 2  # With a rim for the gradients.
_GRID = np.stack([*np.meshgrid(_TICKS, _TICKS), np.ones((_SIDE + 2,) * 2, np.float32)])
# The grid's spacing, in sizes of the keypoint.
_DIRECTION_SPACING, _DESCRIPTOR_SPACING = 0.5, 0.85
_DIRECTIONS = 36
_RIVAL_PEAK = 0.8
_MAX_ENTRY = 0.2


def _bell(spacing: float, sigma: float) -> Float32[np.ndarray, "side"]:
    return np.exp(-np.square(_TICKS[1:-1] * spacing / sigma) / 2)


_DIRECTION_WEIGHTS = np.outer(*[_bell(_DIRECTION_SPACING, 1.5)] * 2).ravel()
# There are four cells each way, three sizes wide. A gradient is shared among the nearest.
_SHARES = 1 - np.abs(_TICKS[1:-1] * _DESCRIPTOR_SPACING / 3 - np.arange(-1.5, 2)[:, None])
_CELLS = np.kron(*[_SHARES.clip(0) * _bell(_DESCRIPTOR_SPACING, 6)] * 2).T.astype(np.float32, "C")


def describe(
    levels: list[Keypoints],
) -> tuple[Int[np.ndarray, "feature"], Float32[np.ndarray, "feature 128"]]:
    """A descriptor of length 1 for each main direction of a keypoint, with that one's number."""
    counts = [len(level.sizes) for level in levels]
    keypoints = np.arange(sum(counts))
    upright = _patches(levels, keypoints, np.full(len(keypoints), _DIRECTION_SPACING + 0j))
    owners, angles = _main_directions(upright)
    histograms = _histograms(_patches(levels, owners, _DESCRIPTOR_SPACING * np.exp(1j * angles)))
    return owners, _unit(np.minimum(_unit(histograms.reshape(-1, 128)), _MAX_ENTRY))


def _patches(
    levels: list[Keypoints], owners: np.ndarray, steps: np.ndarray
) -> Float32[np.ndarray, "feature side side"]:
    """Around the rising `owners`. Their grids' `steps` across are complex numbers."""
    x, y = np.concatenate([level.centres for level in levels])[owners].T
    steps = steps * np.concatenate([level.sizes for level in levels])[owners]
    warps = np.array([[steps.real, -steps.imag, x], [steps.imag, steps.real, y]], np.float32)
    patches = np.empty((len(owners), _GRID[0].size), np.float32)
    ends = np.searchsorted(owners, np.cumsum([len(level.sizes) for level in levels]))
    for level, start, end in zip(levels, [0, *ends], ends, strict=False):
        if end > start:
            xs, ys = (axis[:, start:end].T @ _GRID.reshape(3, -1) for axis in warps)
            cv2.remap(level.image, xs, ys, cv2.INTER_LINEAR, patches[start:end], cv2.BORDER_REFLECT)
    return patches.reshape(-1, *_GRID[0].shape)


def _main_directions(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The peaks of each patch's histogram of directions: whose they are, and their angles."""
    votes = cv2.GaussianBlur(np.pad(_direction_votes(patches), ((0, 0), (3, 3)), "wrap"), (5, 1), 0)
    before, here, after = votes[:, 2:-4], votes[:, 3:-3], votes[:, 4:-2]
    is_peak = (here > before) & (here > after) & (here >= _RIVAL_PEAK * here.max(axis=1)[:, None])
    owners, bins = np.nonzero(is_peak)
    before, here, after = before[is_peak], here[is_peak], after[is_peak]
    between = (before - after) / (2 * ((before - here) + (after - here)))
    return owners, (bins + between) * (2 * np.pi / _DIRECTIONS)


@compiled
def _direction_votes(patches: np.ndarray) -> Float32[np.ndarray, "patch direction"]:
    votes = np.zeros((len(patches), _DIRECTIONS), np.float32)
    slopes, f = np.empty((2, _SIDE**2), np.float32), np.float32
    bins, lengths = np.empty(_SIDE**2, np.uint32), np.empty(_SIDE**2, np.float32)
    for index in range(len(patches)):
        _gradients(patches[index], slopes)
        for at in range(_SIDE**2):
            x, y = slopes[0, at], slopes[1, at]
            # The arc tangent in turns, to a quarter of a degree, in a form that runs in vectors.
            ratio = min(abs(x), abs(y)) / (max(abs(x), abs(y)) + f(1e-9))
            turns = ratio * (f(0.125) + f(0.0435) * (f(1) - ratio))
            turns = f(0.25) - turns if abs(y) > abs(x) else turns
            turns = f(0.5) - turns if x < 0 else turns
            turns = f(1) - turns if y < 0 else turns
            nearest = np.int32(turns * f(_DIRECTIONS) + f(0.5))
            bins[at] = nearest if nearest < _DIRECTIONS else 0
            lengths[at] = np.sqrt(x * x + y * y) * _DIRECTION_WEIGHTS[at]
        for at in range(_SIDE**2):
            votes[index, bins[at]] += lengths[at]
    return votes


@compiled
def _histograms(patches: np.ndarray) -> Float32[np.ndarray, "patch direction cell"]:
    histograms = np.empty((len(patches), 8, 16), np.float32)
    slopes, parts = np.empty((2, _SIDE**2), np.float32), np.empty((8, _SIDE**2), np.float32)
    for index in range(len(patches)):
        _gradients(patches[index], slopes)
        # Each gradient is the sum of its parts along the two nearest of eight directions.
        for direction in range(8):
            angle = direction * np.pi / 4
            cos, sin, part = np.float32(np.cos(angle)), np.float32(np.sin(angle)), parts[direction]
            for at in range(_SIDE**2):
                x, y = slopes[0, at], slopes[1, at]
                part[at] = max(x * cos + y * sin - abs(y * cos - x * sin), np.float32(0))
        np.dot(parts, _CELLS, histograms[index])
    return histograms


@compiled
def _gradients(patch: np.ndarray, out: Float32[np.ndarray, "2 pixel"]) -> None:
    for y in range(_SIDE):
        for x in range(_SIDE):
            out[0, y * _SIDE + x] = patch[y + 1, x + 2] - patch[y + 1, x]
            out[1, y * _SIDE + x] = patch[y + 2, x + 1] - patch[y, x + 1]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + 1e-12)[:, None]
