"""Radial distortion by the division model (Fitzgibbon, 2001).

undistorted = distorted / (1 + k1 r^2 + k2 r^4), where r is the distorted offset from the principal
point in half diagonals of the image. A barrel lens has k1 < 0, and only a wide one needs k2.
"""

from dataclasses import dataclass
from math import hypot

import cv2
import numpy as np
from jaxtyping import Float

from clipset.cameras import pixel_centres

Offsets = Float[np.ndarray, "*point 2"]
"""From the principal point, in pixels."""

_MIN_DIVISOR = 0.01  # At 0, a lens sees at a right angle to its axis.
# Lenses bulge like a barrel. A trace of the opposite is what an earlier rectification has left.
_SLIGHT_PINCUSHION = 0.02
_TABLE_SIZE = 2048


@dataclass(frozen=True)
class Lens:
    size: tuple[int, int]
    """Width and height of the image whose pixels are meant."""
    principal: Float[np.ndarray, "2"]
    distortion: float = 0.0
    readout: tuple[float, float] = (0.0, 0.0)
    """The share of a frame's time that a rolling shutter takes to go across, and to go down."""
    outer_distortion: float = 0.0
    """k2, as `distortion` is k1."""

    @property
    def half_diagonal(self) -> float:
        return hypot(*self.size) / 2

    @property
    def needs_rectifying(self) -> bool:
        """Otherwise the frames stay as they are, and count as the nearest pinhole's."""
        return not 0 <= self.distortion < _SLIGHT_PINCUSHION

    @property
    def is_invertible(self) -> bool:
        """Whether no two pixels of the picture see the same ray."""
        reach = np.maximum(self.principal, self.size - self.principal)
        square = np.linspace(0, np.square(reach).sum() / self.half_diagonal**2)
        return bool((square * (self.distortion + 3 * self.outer_distortion * square) < 1).all())

    def undistort_offsets(self, offsets: Offsets) -> Offsets:
        if not self.distortion:
            return offsets
        square = np.square(offsets / self.half_diagonal).sum(axis=-1, keepdims=True)
        divisor = 1 + square * (self.distortion + self.outer_distortion * square)
        return offsets / np.maximum(divisor, _MIN_DIVISOR)

    def distort_offsets(self, offsets: Offsets) -> Offsets:
        radii = np.linspace(0, 2 * self.half_diagonal, _TABLE_SIZE)[:, None]
        undistorted = np.maximum.accumulate(self.undistort_offsets(radii)[:, 0])
        wanted = np.maximum(np.linalg.norm(offsets, axis=-1, keepdims=True), 1e-9)
        return offsets * (np.interp(wanted, undistorted, radii[:, 0]) / wanted)

    @property
    def magnification(self) -> float:
        """By how much the undistorted image is enlarged, so that it has no empty corners."""
        if not self.needs_rectifying:
            return 1 + self.distortion / 2  # The least-squares fit over the picture.
        along = np.linspace(0, 1, 65)[:, None]
        edges = [along * [1, 0], along * [0, 1], 1 - along * [1, 0], 1 - along * [0, 1]]
        border = self.undistort_offsets(np.concatenate(edges) * self.size - self.principal)
        room = np.where(border < 0, -self.principal, self.size - self.principal)
        return float(1 / (border / room).max(axis=1).min())

    def undistort_points(self, pixels: Float[np.ndarray, "point 2"]) -> Offsets:
        """Where `pixels` lie in the undistorted image, divided by its width and height."""
        if not self.needs_rectifying:
            return pixels / self.size
        undistorted = self.undistort_offsets(pixels - self.principal) * self.magnification
        return (undistorted + self.principal) / self.size

    def undistort(self, images: np.ndarray, nearest: bool = False) -> np.ndarray:
        """Frames or depth maps of any size, as a pinhole camera would have taken them."""
        if not self.needs_rectifying:
            return images
        height, width = images.shape[1:3]
        offsets = (pixel_centres(height, width) * self.size - self.principal) / self.magnification
        pixels = self.distort_offsets(offsets) + self.principal
        source = pixels / self.size * (width, height) - 0.5
        x, y = np.ascontiguousarray(source.transpose(2, 0, 1), np.float32)
        method = cv2.INTER_NEAREST if nearest else cv2.INTER_CUBIC
        return np.stack(
            [cv2.remap(image, x, y, method, borderMode=cv2.BORDER_REPLICATE) for image in images]
        )
