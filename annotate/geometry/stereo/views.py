"""A chunk's frames at the size at which depth is computed, with their cameras."""

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8

from annotate.geometry.interface import Frames
from annotate.geometry.reprojection import pixel_from_world

Mask = Bool[np.ndarray, "height width"]
Image = UInt8[np.ndarray, "height width 3"]
Grey = UInt8[np.ndarray, "height width"]

SHORT_SIDE = 256


class Views:
    """RGB `images`, and the means to carry a pixel from one to another."""

    def __init__(
        self,
        frames: Frames,
        camera_from_world: Float[np.ndarray, "frame 4 4"],
        intrinsics: Float[np.ndarray, "frame 3 3"],
    ) -> None:
        shrink = min(1.0, SHORT_SIDE / min(frames.shape[1:3]))
        self.height, self.width = (round(shrink * side) for side in frames.shape[1:3])
        size = (self.width, self.height)
        self.images = [cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in frames]
        self._pixel_from_world = pixel_from_world(
            camera_from_world, intrinsics, self.height, self.width
        )

    def transfer(self, target: int | np.ndarray, source: int) -> Float[np.ndarray, "*target 4 4"]:
        """Takes (x, y, 1, inverse depth) in `source` to a multiple of the same in `target`."""
        return self._pixel_from_world[target] @ np.linalg.inv(self._pixel_from_world[source])


def grey(image: Image) -> Grey:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def slopes(brightness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gradient across and down, in grey levels per pixel."""
    across = cv2.Sobel(brightness, cv2.CV_32F, 1, 0, scale=1 / 8)
    return across, cv2.Sobel(brightness, cv2.CV_32F, 0, 1, scale=1 / 8)


def colour_change(image: Image) -> Grey:
    """The most that any colour varies between a pixel and its four neighbours."""
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    return np.maximum.reduce(cv2.split(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, cross)))


def exposure_gain(own: Image, warped: Image) -> float:
    """The factor that makes `warped` as bright as `own`. Black tells nothing."""
    ours, theirs = grey(own)[::6, ::6], grey(warped)[::6, ::6]
    lit = (ours > 10) & (theirs > 10)
    return float(np.median(ours[lit] / theirs[lit])) if lit.any() else 1.0


def grown(mask: Mask, radius: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * radius + 1,) * 2, np.uint8)).view(bool)


def density(mask: Mask, window: int) -> np.ndarray:
    """The share of `mask` in a square around each pixel."""
    return cv2.blur(mask.astype(np.float32), (window, window))
