"""Gaussians lifted from depth, which need no weights.

Views never agree exactly on a surface, and in one sorted heap whichever lay in front by chance
would win. So each view's Gaussians are a layer, drawn alone, and the layers are blended.
Those in its large holes, whose depth is a guess, are a layer of their own.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from clipset.cameras import scale_world
from clipset.coverage import TYPICAL_MEDIAN_DEPTH, is_at_place_of
from models.cache3d.cache import MASK_THRESHOLD, Cache, Rasterised
from models.cache3d.camera import Camera, as_tensor
from models.cache3d.depth import CompleteDepth, complete_depth, known_depth
from models.cache3d.exposure import log_gains
from models.cache3d.gaussians import Gaussians
from models.cache3d.lifting import BLUR, lift
from models.cache3d.splatting import Splatted, splat
from models.cache3d.views import View

# A layer this share of the depth behind another counts half. Less is as likely an error of depth.
_HIDDEN = 0.3
# Turning by a radian counts as much as moving by this share of the scene's depth.
_TURN = 0.1
# Keeps a view's weight finite at its own camera, where the others then count for next to nothing.
_LEAST_DISTANCE = 1e-4
# What a guess counts for beside a layer that has depth.
_GUESS = 0.1
# Where a scene without any depth is put.
_FAR_AWAY = 1e3
_TINY = 1e-12


class Layer(NamedTuple):
    camera: Camera
    gaussians: Gaussians
    median_depth: float
    log_gain: Float[np.ndarray, "3"]
    has_depth: bool
    """Whether any view has."""
    is_guessed: bool

    def is_sure(self, cameras: Sequence[Camera]) -> Bool[np.ndarray, "frame"]:
        """A guess is right only for a camera that turns where the view was taken."""
        scale = TYPICAL_MEDIAN_DEPTH / self.median_depth if self.has_depth else 1.0
        poses = np.stack([camera.camera_from_world for camera in (self.camera, *cameras)])
        (stays,) = is_at_place_of(*np.split(scale_world(poses, scale), [1]))
        return stays | (not self.is_guessed)

    def draw(self, cameras: Sequence[Camera]) -> Splatted:
        drawn = splat(self.gaussians, cameras, BLUR)
        if self.has_depth:
            return drawn
        return Splatted(*(each * _by_frame(self.is_sure(cameras), each) for each in drawn))


class LiftedGaussians(Cache[list[Layer]]):
    def _build(self, views: Sequence[View]) -> list[Layer] | None:
        maps = known_depth(views)
        if has_depth := any(depth.any() for depth in maps):
            completed = complete_depth(views, maps)
        else:
            completed = [CompleteDepth(depth + _FAR_AWAY, depth == 0) for depth in maps]
        gains, layers = log_gains(views, [each.depth for each in completed]), []
        for view, (depth, is_guessed), gain in zip(views, completed, gains, strict=True):
            gaussians, median = lift(view, depth), float(depth.median())
            is_still = view.where_still(torch.ones_like(is_guessed))
            for kind in is_guessed[is_still].unique().tolist():
                part = gaussians.only(((is_guessed == kind) & is_still).flatten())
                layers.append(Layer(view.camera, part, median, gain, has_depth, kind))
        return layers or None

    def _draw(self, scene: list[Layer], cameras: Sequence[Camera]) -> Rasterised:
        drawn = (layer.draw(cameras) for layer in scene)
        if len(scene) == 1:
            colours, _, opacity = next(drawn)
            return Rasterised(colours, opacity)
        colours, depth, opacity = (torch.stack(each) for each in zip(*drawn, strict=True))
        is_sure = np.stack([layer.is_sure(cameras) for layer in scene])
        sure_opacity = opacity * _by_frame(is_sure, opacity)
        shares = _shares(scene, cameras, np.where(is_sure, 1, _GUESS))
        # Each frame is exposed like the views near it, so no seam shows where a layer ends.
        own_gains = np.stack([layer.log_gain for layer in scene])
        gains = np.exp(shares.T @ own_gains - own_gains[:, None])
        colours *= as_tensor(gains, colours.device)[..., None, None]

        weights = _visibility(depth, opacity, sure_opacity) * _by_frame(shares, depth)
        mean = (colours * weights).sum(0) / (opacity * weights).sum(0).clamp_(min=_TINY**2)
        together, sure_together = (1 - (1 - each).prod(0) for each in (opacity, sure_opacity))
        return Rasterised(mean * together, together, sure_together)


def _by_frame(values: np.ndarray, images: Tensor) -> Tensor:
    """A value for each frame, ready to multiply its image."""
    return as_tensor(values, images.device)[..., None, None, None]


def _shares(
    layers: Sequence[Layer], cameras: Sequence[Camera], trust: Float[np.ndarray, "layer frame"]
) -> Float[np.ndarray, "layer frame"]:
    """By inverse distance, which between two views is linear interpolation."""
    centres = np.stack([camera.centre for camera in cameras])
    axes = np.stack([camera.axis for camera in cameras])
    scene_depth = np.median([layer.median_depth for layer in layers])
    distances = [
        np.linalg.norm(centres - layer.camera.centre, axis=1) / scene_depth
        + _TURN * np.linalg.norm(axes - layer.camera.axis, axis=1)
        for layer in layers
    ]
    closeness = trust / (np.stack(distances) + _LEAST_DISTANCE)
    return closeness / closeness.sum(0)


def _visibility(
    depth: Float[Tensor, "layer *pixel"],
    opacity: Float[Tensor, "layer *pixel"],
    sure_opacity: Float[Tensor, "layer *pixel"],
) -> Float[Tensor, "layer *pixel"]:
    """Falls from 1 at a layer's fringe, and where another layer is surely well in front."""
    solidity = (opacity / MASK_THRESHOLD).clamp_(max=1).pow_(3)
    inverse_depth = opacity / depth.clamp(min=_TINY)
    front = (inverse_depth * (sure_opacity > MASK_THRESHOLD)).amax(0)
    behind = (front - inverse_depth).clamp_(min=0) / (inverse_depth * _HIDDEN).clamp_(min=_TINY)
    return solidity / behind.square_().square_().add_(1)
