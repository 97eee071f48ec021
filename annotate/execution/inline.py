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


class InlineModel:
    """What a `ModelPool` does, with one copy of the model in this process."""

    def __init__(self, model: Any) -> None:
        self.slots = [model]

    async def call(self, stored: int, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        return [await InlineTasks().store(function, *self.slots, *arguments)]


def run_inline(coroutine: Coroutine) -> Any:
    """`InlineTasks` never wait, so they need no event loop, and a notebook's is left alone."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value
    raise RuntimeError("an inline task waited")
