"""The native codecs behind the fdcomp package. Arrays are in C order; calls release the GIL."""

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Buffer

MAX_SIDE: int
MAX_PIXELS: int
KERNELS: str

class FormatError(ValueError): ...

def encode_frame(frame: NDArray, max_rel_error: float) -> bytes: ...
def decode_frame(block: Buffer, frame: NDArray) -> None: ...
def encode_rvl(words: NDArray[np.int16]) -> bytes: ...
def decode_rvl(block: Buffer, words: NDArray[np.int16]) -> None: ...
def encode_trvl(
    words: NDArray[np.int16],
    held: NDArray[np.int16],
    hole_counts: NDArray[np.int16],
    change_threshold: int,
    invalidation_threshold: int,
) -> bytes: ...
