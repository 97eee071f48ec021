"""How loops are compiled to machine code."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable)

# Of fast maths, only what leaves tests for NaN and infinity their meaning.
_FAST_MATHS = {"contract", "arcp", "nsz"}


def compiled(function: Function) -> Function:
    """Machine code, kept on disk until the function's own file changes."""
    return _compiled(function, _FAST_MATHS)


def compiled_sum(function: Function) -> Function:
    """Likewise, but free to add in any order, so that a long sum runs in vectors."""
    return _compiled(function, _FAST_MATHS | {"reassoc"})


def _compiled(function: Function, fastmath: set[str]) -> Function:
    # A callee that is not inlined has several copies, which round differently, and the process
    # that compiles them runs another copy than those that load them.
    compiler = partial(njit, nogil=True, error_model="numpy", fastmath=fastmath, forceinline=True)
    try:
        return cast(Function, compiler(cache=True)(function))
    except RuntimeError:  # Neither the package's folder nor the user's home can be written to.
        return cast(Function, compiler()(function))
