"""Rays, and the one bounded space that holds the scene of any camera path.

Lengths are in units of the path's radius, from its middle. A place on a ray is given by its
inverse depth, so that infinity is an ordinary place, at 0.
"""

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from clipset.cameras import (
    centres,
    invert,
    pixel_centres,
    position_rounding,
    projection_matrix,
    ray_directions,
    rigid,
)
from eval.field.views import PosedFrames

Rays = Float[Tensor, "6 *ray"]
"""An origin, and a direction that reaches depth 1."""
Points = Float[Tensor, "4 *point"]
"""Homogeneous: the last coordinate is the inverse depth in the camera that the ray came from."""


def in_path_units(views: PosedFrames) -> PosedFrames:
    """The same views, in a world with the first one's axes where all stand in the unit ball."""
    positions = centres(views.camera_from_world)
    offsets = positions - positions.mean(axis=0)
    radius = np.linalg.norm(offsets, axis=1).max()
    has_moved = radius > position_rounding(positions)
    offsets = offsets / radius if has_moved else np.zeros_like(offsets)
    first_from_world = views.camera_from_world[0, :3, :3]
    rotations = first_from_world @ invert(views.camera_from_world)[:, :3, :3]
    world_from_camera = rigid(rotations, offsets @ first_from_world.T)
    return PosedFrames(views.frames, invert(world_from_camera), views.intrinsics)


def cast_rays(views: PosedFrames, device: torch.device) -> Float[Tensor, "6 view height width"]:
    pixels = pixel_centres(*views.size).reshape(-1, 2)
    directions = ray_directions(pixels, views.intrinsics, views.camera_from_world).swapaxes(1, 2)
    origins = np.broadcast_to(centres(views.camera_from_world)[..., None], directions.shape)
    rays = np.concatenate([origins, directions], axis=1, dtype=np.float32).swapaxes(0, 1)
    return torch.from_numpy(rays).to(device).unflatten(2, views.size).contiguous()


def colours_of(views: PosedFrames, device: torch.device) -> Float[Tensor, "3 view height width"]:
    """From 0 to 1."""
    return torch.tensor(views.frames, device=device).permute(3, 0, 1, 2).contiguous() / 255


def points_on(
    rays: Rays, inverse_depth: Float[Tensor, "sample *#ray"]
) -> Float[Tensor, "4 sample *ray"]:
    scaled = torch.addcmul(rays[3:, None], rays[:3, None], inverse_depth)
    return torch.cat([scaled, inverse_depth.expand_as(scaled[:1])])


def contract(points: Points) -> Float[Tensor, "3 *point"]:
    """x / (|x| + 1), which lies in the unit ball.

    A step there moves a point about equally far in the images, whether it is across the view or
    in depth, near or far. If the camera only turns, all lies on the sphere: a panorama.
    """
    return points[:3] / (length(points[:3]) + points[3])


def length(vectors: Float[Tensor, "3 *point"]) -> Float[Tensor, "*point"]:
    # Torch's own norm is many times slower along a first axis.
    return vectors.square().sum(dim=0).sqrt()


def project(
    points: Points, views: PosedFrames, index: int
) -> tuple[
    Float[Tensor, "2 *point"],  # Image points.
    Float[Tensor, "*point"],  # Inverse depth in that view.
    Bool[Tensor, "*point"],  # Whether they lie in its field of view.
]:
    image_from_world = projection_matrix(views.camera_from_world[index], views.intrinsics[index])
    projected = torch.tensordot(points.new_tensor(image_from_world), points, dims=1)
    depth = projected[2].clamp(min=1e-6)
    image_points = projected[:2] / depth
    is_inside = (image_points - 0.5).abs().amax(dim=0) <= 0.5
    return image_points, points[3] / depth, is_inside & (projected[2] > 0)
