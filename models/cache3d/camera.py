"""One pinhole camera, for many points on any device. `clipset.cameras` does the pose arithmetic."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from jaxtyping import Float, Int64
from torch import Tensor

from clipset.cameras import centres, in_pixels, projection_matrix
from clipset.errors import InputError
from clipset.support.camera_checks import check_cameras


@dataclass(frozen=True)
class Camera:
    camera_from_world: Float[np.ndarray, "4 4"]
    intrinsics: Float[np.ndarray, "3 3"]
    """Divided by width and height."""
    height: int
    width: int

    @property
    def pixel_intrinsics(self) -> Float[np.ndarray, "3 3"]:
        return in_pixels(self.intrinsics, self.height, self.width)

    @cached_property
    def pixel_from_world(self) -> Float[np.ndarray, "3 4"]:
        """Gives a point's x and y in pixels, each times its depth, and its depth."""
        return projection_matrix(self.camera_from_world, self.pixel_intrinsics)

    @cached_property
    def centre(self) -> Float[np.ndarray, "3"]:
        return centres(self.camera_from_world)

    @property
    def axis(self) -> Float[np.ndarray, "3"]:
        """The direction in which it looks."""
        return self.camera_from_world[2, :3]

    @cached_property
    def ray_from_pixel(self) -> Float[np.ndarray, "3 3"]:
        """Takes (x, y, 1) to a ray in the world's axes, as long as one unit of depth."""
        return np.linalg.inv(self.pixel_from_world[:, :3])

    def rays(self, device: torch.device) -> Float[Tensor, "3 height width"]:
        """Through the pixels' centres."""
        right, down, corner = as_tensor(self.ray_from_pixel.T, device)[..., None, None]
        x, y = (torch.arange(side, device=device) + 0.5 for side in (self.width, self.height))
        return corner + right * x + down * y[:, None]

    def lift(self, depth: Float[Tensor, "height width"]) -> Float[Tensor, "3 height width"]:
        """The world point of every pixel."""
        return as_tensor(self.centre, depth.device)[:, None, None] + self.rays(depth.device) * depth

    def locate(
        self, points: Float[Tensor, "3 point"]
    ) -> tuple[Int64[Tensor, "point"], Float[Tensor, "point"]]:
        """Each point's pixel, counted row by row, and its depth. Out of view is height * width."""
        *columns, projected = as_tensor(self.pixel_from_world.T, points.device)[..., None]
        # Not a matrix product, which a GPU may round to ten bits.
        for column, coordinate in zip(columns, points, strict=True):
            projected = torch.addcmul(projected, column, coordinate)
        x, y, depth = projected
        x, y = x / depth, y / depth
        in_view = (depth > 0) & (x >= 0) & (x < self.width) & (y >= 0) & (y < self.height)
        return torch.where(
            in_view, y.long() * self.width + x.long(), self.height * self.width
        ), depth


def as_tensor(array: np.ndarray, device: torch.device) -> Tensor:
    return torch.tensor(array, dtype=torch.float32, device=device)


def given_tensor(values: Tensor | np.ndarray) -> Tensor:
    """A caller's array is copied, since torch takes none that is reversed or read-only."""
    return values.detach() if isinstance(values, Tensor) else torch.from_numpy(np.array(values))


def checked_cameras(
    camera_from_world: Float[Tensor, "camera 4 4"],
    intrinsics: Float[Tensor, "camera 3 3"],
    height: int,
    width: int,
) -> list[Camera]:
    """Raises InputError for matrices that are not cameras in this project's conventions."""
    poses, lenses = (
        given_tensor(each).cpu().double().numpy().copy() for each in (camera_from_world, intrinsics)
    )
    check_cameras(poses, lenses)
    if height < 1 or width < 1:
        raise InputError(f"frames of {width}x{height} have no pixels")
    return [Camera(pose, lens, height, width) for pose, lens in zip(poses, lenses, strict=True)]
