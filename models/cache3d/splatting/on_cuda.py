"""The call to gsplat."""

from collections.abc import Sequence

import numpy as np

from models.cache3d.camera import Camera, as_tensor
from models.cache3d.gaussians import Gaussians
from models.cache3d.splatting.rules import NEAR, TILE, Splatted


def splat_with_gsplat(gaussians: Gaussians, cameras: Sequence[Camera], blur: float) -> Splatted:
    from gsplat import rasterization

    device = gaussians.means.device
    colours_and_depth, opacity, _ = rasterization(
        means=gaussians.means.float(),
        quats=None,
        scales=None,
        covars=gaussians.covariances.float(),
        opacities=gaussians.opacities.float(),
        colors=gaussians.harmonics.float().transpose(1, 2).contiguous(),
        sh_degree=gaussians.degree,
        viewmats=as_tensor(np.stack([each.camera_from_world for each in cameras]), device),
        Ks=as_tensor(np.stack([each.pixel_intrinsics for each in cameras]), device),
        width=cameras[0].width,
        height=cameras[0].height,
        near_plane=NEAR,
        eps2d=blur,
        tile_size=TILE,
        render_mode="RGB+D",
        packed=False,
    )
    colours, depth = colours_and_depth.permute(0, 3, 1, 2).split([3, 1], dim=1)
    return Splatted(colours, depth, opacity.permute(0, 3, 1, 2))
