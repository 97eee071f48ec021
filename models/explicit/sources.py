"""The views that go into each video's cache: the reference, and the context that is of use."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from clipset.coverage import TYPICAL_MEDIAN_DEPTH, Viewpoints, is_at_place_of, is_related
from models.batch import Batch, Cameras, Views


@dataclass(frozen=True)
class CacheSources:
    views: Views
    """The reference, and then the context. Nothing of the video's later frames is here."""
    is_used: Bool[np.ndarray, "batch view"]


def cache_sources(batch: Batch) -> CacheSources:
    """Context is dropped if it is a frame of the video, or sees none of its path."""
    views, path, context = batch.given_views(), batch.video.cameras, batch.context
    is_used = np.ones(views.cameras.shape, bool)
    if context:
        depth = None if views.depth is None else views.depth.cpu().numpy()
        medians = batch.median_depth
        for video in range(len(batch)):
            own = _viewpoints(views.cameras, video, None if depth is None else depth[video])
            typical = TYPICAL_MEDIAN_DEPTH if medians is None else float(medians[video])
            is_used[video, 1:] = is_related(_viewpoints(path, video), own, typical)[1:]
        if context.is_in_video is not None:
            is_used[:, 1:] &= ~context.is_in_video
    return CacheSources(views, is_used)


def with_unit_as_depth(
    sources: CacheSources, median_depth: Float[Tensor, " batch"] | None
) -> CacheSources:
    """For a cache that predicts its own depth, and only needs to know the scene's size."""
    views, depth = sources.views, None
    if median_depth is not None and views.frames is not None:
        depth = median_depth.float().view(-1, 1, 1, 1).expand(*views.cameras.shape, 1, 1)
        depth = depth.to(views.frames.device)
    return replace(sources, views=replace(views, depth=depth))


def needs_no_depth(views: Cameras, path: Cameras) -> Bool[np.ndarray, "batch view"]:
    """Whether the whole path is seen from the view's own place, where any depth looks the same."""
    stays = is_at_place_of(views.camera_from_world, path.camera_from_world)
    return np.asarray(stays.all(axis=-1))


def liftable_depth(views: Views, path: Cameras) -> Float[Tensor, "batch view height width"]:
    """A view without any depth becomes a plane where that is exact, and else keeps none."""
    depth = views.depth
    assert depth is not None
    is_plane = torch.from_numpy(needs_no_depth(views.cameras, path)).to(depth.device)
    is_plane &= ~(depth > 0).flatten(2).any(dim=2)
    return depth.masked_fill(is_plane[..., None, None], TYPICAL_MEDIAN_DEPTH)


def _viewpoints(cameras: Cameras, video: int, depth: np.ndarray | None = None) -> Viewpoints:
    return Viewpoints(cameras.camera_from_world[video], cameras.intrinsics[video], depth)
