"""How loops are compiled to machine code."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable)

# Of fast maths, only what leaves tests for NaN and infinity their meaning.
_compile = partial(njit, nogil=True, error_model="numpy", fastmath={"contract", "arcp", "nsz"})


def compiled(function: Function) -> Function:
    """Machine code, kept on disk until the function's own file changes."""
    try:
        return cast(Function, _compile(cache=True)(function))
    except RuntimeError:  # Neither the package's folder nor the user's home can be written to.
        return cast(Function, _compile()(function))
