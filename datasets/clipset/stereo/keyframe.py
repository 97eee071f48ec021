"""A frame whose depth is sought, and what the search asks of its matching costs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from jaxtyping import Float, UInt8

from clipset.cameras import pixel_centres
from clipset.stereo.reprojection import PosedImages
from clipset.support.image_ops import Image

Cost = UInt8[np.ndarray, "height width"]

# One source adds no more than this, so that a highlight does not decide.
MAX_COST = 28
# Parallax is in short sides of the image, at the frame's median depth.
# Below this, the error of the cameras alone would move depth by tens of percent.
MIN_PARALLAX = 0.008


@dataclass(frozen=True)
class Keyframe:
    """A frame to match, its sources, and the inverse depths to search."""

    frame: int
    sources: list[list[int]]
    """Earlier and later frames, by rising parallax. What one side misses, the other may see."""
    median_inverse_depth: float
    max_inverse_depth: float
    parallax: float
    """Pixels that the widest source moves per unit of inverse depth."""


class Matching(Protocol):
    """How badly a guess at a keyframe's depth explains its sources, from 0 to `MAX_COST`."""

    keyframe: Keyframe
    image: Image

    def plane_costs(self, planes: Iterable[Float[np.ndarray, "3"]]) -> list[Cost]:
        """For each plane, the cost of inverse depth = plane . (x, y, 1)."""


def compare_views(
    views: PosedImages, frame: int, inverse_depth: float
) -> tuple[Float[np.ndarray, "frame"], Float[np.ndarray, "frame"]]:
    """Each frame's parallax on a wall at `inverse_depth`, and how much of that wall it sees."""
    height, width = views.height, views.width
    others_from_own = views.transfer(np.arange(len(views.images)), frame)
    grid = pixel_centres(12, 12).reshape(-1, 2) * (width, height)
    points = np.column_stack([grid, np.ones(len(grid)), np.full(len(grid), inverse_depth)])
    projected = others_from_own[:, :3] @ points.T
    scale = np.maximum(projected[:, 2:], 1e-6)
    pixels = projected[:, :2] / scale
    seen = ((pixels > 0) & (pixels < [[width], [height]])).all(axis=1)
    epipole = others_from_own[:, :3, 3:]
    shift = np.linalg.norm((epipole[:, :2] - pixels * epipole[:, 2:]) / scale, axis=1)
    mean_shift = (shift * seen).sum(axis=1) / np.maximum(seen.sum(axis=1), 1)
    return mean_shift * inverse_depth / min(height, width), seen.mean(axis=1)
