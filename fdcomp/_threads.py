"""Spreads frames over threads. The native calls release the GIL."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Enough work that handing a batch to a thread costs little, few enough to share the load evenly.
FRAMES_PER_BATCH = 4


def map_frames(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> Iterator[Result]:
    """`map`, in order. The pool lasts for one call, so a forked process inherits no dead one."""
    if threads < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    if threads == 1 or len(items) < 2:
        yield from map(function, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    size = max(1, min(FRAMES_PER_BATCH, len(items) // (4 * threads)))
    batches = (items[start : start + size] for start in range(0, len(items), size))
    with ThreadPoolExecutor(threads) as pool:
        for results in pool.map(lambda batch: list(map(function, batch)), batches):
            yield from results
