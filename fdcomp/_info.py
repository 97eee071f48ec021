"""What a depth file holds, and the limits that every file keeps to."""

import math
from dataclasses import dataclass

import numpy as np
from _fdcomp import MAX_PIXELS, MAX_SIDE, FormatError

__all__ = ["DTYPES", "MAX_AXES", "MAX_FRAMES", "FormatError", "Info", "check_shape"]

# An fdc file stores a type as its position here.
DTYPES = tuple(np.dtype(name) for name in ("uint16", "int16", "float16", "float32"))
MAX_FRAMES = 1 << 24  # six days at 30 frames a second
MAX_AXES = 8


@dataclass(frozen=True)
class Info:
    """The header of a depth file."""

    shape: tuple[int, ...]
    """(height, width), after any number of leading axes."""
    dtype: np.dtype
    codec: str
    max_rel_error: float | None
    """The bound that an fdc file was written with. None for exact fdc and for other codecs."""

    @property
    def frame_count(self) -> int:
        return math.prod(self.shape[:-2])

    @property
    def frame_shape(self) -> tuple[int, int]:
        return self.shape[-2], self.shape[-1]


def check_shape(shape: tuple[int, ...], error: type[Exception] = ValueError) -> None:
    """Raises `error` unless a file can hold an array of this shape."""
    if not 2 <= len(shape) <= MAX_AXES:
        raise error(f"depth needs 2 to {MAX_AXES} axes, ending in height and width, not {shape}")
    *leading, height, width = shape
    if not (0 < height <= MAX_SIDE and 0 < width <= MAX_SIDE and height * width <= MAX_PIXELS):
        raise error(
            f"a frame of {height}x{width} is outside the limits: "
            f"1 to {MAX_SIDE} pixels a side and {MAX_PIXELS} in all"
        )
    if math.prod(max(length, 1) for length in leading) > MAX_FRAMES:
        raise error(f"shape {shape} is past the limit of {MAX_FRAMES} frames")
