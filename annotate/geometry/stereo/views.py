"""A chunk's frames at the size at which depth is computed, with their cameras."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from annotate.geometry.interface import Frames
from annotate.geometry.reprojection import pixel_from_world

SHORT_SIDE = 256


class Views:
    """`images` are RGB; `usable` is False on borders and watermarks."""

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
        self.pixel_from_world = pixel_from_world(
            camera_from_world, intrinsics, self.height, self.width
        )
        self.usable = np.ones((self.height, self.width), bool)

    def transfer(self, target: int, source: int) -> Float[np.ndarray, "4 4"]:
        """Takes (x, y, 1, inverse depth) in `source` to a multiple of the same in `target`."""
        return self.pixel_from_world[target] @ np.linalg.inv(self.pixel_from_world[source])

    def grey(self, frame: int) -> UInt8[np.ndarray, "height width"]:
        return cv2.cvtColor(self.images[frame], cv2.COLOR_RGB2GRAY)
