"""Replacing all that a batch knows of its scenes' shape by what its given views show."""

from dataclasses import replace

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from clipset.coverage import TYPICAL_MEDIAN_DEPTH
from models.batch import Batch, Views
from models.explicit.stereo.depth import measure_views


def with_depth_from_views(batch: Batch) -> Batch:
    """Measure the depth of each video's reference and context from their frames and cameras.

    The batch's own depth, median depth and movers are dropped. A view that cannot be measured
    becomes a flat wall at the median depth of the others, or else at the typical depth.
    """
    views = batch.given_views()
    assert views.frames is not None
    frames, cameras = views.frames.cpu().numpy(), views.cameras
    is_given = np.ones(cameras.shape, bool)
    if batch.context and batch.context.is_in_video is not None:
        is_given[:, 1:] = ~batch.context.is_in_video  # These are targets.
    depth, medians = np.zeros(frames.shape[:-1], np.float32), []
    for video, chosen in enumerate(is_given):
        columns = frames, cameras.camera_from_world, cameras.intrinsics
        maps = measure_views(*(each[video, chosen] for each in columns))
        medians.append(float(np.median(maps[maps > 0])) if maps.any() else TYPICAL_MEDIAN_DEPTH)
        depth[video, chosen] = np.where(maps > 0, maps, medians[-1])
    still = replace(
        batch,
        video=_all_still(batch.video),
        context=batch.context and _all_still(batch.context),
        median_depth=torch.tensor(medians),
    )
    return with_given_depth(still, torch.from_numpy(depth).to(views.frames.device))


def with_given_depth(batch: Batch, depth: Float[Tensor, "batch view height width"] | None) -> Batch:
    """`depth` is that of `batch.given_views()`."""
    first, others = (None, None) if depth is None else (depth[:, :1], depth[:, 1:])
    context = batch.context and replace(batch.context, depth=others)
    return replace(batch, video=replace(batch.video, depth=first), context=context)


def count_walls(batch: Batch) -> int:
    """How many of the given views have one depth all over."""
    if (depth := batch.given_views().depth) is None:
        return 0
    least, most = depth.flatten(2).aminmax(dim=2)
    return int(((least > 0) & (least == most)).sum())


def _all_still(views: Views) -> Views:
    if views.is_moving is None:
        return views
    return replace(views, is_moving=torch.zeros_like(views.is_moving))
