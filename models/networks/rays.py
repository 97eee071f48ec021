"""Cameras as the networks read them: relative to the reference, and as a ray for each pixel."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from clipset.cameras import centres, invert, pixel_centres, ray_matrix
from models.batch import Cameras


def camera_from_reference(cameras: Cameras) -> Float[np.ndarray, "batch view 4 4"]:
    return cameras.camera_from_world @ invert(cameras.camera_from_world[:, :1])


def plucker_rays(
    cameras: Cameras, size: int, device: torch.device
) -> Float[Tensor, "batch view size size 6"]:
    """Each pixel's ray in the first camera's frame: its moment, then its unit direction."""
    poses = camera_from_reference(cameras)
    arrays = ray_matrix(poses, cameras.intrinsics), centres(poses), pixel_centres(size, size)
    matrices, origins, points = (
        torch.as_tensor(array, dtype=torch.float32, device=device) for array in arrays
    )
    with torch.autocast(device.type, enabled=False):
        points = torch.nn.functional.pad(points, (0, 1), value=1.0)
        directions = torch.einsum("bvij,hwj->bvhwi", matrices, points)
        directions = directions * directions.square().sum(dim=-1, keepdim=True).rsqrt()
        moments = torch.linalg.cross(origins[:, :, None, None], directions)
    return torch.cat([moments, directions], dim=-1)
