"""Radial distortion by the division model (Fitzgibbon, 2001), which inverts in closed form.

undistorted = distorted / (1 + k r^2), where r is the distorted offset from the principal point
in half diagonals of the image. A barrel lens has k < 0.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float

from clipset.cameras import pixel_centres

Offsets = Float[np.ndarray, "*point 2"]
"""From the principal point, in pixels."""


@dataclass(frozen=True)
class Lens:
    size: tuple[int, int]
    """Width and height of the image whose pixels are meant."""
    principal: Float[np.ndarray, "2"]
    distortion: float = 0.0
    readout: tuple[float, float] = (0.0, 0.0)
    """The share of a frame's time that a rolling shutter takes to go across, and to go down."""

    @property
    def half_diagonal(self) -> float:
        return float(np.hypot(*self.size)) / 2

    def radius_squared(self, offsets: Offsets) -> Float[np.ndarray, "*point 1"]:
        return np.square(offsets / self.half_diagonal).sum(axis=-1, keepdims=True)

    def undistort_offsets(self, offsets: Offsets) -> Offsets:
        return offsets / (1 + self.distortion * self.radius_squared(offsets))

    def distortion_factor(self, radius_squared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The factor that distorts an offset, and its derivative by k r^2."""
        root = np.sqrt(np.maximum(1 - 4 * self.distortion * radius_squared, 0.01))
        factor = 2 / (1 + root)
        return factor, factor**2 / root

    @property
    def magnification(self) -> float:
        """By how much the undistorted image is enlarged, so that it has no empty corners."""
        along = np.linspace(0, 1, 65)[:, None]
        edges = [along * [1, 0], along * [0, 1], 1 - along * [1, 0], 1 - along * [0, 1]]
        border = self.undistort_offsets(np.concatenate(edges) * self.size - self.principal)
        room = np.where(border < 0, -self.principal, self.size - self.principal)
        return float(1 / (border / room).max(axis=1).min())

    def undistort_points(self, pixels: Float[np.ndarray, "point 2"]) -> Offsets:
        """Where `pixels` lie in the undistorted image, divided by its width and height."""
        undistorted = self.undistort_offsets(pixels - self.principal) * self.magnification
        return (undistorted + self.principal) / self.size

    def undistort(self, images: np.ndarray, nearest: bool = False) -> np.ndarray:
        """Frames or depth maps of any size, as a pinhole camera would have taken them."""
        if not self.distortion:
            return images
        height, width = images.shape[1:3]
        offsets = (pixel_centres(height, width) * self.size - self.principal) / self.magnification
        factor, _ = self.distortion_factor(self.radius_squared(offsets))
        source = (offsets * factor + self.principal) / self.size * (width, height) - 0.5
        x, y = np.ascontiguousarray(source.transpose(2, 0, 1), np.float32)
        method = cv2.INTER_NEAREST if nearest else cv2.INTER_CUBIC
        return np.stack(
            [cv2.remap(image, x, y, method, borderMode=cv2.BORDER_REPLICATE) for image in images]
        )
