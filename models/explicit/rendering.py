"""Each video's 3D cache, built from its sources and rendered along its path."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn.functional import interpolate

from models import cache3d
from models.batch import Cameras, Frames
from models.explicit.sources import CacheSources, liftable_depth


def render_paths(
    cache: cache3d.Cache, sources: CacheSources, path: Cameras, size: int
) -> tuple[Float[Tensor, "batch frame size size 3"], Bool[Tensor, "batch frame size size"]]:
    """Frame k is what the path's camera k sees. Its mask says where the cache shows anything."""
    views = sources.views
    assert views.frames is not None
    columns = [_shrunk(views.frames, size), *_as_tensors(views.cameras)]
    is_cached, depth = torch.from_numpy(sources.is_used), None
    if views.depth is not None:
        depth = interpolate(liftable_depth(views, path), size, mode="nearest-exact")
        # A cache might guess a view's depth, and its mask would then vouch for the guess.
        is_cached = is_cached & (depth > 0).flatten(2).any(dim=2).cpu()
    camera_from_world, intrinsics = _as_tensors(path)
    renderings = []
    for video, chosen in enumerate(is_cached):
        maps = (None if x is None else x[video, chosen] for x in (depth, views.is_moving))
        cache.update(cache3d.Views(*(x[video, chosen] for x in columns), *maps))
        renderings.append(cache.render(camera_from_world[video], intrinsics[video], size, size))
    rendered, masks = map(torch.stack, zip(*renderings, strict=True))
    return rendered, masks


def _shrunk(frames: Frames, size: int) -> Frames:
    """A small rendering of many points would cost as much as a large one, and alias."""
    images = interpolate(frames.flatten(0, 1).movedim(-1, 1).float(), size, mode="area")
    return images.round().to(torch.uint8).movedim(1, -1).unflatten(0, frames.shape[:2])


def _as_tensors(cameras: Cameras) -> tuple[Tensor, Tensor]:
    return torch.tensor(cameras.camera_from_world), torch.tensor(cameras.intrinsics)
