"""MVSplat's encoder, with the sizes of its RealEstate10K checkpoint."""

from collections.abc import Callable, Iterator, Sequence
from typing import Self

import numpy as np
import torch
from jaxtyping import Float, UInt8
from torch import Tensor, nn
from torch.nn import functional

from models.cache3d.camera import Camera, as_tensor
from models.cache3d.gaussians import Gaussians
from models.cache3d.mvsplat import colour
from models.cache3d.mvsplat.cost_volume import cost_volume
from models.cache3d.mvsplat.features import CHANNELS, STRIDE, FeatureNetwork
from models.cache3d.mvsplat.inputs import prepare
from models.cache3d.mvsplat.layers import GroupNorm, Maps, convolution, head, join
from models.cache3d.mvsplat.pixels import SHAPE_CHANNELS, place
from models.cache3d.mvsplat.transformer import Transformer
from models.cache3d.mvsplat.unet import UNet
from models.cache3d.views import Views

# The range of depths, in RealEstate10K's unit.
NEAR, FAR = 1.0, 100.0
_PLANES = 128
_FINE_CHANNELS = 32
_SHAPE = sum(SHAPE_CHANNELS)
_PER_PIXEL = _SHAPE + 3 * (colour.PREDICTED_DEGREE + 1) ** 2


class MVSplat(nn.Module):
    """`load` gives one with its weights.

    Without `align_masks` it has the official attention masks, which are misplaced beyond two views.
    """

    def __init__(self, align_masks: bool = True) -> None:
        super().__init__()
        self.align_masks = align_masks
        self.backbone, self.transformer = FeatureNetwork(), Transformer()
        self.corr_refine_net = _refiner(_PLANES + CHANNELS, CHANNELS, groups=8, levels=3)
        self.corr_refine_net.append(convolution(CHANNELS, _PLANES))
        self.regressor_residual = nn.Conv2d(_PLANES + CHANNELS, _PLANES, 1)
        self.depth_head_lowres = head(_PLANES, _PLANES, hidden=2 * _PLANES)
        self.upsampler = nn.Sequential(convolution(2 * CHANNELS, CHANNELS))
        self.proj_feature = convolution(CHANNELS, _FINE_CHANNELS)
        self.refine_unet = _refiner(3 + _FINE_CHANNELS + 2, _FINE_CHANNELS, groups=4, levels=5)
        self.to_gaussians = head(_FINE_CHANNELS + 3 + CHANNELS, _PER_PIXEL, hidden=2 * _PER_PIXEL)
        self.to_disparity = head(_FINE_CHANNELS, 2, hidden=2 * _FINE_CHANNELS)

    @torch.no_grad()
    def predict(
        self,
        frames: UInt8[Tensor, "view height width 3"],
        camera_from_world: Float[Tensor, "view 4 4"],
        intrinsics: Float[Tensor, "view 3 3"],
        *,
        official_harmonics: bool = False,
    ) -> Gaussians:
        """Predict a Gaussian for each pixel, view by view and row by row, in the cameras' world.

        `official_harmonics` gives the official encoder's coefficients, for its own rasteriser only.
        """
        device = self.proj_feature.weight.device
        images, cameras = prepare(Views(frames, camera_from_world, intrinsics), device)
        colour_maps = _colour_maps(cameras, official_harmonics)
        if len(cameras) == 1:  # As in CamC2V, a lone view is matched with itself.
            images, cameras = images.repeat(2, 1, 1, 1), cameras * 2
        with torch.autocast(device.type, enabled=False):
            pixels = self._pixels(images, cameras)
            parts = [
                self._gaussians(camera, colour_map, *maps)
                for colour_map, camera, maps in zip(colour_maps, cameras, pixels, strict=False)
            ]
        return Gaussians(*map(torch.cat, zip(*parts, strict=True)))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Behind `to` and `half`. It moves with a model that holds it, but stays in float32."""

        def keeping_precision(tensor: Tensor) -> Tensor:
            changed = fn(tensor)
            return changed if changed.dtype == torch.float32 else tensor.to(changed.device).float()

        return super()._apply(keeping_precision, recurse)

    def _pixels(self, images: Maps, cameras: Sequence[Camera]) -> Iterator[tuple[Maps, Maps]]:
        """For each view, its pixels' features, and their inverse distances and opacities."""
        own = torch.cat([self.backbone(image) for image in images.split(1)])
        shared = self.transformer(own, self.align_masks)
        coarse = list(self._coarse_depth(shared, cameras))
        enlarged = [
            functional.gelu(_enlarge(self.upsampler(maps))) for maps in join(shared, own).split(1)
        ]
        views = list(zip(images.split(1), enlarged, coarse, strict=True))
        entry, unet = self.refine_unet[:3], self.refine_unet[3]
        refined = unet(
            entry(join(image, self.proj_feature(features), *depth))
            for image, features, depth in views
        )
        for fine, (image, features, (inverse_depth, _)) in zip(refined, views, strict=True):
            correction, opacity = self.to_disparity(fine).split(1, dim=1)
            inverse_distance = (inverse_depth + correction).clamp(1 / FAR, 1 / NEAR)
            yield join(fine, image, features), join(inverse_distance, opacity.sigmoid())

    def _coarse_depth(
        self, features: Maps, cameras: Sequence[Camera]
    ) -> Iterator[tuple[Maps, Maps]]:
        """For each view at its full size, inverse depth and the likeliest plane's probability."""
        planes = torch.linspace(1 / FAR, 1 / NEAR, _PLANES, device=features.device)
        volumes = join(cost_volume(features, cameras, planes), features).split(1)
        entry, (unet, last) = self.corr_refine_net[:3], self.corr_refine_net[3:]
        for refined, volume in zip(unet(map(entry, volumes)), volumes, strict=True):
            scores = self.depth_head_lowres(last(refined) + self.regressor_residual(volume))
            probability = scores.permute(0, 2, 3, 1).softmax(dim=-1)[:, None]
            sureness = functional.interpolate(probability.amax(dim=-1), scale_factor=STRIDE)
            yield _enlarge(probability @ planes), sureness

    def _gaussians(
        self, camera: Camera, colour_map: np.ndarray, features: Maps, geometry: Maps
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        # The map is linear, so it is applied to the last layer's weights and not to every pixel.
        to_colour = as_tensor(colour_map, features.device)
        outputs = torch.block_diag(torch.eye(_SHAPE, device=features.device), *[to_colour] * 3)
        last = self.to_gaussians[2]
        weight, bias = (torch.tensordot(outputs, each, dims=1) for each in last.parameters())
        (values,) = functional.conv2d(self.to_gaussians[:2](features), weight, bias, padding=1)
        inverse_distance, opacities = geometry[0]
        means, covariances = place(camera, 1 / inverse_distance, values[:_SHAPE])
        harmonics = values[_SHAPE:].flatten(1).T.unflatten(1, (3, -1))
        return means, covariances, opacities.flatten(), harmonics


def _refiner(inputs: int, channels: int, groups: int, levels: int) -> nn.Sequential:
    entry = convolution(inputs, channels), GroupNorm(groups, channels), nn.GELU()
    return nn.Sequential(*entry, UNet(channels, levels))


def _enlarge(maps: Maps) -> Maps:
    return functional.interpolate(maps, scale_factor=STRIDE, mode="bilinear", align_corners=True)


def _colour_maps(cameras: Sequence[Camera], is_official: bool) -> list[np.ndarray]:
    rotations = [camera.camera_from_world[:3, :3].T for camera in cameras]
    if is_official:
        return [colour.official_from_predicted(each) for each in rotations]
    return [colour.standard_from_predicted(each, rotations[0]) for each in rotations]
