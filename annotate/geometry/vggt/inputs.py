"""Frames at the size that VGGT was trained on. CPU workers do this, without torch."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from annotate.geometry.interface import Frames, check_frames

SIDE = 518
PATCH = 14
_WHITE = 255


@dataclass(frozen=True)
class Prepared:
    frames: Frames
    """`SIDE` wide, and a whole number of patches high."""
    margin: int = 0
    """Columns of padding on each side."""

    def __len__(self) -> int:
        return len(self.frames)


def prepare(frames: Frames) -> Prepared:
    """Resize the long side to 518. Portrait frames are padded to a square, never cropped."""
    check_frames(frames)
    scale = SIDE / max(frames.shape[1:3])
    height, width = (max(1, round(side * scale / PATCH)) * PATCH for side in frames.shape[1:3])
    margin = (SIDE - width) // 2
    resized = np.full((len(frames), height, SIDE, 3), _WHITE, np.uint8)
    for source, target in zip(frames, resized, strict=True):
        # Pillow, as in training: OpenCV's bicubic has another kernel and no antialiasing.
        image = Image.fromarray(source).resize((width, height), Image.Resampling.BICUBIC)
        target[:, margin : margin + width] = image
    return Prepared(resized, margin)
