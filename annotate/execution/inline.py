"""What `Tasks` does, in this process and without Ray: a result stands for its own reference."""

from collections.abc import Callable, Coroutine, Iterable
from typing import Any

from annotate.execution import timing, watchdog


class InlineTasks:
    async def store(self, function: Callable[..., Any], *arguments: Any) -> Any:
        watchdog.restart()
        with timing.stage(function.__name__):
            return function(*arguments)

    async def call(self, stored: int, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*arguments)

    async def gather(self, coroutines: Iterable[Coroutine]) -> list:
        return [await coroutine for coroutine in coroutines]


def run_inline(coroutine: Coroutine) -> Any:
    """`InlineTasks` never wait, so they need no event loop, and a notebook's is left alone."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value
    raise RuntimeError("an inline task waited")
