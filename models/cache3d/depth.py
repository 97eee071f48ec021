"""Depth made ready for lifting: at the size of its frame, and with its holes filled."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int64
from torch import Tensor
from torch.nn.functional import interpolate

from clipset.errors import InputError
from models.cache3d.camera import Camera
from models.cache3d.filters import close, dilate, fill
from models.cache3d.views import View

DepthMap = Float[Tensor, "height width"]

# Depths that differ by more than this share lie on different surfaces.
SAME_SURFACE = 0.05
# Depth for less than this share of a frame says too little about the rest.
_SPARSE = 0.1
# Depth is continued into a hole by this share of the frame's shorter side. The rest is a guess.
_REACH = 0.02


class CompleteDepth(NamedTuple):
    depth: DepthMap
    is_guessed: Bool[Tensor, "height width"]


def known_depth(views: Sequence[View]) -> list[DepthMap]:
    """Each view's depth at its frame's size, and 0 where it has none or where something moves."""
    if all(view.depth is None for view in views):
        raise InputError("the views have no depth, which every 3D cache but mvsplat needs")
    return [
        torch.zeros(view.frame.shape[:2], device=view.frame.device)
        if view.depth is None
        else view.where_still(_resize(view.depth, view.camera.height, view.camera.width))
        for view in views
    ]


def complete_depth(views: Sequence[View], maps: Sequence[DepthMap]) -> list[CompleteDepth]:
    """`known_depth`, of which there must be some, with holes that continue what is around them.

    A view with hardly any first borrows what the others see of it. If they see none of it, it is
    a wall at their median depth.
    """
    completed = []
    for view, depth in zip(views, maps, strict=True):
        if (depth > 0).float().mean() <= _SPARSE:
            depth = reciprocal(nearest_points(lift_known(views, maps)[:3], view.camera)[1])
        filled = _fill_holes(depth) if depth.any() else depth + _median(maps)
        completed.append(CompleteDepth(filled, _is_out_of_reach(depth > 0)))
    return completed


def lift_known(views: Sequence[View], maps: Sequence[DepthMap]) -> Float[Tensor, "6 point"]:
    """The position and then the colour of every pixel that has depth."""
    lifted = [
        torch.cat([view.camera.lift(depth), view.colours])[:, depth > 0]
        for view, depth in zip(views, maps, strict=True)
    ]
    return torch.cat(lifted, dim=1)


def reciprocal(depth: Tensor) -> Tensor:
    """Inverse depth, which is linear across the image of a plane, or back. 0 stays 0."""
    return depth.reciprocal().nan_to_num_(posinf=0)


def nearest_points(
    points: Float[Tensor, "3 point"], camera: Camera
) -> tuple[Int64[Tensor, "height width"], Float[Tensor, "height width"]]:
    """The nearest point in each pixel and its inverse depth, which is 0 where there is none."""
    pixels, depth = camera.locate(points)
    # Positive floats order as their bits do, so one maximum finds both, and ties are repeatable.
    keys = reciprocal(depth).view(torch.int32).long() << 32
    keys |= torch.arange(len(keys), device=keys.device)
    buffer = keys.new_zeros(camera.height * camera.width + 1)
    buffer = buffer.scatter_reduce_(0, pixels, keys, "amax")[:-1].view(camera.height, camera.width)
    inverse_depth = (buffer >> 32).int().view(torch.float32)
    # What lies behind a surface shows through the cracks between its points.
    is_hidden = close(inverse_depth) > inverse_depth * (1 + SAME_SURFACE)
    return buffer & 0xFFFFFFFF, inverse_depth.masked_fill_(is_hidden, 0)


def _resize(depth: DepthMap, height: int, width: int) -> DepthMap:
    """Smooth within a surface, but never between two surfaces or into a hole."""
    if depth.shape == (height, width):
        return depth
    inverse_depth = reciprocal(depth)[None, None]
    nearest = interpolate(inverse_depth, (height, width), mode="nearest-exact")
    smooth = interpolate(inverse_depth, (height, width), mode="bilinear")
    is_smooth = (smooth - nearest).abs() < SAME_SURFACE / 2 * nearest
    return reciprocal(torch.where(is_smooth, smooth, nearest)[0, 0])


def _fill_holes(depth: DepthMap) -> DepthMap:
    if depth.all():
        return depth
    inverse_depth = reciprocal(depth)[None, None]
    return reciprocal(fill(inverse_depth, (inverse_depth > 0).float())[0, 0])


def _is_out_of_reach(is_known: Bool[Tensor, "height width"]) -> Bool[Tensor, "height width"]:
    for _ in range(max(1, round(_REACH * min(is_known.shape)))):
        is_known = dilate(is_known)
    return ~is_known


def _median(maps: Sequence[DepthMap]) -> Tensor:
    return torch.cat([depth[depth > 0] for depth in maps]).median()
