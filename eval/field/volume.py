"""Volume rendering, and where along a ray to sample for it."""

from dataclasses import dataclass

import torch
from jaxtyping import Float, Int64
from torch import Tensor
from torch.nn import functional

from eval.field.network import HashGridField
from eval.field.rays import Rays, contract, length, points_on, project
from eval.field.views import PosedFrames

Edges = Float[Tensor, "edge *ray"]
"""The inverse depths that bound a ray's intervals, from near to far. Each gets one sample."""
Weights = Float[Tensor, "interval *ray"]

# Both are opaque, and keep clear of numbers that overflow or are slow to compute with.
MAX_LOG_DENSITY, MAX_THICKNESS = 12.0, 30.0
# The share of a ray's weight, at either end, that is haze and not worth a sample.
TAIL = 0.01


@dataclass(frozen=True)
class RayBundle:
    """Rays, each cut into intervals."""

    rays: Rays
    edges: Edges
    is_open: Weights | None = None
    """0 for the intervals that must stay empty."""

    def take(self, chosen: Int64[Tensor, "ray"]) -> "RayBundle":
        is_open = None if self.is_open is None else take(self.is_open, chosen)
        return RayBundle(take(self.rays, chosen), take(self.edges, chosen), is_open)

    def mean_length(self) -> float:
        ends = contract(points_on(self.rays, self.edges[[0, -1]]))
        return float(length(ends[:, 0] - ends[:, 1]).mean())


def take(
    values: Float[Tensor, "channel *ray"], chosen: Int64[Tensor, "chosen"]
) -> Float[Tensor, "channel chosen"]:
    return values.flatten(1).gather(1, chosen.expand(len(values), -1))


def render(
    network: HashGridField, bundle: RayBundle, offsets: Float[Tensor, "#ray"]
) -> tuple[Float[Tensor, "3 ray"], Weights]:
    """Each ray's colour, and each sample's share in it. The last sample takes what light is left.

    `offsets`, from 0 to 1, place the samples in their intervals.
    """
    inverse_depth = torch.lerp(bundle.edges[:-1], bundle.edges[1:], offsets)
    places = contract(points_on(bundle.rays, inverse_depth))
    colours, log_density = network(places)
    gaps = length(places.diff(dim=1)) / network.unit
    if bundle.is_open is not None:
        gaps *= bundle.is_open[:-1]
    thickness = log_density[:-1].clamp(max=MAX_LOG_DENSITY).exp() * gaps
    # As a product of matrices, the running sum is quick and repeatable on any device.
    is_before = gaps.new_ones(len(gaps) + 1, len(gaps)).tril(-1)
    light = (is_before @ thickness).clamp(max=MAX_THICKNESS).neg().exp()
    weights = torch.cat([light[:-1] - light[1:], light[-1:]])
    return (weights * colours).sum(dim=1), weights


def whole_rays(
    rays: Float[Tensor, "6 view height width"], views: PosedFrames, edges: Float[Tensor, "edge"]
) -> RayBundle:
    """The same edges on all rays, closed wherever a view would see nearer than the first edge.

    Otherwise a screen before one camera, too near for the next to sample, could show it anything.
    """
    is_open = rays.new_ones(len(edges) - 1, *rays.shape[1:])
    for own in range(len(views)):
        points = points_on(rays[:, own], middles(edges)[:, None, None])
        for other in range(len(views)):
            _, inverse_depth, is_seen = project(points, views, other)
            is_open[:, own] *= ~(is_seen & (inverse_depth > edges[0]))
    return RayBundle(rays, edges[:, None, None, None].expand(-1, *rays.shape[1:]), is_open)


def middles(edges: Edges) -> Float[Tensor, "interval *ray"]:
    return (edges[:-1] + edges[1:]) / 2


def resample(edges: Float[Tensor, "edge"], weights: Weights, count: int) -> Edges:
    """For each ray, the edges of `count` intervals of equal weight. Its weights add up to 1."""
    after = weights.movedim(0, -1).contiguous().cumsum(dim=-1)
    before = functional.pad(after[..., :-1], (1, 0))
    shares = torch.linspace(TAIL, 1 - TAIL, count + 1).to(after).repeat(*after.shape[:-1], 1)
    found = torch.searchsorted(after, shares)
    start, end = before.gather(-1, found), after.gather(-1, found)
    within = (shares - start) / (end - start)
    return torch.lerp(edges[found], edges[found + 1], within).movedim(-1, 0).contiguous()
