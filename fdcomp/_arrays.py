"""Turns what callers pass into arrays that the native code can take."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fdcomp._info import DTYPES


def as_storable(depth: ArrayLike) -> NDArray:
    """A view of an array or CPU tensor. Other types than ours are refused, never narrowed."""
    if np.ma.is_masked(depth):
        raise TypeError("cannot store a mask: make the masked pixels holes with depth.filled(0)")
    array = np.asarray(_detached(depth))
    if native_type(array) not in DTYPES:
        names = ", ".join(dtype.name for dtype in DTYPES)
        raise TypeError(f"cannot store {array.dtype.name}: convert it to one of {names}")
    return array


def native_type(array: NDArray) -> np.dtype:
    return array.dtype.newbyteorder("=")


def packed(frame: NDArray) -> NDArray:
    """The frame in C order, aligned and in native byte order; copied only if it is not."""
    return np.require(frame, native_type(frame), ["C", "A"])


def split_frames(depth: NDArray) -> list[NDArray]:
    """Views of each (height, width) frame. Unlike a reshape, this never copies the video."""
    return [depth[index] for index in np.ndindex(depth.shape[:-2])]


def _detached(depth: Any) -> Any:
    """Torch refuses to show numpy a tensor that requires gradients."""
    return depth.detach() if hasattr(depth, "detach") else depth
