"""Three ways to steer the U-Net along a camera path. Each starts out without effect.

A control holds an adapter for each temporal transformer. Called with a path, it does the work
that all steps share, and returns the adapters bound to the result.
"""

from collections.abc import Sequence
from functools import partial

import torch
from jaxtyping import Float
from torch import Tensor, nn

from models.batch import Cameras
from models.networks.camera_encoder import CameraEncoder
from models.networks.condition import CameraInjection
from models.networks.epipolar.attention import EpipolarAttention
from models.networks.epipolar.lines import epipolar_lines
from models.networks.epipolar.pattern import Pattern, epipolar_pattern
from models.networks.layers import Features, device_of, dtype_of, zeroed
from models.networks.rays import camera_from_reference
from models.networks.transformers import InjectionSite
from models.networks.unet import STEM
from models.settings import CameraSettings, ModelSettings

POSE_VALUES = 12
REGISTERS = 4


class MotionCtrlAdapter(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.projection = zeroed(nn.Linear(width + POSE_VALUES, width))
        nn.init.eye_(self.projection.weight)

    def forward(
        self,
        poses: Float[Tensor, "batch frame 12"],
        features: Features,
        normed: Features,
        attention: nn.Module,
    ) -> Features:
        poses = poses.repeat(len(features) // len(poses), 1, 1).to(features.dtype)
        poses = poses[:, :, None, None].expand(*features.shape[:-1], -1)
        return self.projection(torch.cat([features + attention(normed), poses], dim=-1))


class MotionCtrl(nn.Module):
    """Joins each frame's pose, as twelve numbers, to its features."""

    def __init__(self, sites: Sequence[InjectionSite]) -> None:
        super().__init__()
        self.adapters = nn.ModuleDict({site.name: MotionCtrlAdapter(site.width) for site in sites})

    def forward(self, cameras: Cameras) -> dict[str, CameraInjection]:
        poses = torch.as_tensor(camera_from_reference(cameras)[..., :3, :]).flatten(2)
        poses = poses.to(device_of(self), dtype_of(self))
        return {name: partial(adapter, poses) for name, adapter in self.adapters.items()}


class CameraCtrlAdapter(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.projection = zeroed(nn.Linear(width, width))

    def forward(
        self, rays: Features, features: Features, normed: Features, attention: nn.Module
    ) -> Features:
        return features + attention(normed + self.projection(_add_to_branches(normed, rays)))


class CameraCtrl(nn.Module):
    """Adds encoded rays to what temporal attention reads."""

    def __init__(self, sites: Sequence[InjectionSite], encoder: CameraEncoder) -> None:
        super().__init__()
        self.sites, self.encoder = sites, encoder
        self.adapters = nn.ModuleDict({site.name: CameraCtrlAdapter(site.width) for site in sites})

    def forward(self, cameras: Cameras) -> dict[str, CameraInjection]:
        rays = self.encoder(cameras)
        return {
            site.name: partial(self.adapters[site.name], rays[site.level]) for site in self.sites
        }


class CamI2VAdapter(nn.Module):
    def __init__(self, width: int, head_width: int) -> None:
        super().__init__()
        self.projection = zeroed(nn.Linear(width, width))
        self.epipolar = EpipolarAttention(width, width // head_width, head_width, REGISTERS)
        zeroed(self.epipolar.out)

    def forward(
        self,
        rays: Features,
        pattern: Pattern,
        features: Features,
        normed: Features,
        attention: nn.Module,
    ) -> Features:
        posed = _add_to_branches(normed, rays)
        along_lines = self.epipolar(posed.flatten(1, 3), pattern=pattern).view(posed.shape)
        return features + attention(normed) + self.projection(posed) + along_lines


class CamI2V(nn.Module):
    """Adds encoded rays, and attention to all frames along epipolar lines."""

    def __init__(
        self, sites: Sequence[InjectionSite], encoder: CameraEncoder, head_width: int
    ) -> None:
        super().__init__()
        self.sites, self.encoder = sites, encoder
        self.adapters = nn.ModuleDict(
            {site.name: CamI2VAdapter(site.width, head_width) for site in sites}
        )

    def forward(self, cameras: Cameras) -> dict[str, CameraInjection]:
        rays = self.encoder(cameras)
        patterns = {}
        for level in {site.level for site in self.sites}:
            size = rays[level].shape[2]
            lines = epipolar_lines(cameras, cameras, size, self.encoder.frame_size, device_of(self))
            patterns[level] = epipolar_pattern(lines, size, REGISTERS)
        return {
            site.name: partial(self.adapters[site.name], rays[site.level], patterns[site.level])
            for site in self.sites
        }


def camera_control(
    model: ModelSettings, settings: CameraSettings, sites: Sequence[InjectionSite]
) -> nn.Module:
    if settings.method == "motionctrl":
        return MotionCtrl(sites)
    # The stem's transformer has a width of its own, for which there are no ray features.
    sites = [site for site in sites if site.name != STEM]
    encoder = CameraEncoder(model, settings)
    if settings.method == "cameractrl":
        return CameraCtrl(sites, encoder)
    return CamI2V(sites, encoder, model.unet.head_width)


def _add_to_branches(features: Features, shared: Features) -> Features:
    return (features.unflatten(0, (-1, len(shared))) + shared).flatten(0, 1)
