"""What every representation shares: the views held, the mask and the unseen pixels."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Generic, NamedTuple, TypeVar

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from clipset.errors import InputError
from models.cache3d.camera import Camera, checked_cameras, given_tensor
from models.cache3d.filters import close, fill
from models.cache3d.views import View, Views

Scene = TypeVar("Scene")

MASK_THRESHOLD = 0.8
MAX_VIEWS = 8
# Frames are drawn together up to this many pixels, so that working memory ignores a path's length.
_PIXELS_AT_ONCE = 2**18


class Rendering(NamedTuple):
    frames: Float[Tensor, "frame height width 3"]
    """RGB from 0 to 1."""
    masks: Bool[Tensor, "frame height width"]
    """True where the views show what the pixel sees."""


class Rasterised(NamedTuple):
    colours: Float[Tensor, "frame 3 height width"]
    """On black, so already multiplied by the opacity."""
    opacity: Float[Tensor, "frame 1 height width"]
    sure_opacity: Float[Tensor, "frame 1 height width"] | None = None
    """Without the parts of the scene whose place is a guess, if it has any."""


class Cache(ABC, Generic[Scene]):
    """A scene built from at most `max_views` views.

    Pixels outside the mask take the colours around them, or are black without `fill_unseen`.
    """

    def __init__(self, *, max_views: int = MAX_VIEWS, fill_unseen: bool = True) -> None:
        if max_views < 1:
            raise InputError(f"max_views must be at least 1, not {max_views}")
        self.max_views, self.fill_unseen = max_views, fill_unseen
        self.scene: Scene | None = None
        self._views: list[View] = []
        self._device = torch.device("cpu")

    def __len__(self) -> int:
        return len(self._views)

    def update(self, views: Views, *, accumulate: bool = False) -> None:
        """Replace the scene. To `accumulate` keeps the newest earlier views that have room."""
        new = views.separate()
        if len(new) > self.max_views:
            raise InputError(f"{len(new)} views are more than this cache's {self.max_views}")
        held = ((self._views if accumulate else []) + new)[-self.max_views :]
        device = held[0].frame.device if held else given_tensor(views.frames).device
        with _plain_float32(device):
            self.scene = self._build(held) if held else None
        self._views, self._device = held, device

    def clear(self) -> None:
        """Forget the views and free the scene."""
        self.scene, self._views = None, []

    def render(
        self,
        camera_from_world: Float[Tensor, "frame 4 4"],
        intrinsics: Float[Tensor, "frame 3 3"],
        height: int,
        width: int,
    ) -> Rendering:
        """Draw what each camera sees. Axes are OpenCV's, and intrinsics are divided by the size."""
        cameras = checked_cameras(camera_from_world, intrinsics, height, width)
        frames = torch.zeros(len(cameras), height, width, 3, device=self._device)
        masks = torch.zeros(len(cameras), height, width, dtype=torch.bool, device=self._device)
        if self.scene is None:
            return Rendering(frames, masks)
        step = max(1, _PIXELS_AT_ONCE // (height * width))
        with _plain_float32(self._device):
            for start in range(0, len(cameras), step):
                part = slice(start, start + step)
                colours, opacity, sure = self._draw(self.scene, cameras[part])
                masks[part] = close((opacity if sure is None else sure)[:, 0] > MASK_THRESHOLD)
                frames[part] = fill(colours, opacity).clamp_(0, 1).permute(0, 2, 3, 1)
        return Rendering(frames if self.fill_unseen else frames.mul_(masks[..., None]), masks)

    @abstractmethod
    def _build(self, views: Sequence[View]) -> Scene | None:
        """None if there is nothing to draw."""

    @abstractmethod
    def _draw(self, scene: Scene, cameras: Sequence[Camera]) -> Rasterised:
        """The cameras share a size."""


@contextmanager
def _plain_float32(device: torch.device) -> Iterator[None]:
    # A training step's half precision would move points by whole pixels.
    with torch.no_grad(), torch.autocast(device.type, enabled=False):
        yield
