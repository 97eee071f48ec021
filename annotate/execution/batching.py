"""Letting calls that wait together go together."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Generic, TypeVar

from annotate.execution.failures import TaskError

Item = TypeVar("Item")


class Batcher(Generic[Item]):
    """Runs up to `lanes()` batches at a time. No item waits for a batch to fill."""

    def __init__(
        self,
        run: Callable[[list[Item]], Awaitable[Sequence[Any]]],
        lanes: Callable[[], int],
        size: int,
    ) -> None:
        """`run` gives each item's outcome, which is raised to its caller if it is an error."""
        self._run, self._lanes, self._size = run, lanes, size
        self._waiting: deque[tuple[Item, asyncio.Future]] = deque()
        self._working: set[asyncio.Task] = set()

    async def __call__(self, item: Item) -> Any:
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append((item, answer))
        if len(self._working) < self._lanes():
            # In a task of its own, so that a caller who leaves does not cut a batch short.
            self._working.add(asyncio.create_task(self._work()))
        if isinstance(outcome := await answer, Exception):
            raise outcome
        return outcome

    async def _work(self) -> None:
        try:
            while self._waiting:
                count = min(self._size, len(self._waiting))
                await self._answer([self._waiting.popleft() for _ in range(count)])
        finally:
            self._working.discard(asyncio.current_task())  # type: ignore[arg-type]

    async def _answer(self, batch: list[tuple[Item, asyncio.Future]]) -> None:
        if not (batch := [(item, answer) for item, answer in batch if not answer.cancelled()]):
            return
        try:
            answers = list(zip(batch, await self._run([item for item, _ in batch]), strict=True))
        except Exception as error:  # Whatever went wrong, no caller may be left waiting.
            if isinstance(error, TaskError) and len(batch) > 1:
                for each in batch:  # Alone, the one that is to blame fails by itself.
                    await self._answer([each])
                return
            answers = [(each, error) for each in batch]
        for (_, answer), outcome in answers:
            if not answer.cancelled():
                answer.set_result(outcome)
