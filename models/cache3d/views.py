"""What a cache is given."""

from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float, UInt8
from torch import Tensor
from torch.nn.functional import interpolate

from clipset.errors import InputError
from models.cache3d.camera import Camera, checked_cameras, given_tensor


@dataclass(frozen=True)
class View:
    camera: Camera
    frame: UInt8[Tensor, "height width 3"]
    depth: Float[Tensor, "depth_height depth_width"] | None
    """Finite, and 0 where it is unknown."""
    is_moving: Bool[Tensor, "height width"] | None = None

    @property
    def colours(self) -> Float[Tensor, "3 height width"]:
        return self.frame.permute(2, 0, 1).contiguous() / 255

    def where_still(self, values: Tensor) -> Tensor:
        """A value for each pixel, with 0 at those that move."""
        return values if self.is_moving is None else values.masked_fill(self.is_moving, 0)


@dataclass(frozen=True)
class Views:
    """Posed frames of one scene. The cache works on the device of `frames`."""

    frames: UInt8[Tensor, "view height width 3"]
    camera_from_world: Float[Tensor, "view 4 4"]
    intrinsics: Float[Tensor, "view 3 3"]
    """Divided by width and height."""
    depth: Float[Tensor, "view depth_height depth_width"] | None = None
    """Along the optical axis, over the frames' field of view at any size. 0 is unknown."""
    is_moving: Bool[Tensor, "view mask_height mask_width"] | None = None
    """The pixels to leave out, such as `clip.masks() == 1`, at any size."""

    def separate(self) -> list[View]:
        """Checked copies, so that a cache never keeps the caller's whole batch alive."""
        frames = given_tensor(self.frames)
        if frames.dtype != torch.uint8 or frames.ndim != 4 or frames.shape[-1] != 3:
            raise InputError(
                "frames must be uint8 with shape (views, height, width, 3), "
                f"not {frames.dtype} with shape {tuple(frames.shape)}"
            )
        cameras = checked_cameras(self.camera_from_world, self.intrinsics, *frames.shape[1:3])
        if len(cameras) != len(frames):
            raise InputError(f"{len(frames)} frames came with {len(cameras)} cameras")
        columns = cameras, map(torch.clone, frames), self._depth_maps(frames), self._movers(frames)
        return [View(*parts) for parts in zip(*columns, strict=True)]

    def _movers(self, frames: Tensor) -> list[Tensor] | list[None]:
        if self.is_moving is None:
            return [None] * len(frames)
        masks = _checked_maps("is_moving", self.is_moving, frames)
        return list(interpolate(masks[:, None], frames.shape[1:3], mode="nearest-exact")[:, 0] > 0)

    def _depth_maps(self, frames: Tensor) -> list[Tensor] | list[None]:
        if self.depth is None:
            return [None] * len(frames)
        depth = _checked_maps("depth", self.depth, frames)
        return [each.nan_to_num(0, 0, 0).clamp(min=0) for each in depth]


def _checked_maps(name: str, given: Tensor, frames: Tensor) -> Float[Tensor, "view height width"]:
    maps = given_tensor(given).to(frames.device, torch.float32)
    if maps.ndim != 3 or len(maps) != len(frames) or 0 in maps.shape[1:]:
        raise InputError(
            f"{name} must have shape ({len(frames)}, height, width), not {tuple(maps.shape)}"
        )
    return maps
