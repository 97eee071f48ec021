"""The epipolar line of every cell of a feature map, in every other view."""

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from clipset.cameras import centres
from models.batch import Cameras

Lines = Float[Tensor, "*batch query view 3"]
"""(a, b, c) such that |a x + b y + c| is the distance, in cells, of a cell at `cell_points`."""

REACH = 0.5**0.5  # Half a cell's diagonal: every cell that a line crosses is within reach.
SHORTEST_BASELINE = 1e-6  # Below this, two cameras stand in the same place.


def cell_points(size: int, device: torch.device) -> Float[Tensor, "cell 3"]:
    """The homogeneous points of a square grid, row by row, in cells from its middle."""
    steps = torch.arange(size, device=device) - (size - 1) / 2
    y, x = torch.cartesian_prod(steps, steps).T
    return torch.stack([x, y, torch.ones_like(x)], dim=-1)


def epipolar_lines(
    queries: Cameras, keys: Cameras, size: int, frame_size: int, device: torch.device
) -> Lines:
    """For each cell of each of the `queries` views, its line in each of the `keys` views."""
    # The checkpoints were trained with cells that sit half a pixel up and to the left.
    middle = 0.5 - 0.5 / frame_size
    image_from_cell = np.array([[1 / size, 0, middle], [0, 1 / size, middle], [0, 0, 1]])
    query_rays, key_rays = (
        cameras.camera_from_world[..., :3, :3].mT
        @ np.linalg.inv(cameras.intrinsics)
        @ image_from_cell
        for cameras in (queries, keys)
    )
    # Two rays meet when they lie in one plane with the baseline.
    normals = np.cross(_baselines(queries, keys)[..., None], query_rays[:, :, None], axis=-2)
    fundamental = torch.as_tensor(key_rays[:, None].mT @ normals, device=device)
    lines = torch.einsum("bqkij,cj->bqcki", fundamental, cell_points(size, device).double())
    return (lines / lines[..., :2].norm(dim=-1, keepdim=True)).flatten(1, 2).float()


def within_reach(lines: Lines, size: int) -> Bool[Tensor, "*batch query key"]:
    """Which cells of the key views each query sees. A query on an epipole has no line there."""
    with torch.autocast(lines.device.type, enabled=False):
        distances = lines @ cell_points(size, lines.device).T
    return (distances.abs_() < REACH).flatten(-2)


def direction_of_travel(cameras: Cameras) -> Float[np.ndarray, "batch 3"]:
    """From the first camera to the one farthest from it; to its right, if none moves."""
    positions = centres(cameras.camera_from_world)
    offsets = positions - positions[:, :1]
    farthest = offsets[np.arange(len(offsets)), np.linalg.norm(offsets, axis=-1).argmax(axis=1)]
    return np.where(_is_zero(farthest), cameras.camera_from_world[:, 0, 0, :3], farthest)


def _baselines(queries: Cameras, keys: Cameras) -> Float[np.ndarray, "batch query key 3"]:
    """Views from one place have no baseline, but any stand-in gives lines through the true match.

    The direction of travel makes those lines agree with the others, which keeps attention sparse.
    """
    baselines = (
        centres(queries.camera_from_world)[:, :, None] - centres(keys.camera_from_world)[:, None]
    )
    return np.where(_is_zero(baselines), direction_of_travel(queries)[:, None, None], baselines)


def _is_zero(offsets: Float[np.ndarray, "*batch 3"]) -> Bool[np.ndarray, "*batch 1"]:
    return np.linalg.norm(offsets, axis=-1, keepdims=True) < SHORTEST_BASELINE
