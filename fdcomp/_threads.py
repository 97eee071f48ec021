"""Spreads frames over threads. The native calls release the GIL."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Executor

Item = TypeVar("Item")
Result = TypeVar("Result")

# Enough work that handing a batch to a thread costs little, few enough to share the load evenly.
FRAMES_PER_BATCH = 4


def map_frames(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> Iterator[Result]:
    """`map`, in order."""
    if threads < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    if threads == 1 or len(items) < 2:
        yield from map(function, items)
        return
    size = min(FRAMES_PER_BATCH, -(-len(items) // threads))
    batches = (items[start : start + size] for start in range(0, len(items), size))
    pool = _pool(threads, os.getpid())
    for results in pool.map(lambda batch: list(map(function, batch)), batches):
        yield from results


@functools.cache
def _pool(threads: int, process: int) -> "Executor":
    """Kept for its threads' working memory. A forked process has no threads, so it gets its own."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(threads, "fdcomp")
