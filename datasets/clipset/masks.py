"""What a pixel of a clip's masks says."""

from enum import IntEnum

import numpy as np
from jaxtyping import UInt8

Masks = UInt8[np.ndarray, "frame height width"]


class MaskLabel(IntEnum):
    """Tells the still scene from what a camera's move does not explain."""

    STATIC = 0
    MOVING = 1
    SKY = 2
    OVERLAY = 3
    """Fixed to the screen: a watermark or a black border."""
