"""What matching each frame with its neighbours says of depth, by sweeping planes through it.

It bounds the scene, whose scale is arbitrary, and guides the coarse field. On colour alone, a
field of few views settles for fog, or paints each frame's border on a wall of its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from clipset.cameras import arc_length, centres
from eval.field.rays import cast_rays, colours_of, points_on, project
from eval.field.views import PosedFrames

# Close frames see the same things; those further off resolve a slow camera's parallax.
NEIGHBOURS = (-3, -1, 1, 3)
WINDOW = 5

BOUNDS_SIDE, BOUNDS_PLANES = 48, 32
# The farthest plane but infinity, as a share of the nearest one's inverse depth.
BOUNDS_RANGE = 1e-3
# The nearest matches are mostly false, so the bound is a margin beyond a quantile.
NEAR_QUANTILE, NEAR_MARGIN = 0.9, 1.6

LIKELIHOOD_SIDE = 64
# Costs differ by chance: by a share of the least, and by a grey level in each colour.
RELATIVE_NOISE, ABSOLUTE_NOISE = 0.5, 3 / 255
# A depth that no neighbour sees is less likely than a match, and more than a mismatch.
UNSEEN_LIKELIHOOD = 0.2


@dataclass(frozen=True)
class Bounds:
    """Inverse depths of the scene, in path units. Both are 0 if no frame shows parallax."""

    typical: float
    nearest: float


def find_bounds(sequence: PosedFrames, device: torch.device) -> Bounds:
    step = arc_length(centres(sequence.camera_from_world)) / (len(sequence) - 1)
    if step == 0:
        return Bounds(0.0, 0.0)
    # Frames have little in common if the scene is nearer than the camera's step.
    planes = np.append(0, np.geomspace(BOUNDS_RANGE, 1, BOUNDS_PLANES - 1)) / step
    votes = np.zeros(BOUNDS_PLANES)
    inverse_depth = torch.tensor(planes, dtype=torch.float32, device=device)
    for costs in _matching_costs(sequence, inverse_depth, BOUNDS_SIDE):
        least, best = costs.min(dim=0)
        # A plain wall matches at every depth, and a mismatch at none: neither has a say.
        mean = costs.nan_to_num(posinf=torch.nan).nanmean(dim=0)
        weight = (mean - 2 * least).nan_to_num().clamp(min=0)
        votes += np.bincount(best.cpu().numpy().ravel(), weight.cpu().numpy().ravel(), len(votes))
    shares = np.array([0.5, NEAR_QUANTILE])
    typical, near = planes[np.searchsorted(votes.cumsum(), votes.sum() * shares)]
    return Bounds(float(typical), float(NEAR_MARGIN * near))


def depth_likelihoods(
    sequence: PosedFrames, inverse_depth: Float[Tensor, "plane"], size: tuple[int, int]
) -> Float[Tensor, "plane view height width"]:
    """How well each plane explains each pixel, from 0 to 1."""
    likelihoods = []
    for costs in _matching_costs(sequence, inverse_depth, LIKELIHOOD_SIDE):
        least = costs.amin(dim=0)
        likelihood = ((least - costs) / (RELATIVE_NOISE * least + ABSOLUTE_NOISE)).exp()
        likelihood[costs.isinf()] = UNSEEN_LIKELIHOOD
        likelihoods.append(functional.adaptive_avg_pool2d(likelihood, size))
    return torch.stack(likelihoods, dim=1)


def _matching_costs(
    sequence: PosedFrames, inverse_depth: Float[Tensor, "plane"], side: int
) -> Iterator[Float[Tensor, "plane height width"]]:
    """For each view, the difference in colour round each pixel; infinite where none sees it."""
    views = sequence.shrunk(sequence.side / side)
    rays, colours = cast_rays(views, inverse_depth.device), colours_of(views, inverse_depth.device)
    for index in range(len(views)):
        points = points_on(rays[:, index], inverse_depth[:, None, None])
        sums = torch.zeros_like(points[:2])
        for other in (index + step for step in NEIGHBOURS if 0 <= index + step < len(views)):
            image_points, _, is_seen = project(points, views, other)
            grid = 2 * image_points.flatten(1, 2).permute(1, 2, 0)[None] - 1
            warped = functional.grid_sample(
                colours[None, :, other], grid, padding_mode="border", align_corners=False
            )
            differences = warped.view_as(points[:3]) - colours[:, index, None]
            sums[0] += differences.abs().sum(dim=0) * is_seen
            sums[1] += is_seen
        total, count = functional.avg_pool2d(sums, WINDOW, stride=1, padding=WINDOW // 2)
        yield torch.where(count > 0.5, total / count, torch.inf)
