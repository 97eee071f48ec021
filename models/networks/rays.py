"""Cameras as the networks read them: relative to the reference, and as a ray for each pixel."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from clipset.cameras import invert, pixel_centres
from models.batch import Cameras


def camera_from_reference(cameras: Cameras) -> Float[np.ndarray, "batch view 4 4"]:
    return cameras.camera_from_world @ invert(cameras.camera_from_world[:, :1])


def plucker_rays(
    cameras: Cameras, size: int, device: torch.device
) -> Float[Tensor, "batch view size size 6"]:
    """Each pixel's ray in the first camera's frame: its moment, then its unit direction."""
    reference_from_camera = invert(camera_from_reference(cameras))
    ray_from_point = reference_from_camera[..., :3, :3] @ np.linalg.inv(cameras.intrinsics)
    matrices, origins, points = (
        torch.as_tensor(array, dtype=torch.float32, device=device)
        for array in (ray_from_point, reference_from_camera[..., :3, 3], pixel_centres(size, size))
    )
    with torch.autocast(device.type, enabled=False):
        points = torch.nn.functional.pad(points, (0, 1), value=1.0)
        directions = torch.einsum("bvij,hwj->bvhwi", matrices, points)
        directions = directions * directions.square().sum(dim=-1, keepdim=True).rsqrt()
        moments = torch.linalg.cross(origins[:, :, None, None], directions)
    return torch.cat([moments, directions], dim=-1)
