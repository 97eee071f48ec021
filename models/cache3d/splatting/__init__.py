"""Gaussian splatting, through gsplat on CUDA or else on the CPU."""

from collections.abc import Sequence

from models.cache3d.camera import Camera
from models.cache3d.gaussians import Gaussians
from models.cache3d.splatting.gsplat_build import has_gsplat
from models.cache3d.splatting.on_cpu import splat_on_cpu
from models.cache3d.splatting.on_cuda import splat_with_gsplat
from models.cache3d.splatting.rules import STANDARD_BLUR, Splatted

__all__ = ["Splatted", "splat"]


def splat(gaussians: Gaussians, cameras: Sequence[Camera], blur: float = STANDARD_BLUR) -> Splatted:
    """One pass gives colour, depth and opacity. The cameras share a size. Not differentiable.

    `blur` is a variance in square pixels, added to every projected Gaussian.
    """
    device = gaussians.means.device
    # gsplat divides by the number of Gaussians, and 0 would end the process.
    if device.type == "cuda" and len(gaussians) and has_gsplat():
        return splat_with_gsplat(gaussians, cameras, blur)
    return Splatted(*(each.to(device) for each in splat_on_cpu(gaussians, cameras, blur)))
