"""Fitting a field to some views of a scene, to render it from other cameras.

As in NeRF there are two networks. The coarse one is fitted to small frames along whole rays; the
fine one, to the frames themselves, only where the coarse one found something.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from eval.field import volume
from eval.field.matching import Bounds, depth_likelihoods, find_bounds
from eval.field.network import HashGridField
from eval.field.rays import cast_rays, colours_of, in_path_units, length, points_on
from eval.field.training import Schedule, Targets, train
from eval.field.views import Frames, PosedFrames
from eval.field.volume import RayBundle, Weights


@dataclass(frozen=True)
class Stage:
    cell_pixels: tuple[float, ...]
    """The width of each grid's cells, in the stage's pixels."""
    slots_per_pixel: float
    samples: int
    """On each ray."""
    thickness: float
    """The optical thickness of a ray before training."""
    schedule: Schedule


COARSE = Stage((8, 3, 1.2), 2, samples=24, thickness=1, schedule=Schedule(16, 0.1, 0.1))
# With half of the loss, the conditioning views cannot be outvoted by a video of another scene.
FINE = Stage((16, 7, 3, 1.5, 0.8), 1, samples=6, thickness=2, schedule=Schedule(10, 0.2, 0.5))
# Coarse frames are the geometric mean of this and the frames' side: 32 pixels for 128.
COARSEST_SIDE = 8
# Rays have no length in a panorama, but for rounding errors.
LEAST_UNIT = 1e-6


def fit_and_render(
    conditioning: PosedFrames,
    fitted: PosedFrames,
    left_out: PosedFrames,
    seed: int,
    device: torch.device,
) -> tuple[Frames, Frames]:
    """The field's renders of the conditioning views, and of those left out.

    `fitted` is in the video's order. Of `left_out` only the cameras are used.
    """
    unknown = replace(left_out, frames=np.zeros_like(left_out.frames))
    views = in_path_units(conditioning + fitted + unknown)
    given, known = len(conditioning), len(conditioning) + len(fitted)
    # Context adds parallax, which a camera that only turns has none of.
    matched = [*range(given, known), *np.flatnonzero(~conditioning.shares_camera_with(fitted))]
    random = torch.Generator().manual_seed(seed)

    with _repeatable(device), torch.no_grad():
        bounds = find_bounds(views[matched], device)
        edges = torch.linspace(bounds.nearest, 0, COARSE.samples + 1, device=device)
        small = views.shrunk(math.sqrt(views.side / COARSEST_SIDE))
        bundle = volume.whole_rays(cast_rays(small, device), small, edges)
        likelihoods = edges.new_ones(COARSE.samples, known, *small.size)
        likelihoods[:, matched] = depth_likelihoods(
            views[matched], volume.middles(edges), small.size
        )
        network = _new_network(COARSE, small, bundle, bounds, known, random)
        targets = Targets(colours_of(small, device)[:, :known], given, likelihoods)
        train(network, bundle, targets, COARSE.schedule, random)
        _, weights = _render_views(network, bundle, range(len(views)))

        bundle = _rays_near_surfaces(views, edges, weights)
        network = _new_network(FINE, views, bundle, bounds, known, random)
        targets = Targets(colours_of(views, device)[:, :known], given)
        train(network, bundle, targets, FINE.schedule, random)
        colours, _ = _render_views(network, bundle, [*range(given), *range(known, len(views))])
    frames = (255 * colours.clamp(0, 1)).round().byte().permute(1, 2, 3, 0).cpu().numpy()
    return frames[:given], frames[given:]


def _new_network(
    stage: Stage,
    views: PosedFrames,
    bundle: RayBundle,
    bounds: Bounds,
    known: int,
    random: torch.Generator,
) -> HashGridField:
    focal_pixels = float(np.median(views.intrinsics[:, 0, 0])) * views.size[1]
    # The contraction shrinks a pixel's footprint on the scene by this much.
    scene = points_on(bundle.rays, bundle.rays.new_full((1, 1, 1, 1), bounds.typical))
    shrinkage = float((length(scene[:3]) + scene[3]).median())
    resolutions = [focal_pixels * shrinkage / cell for cell in stage.cell_pixels]
    slots = 1 << round(math.log2(stage.slots_per_pixel * known * views.side**2))
    unit = bundle.mean_length() / stage.thickness + LEAST_UNIT
    return HashGridField(resolutions, slots, unit, random).to(bundle.rays.device)


def _rays_near_surfaces(
    views: PosedFrames, edges: Float[Tensor, "edge"], weights: Weights
) -> RayBundle:
    # At an outline, rays must sample what lies on both sides of it.
    weights = functional.avg_pool2d(weights, 3, stride=1, padding=1, count_include_pad=False)
    narrowed = volume.resample(edges, weights, FINE.samples)
    enlarged = functional.interpolate(narrowed, views.size, mode="bilinear")
    return RayBundle(cast_rays(views, edges.device), enlarged)


def _render_views(
    network: HashGridField, bundle: RayBundle, indices: Iterable[int]
) -> tuple[Float[Tensor, "3 view height width"], Float[Tensor, "interval view height width"]]:
    height, width = bundle.rays.shape[2:]
    pixels = torch.arange(height * width, device=bundle.rays.device)
    middle = bundle.rays.new_full((1,), 0.5)
    parts = (volume.render(network, bundle.take(i * len(pixels) + pixels), middle) for i in indices)
    colours, weights = (
        torch.stack(each, dim=1).unflatten(2, (height, width)) for each in zip(*parts, strict=True)
    )
    return colours, weights


@contextmanager
def _repeatable(device: torch.device) -> Iterator[None]:
    """Training amplifies rounding errors, so sums must not depend on how threads share them."""
    threads = torch.get_num_threads()
    is_switched = device.type == "cuda" and not torch.are_deterministic_algorithms_enabled()
    torch.set_num_threads(1)
    if is_switched:
        torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        if is_switched:
            torch.use_deterministic_algorithms(False)
