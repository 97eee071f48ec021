"""Gaussians that a network predicts from posed frames, as in CamC2V. They need no depth."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from clipset.cameras import scale_world
from clipset.errors import InputError
from models.cache3d.cache import MASK_THRESHOLD, Cache, Rasterised
from models.cache3d.camera import Camera, as_tensor
from models.cache3d.gaussians import Gaussians
from models.cache3d.splatting import splat
from models.cache3d.views import View

# The reference and up to four context views.
MAX_VIEWS = 5
# MVSplat looks for surfaces 1 to 100 units away, which suits scenes of these median depths.
_MEDIAN_DEPTHS = (2.0, 20.0)


class Predictor(Protocol):
    """Such as the network of `models.cache3d.mvsplat.load`."""

    def predict(
        self, frames: Tensor, camera_from_world: Tensor, intrinsics: Tensor, /
    ) -> Gaussians: ...


class PredictedGaussians(Cache[Gaussians]):
    """The network must be on the device of the frames. Any depth only tells the scene's unit."""

    def __init__(
        self, network: Predictor, *, max_views: int = MAX_VIEWS, fill_unseen: bool = True
    ) -> None:
        super().__init__(max_views=max_views, fill_unseen=fill_unseen)
        self.network = network

    def _build(self, views: Sequence[View]) -> Gaussians:
        if len(sizes := {tuple(view.frame.shape[:2]) for view in views}) > 1:
            raise InputError(f"the network needs views of one size, not {sorted(sizes)}")
        frames = torch.stack([view.frame for view in views])
        scale = _fitting_scale(views)
        poses = scale_world(np.stack([view.camera.camera_from_world for view in views]), scale)
        scene = self.network.predict(
            frames,
            as_tensor(poses, frames.device),
            as_tensor(np.stack([view.camera.intrinsics for view in views]), frames.device),
        )
        scene = replace(scene, means=scene.means / scale, covariances=scene.covariances / scale**2)
        return _still_part(scene, views) if any(v.is_moving is not None for v in views) else scene

    def _draw(self, scene: Gaussians, cameras: Sequence[Camera]) -> Rasterised:
        drawn = splat(scene, cameras)
        # The network learnt its colours on black, so within the mask nothing may be added to them.
        opacity = drawn.opacity.masked_fill(drawn.opacity > MASK_THRESHOLD, 1)
        return Rasterised(drawn.colours, opacity)


def _still_part(scene: Gaussians, views: Sequence[View]) -> Gaussians:
    """The views have equal shares of the Gaussians, in turn, each on one of its own rays."""
    is_kept = []
    for view, means in zip(views, scene.means.chunk(len(views)), strict=True):
        is_still = view.where_still(torch.ones_like(view.frame[..., 0], dtype=torch.bool)).flatten()
        pixels, _ = view.camera.locate(means.T)  # One past the last is outside the frame.
        is_kept.append(torch.cat([is_still, is_still.new_ones(1)])[pixels])
    return scene.only(torch.cat(is_kept))


def _fitting_scale(views: Sequence[View]) -> float:
    """The factor nearest to 1 that brings the scene within the network's reach."""
    known = [view.depth[view.depth > 0] for view in views if view.depth is not None]
    if not any(map(len, known)):
        return 1.0
    median = float(torch.cat(known).median())
    return float(np.clip(median, *_MEDIAN_DEPTHS)) / median
