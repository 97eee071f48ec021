"""A point for every pixel that has depth, drawn through a depth buffer."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from models.cache3d.cache import Cache, Rasterised
from models.cache3d.camera import Camera
from models.cache3d.depth import known_depth, lift_known, nearest_points
from models.cache3d.views import View


class Points(NamedTuple):
    positions: Float[Tensor, "3 point"]
    colours: Float[Tensor, "3 point"]


class PointCloud(Cache[Points]):
    def _build(self, views: Sequence[View]) -> Points | None:
        points = Points(*lift_known(views, known_depth(views)).split(3))
        return points if points.positions.numel() else None

    def _draw(self, scene: Points, cameras: Sequence[Camera]) -> Rasterised:
        buffers = [nearest_points(scene.positions, camera) for camera in cameras]
        index, inverse_depth = (torch.stack(each) for each in zip(*buffers, strict=True))
        opacity = (inverse_depth > 0).float()[:, None]
        colours = scene.colours.index_select(1, index.flatten()).view(3, *index.shape)
        return Rasterised(colours.transpose(0, 1) * opacity, opacity)
