"""Mapping over a pool of threads or processes, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import Any, TypeVar

Result = TypeVar("Result")


def map_ahead(
    pool: Executor, function: Callable[..., Result], *iterables: Iterable[Any], ahead: int
) -> Iterator[Result]:
    """`pool.map`, but only `ahead` calls beyond the result that is awaited.

    `pool.map` itself submits every call at once, so results pile up and an endless input hangs.
    """
    pending: deque[Future[Result]] = deque()
    for arguments in zip(*iterables, strict=True):
        pending.append(pool.submit(function, *arguments))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
