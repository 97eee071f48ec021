"""Plain functions as Ray tasks that can crash or hang without stopping a run."""

import asyncio
import contextlib
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Collection, Coroutine, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import ray
from ray.exceptions import RayActorError, RayError, RayTaskError, WorkerCrashedError

from annotate import timing, watchdog
from annotate.geometry.interface import ChunkTooLargeError, GeometryError
from clipset.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

# One crash may be the machine's fault, such as a neighbour's memory; two are the input's.
CRASH_ATTEMPTS = 2


class TaskError(RuntimeError):
    """A function raised an error that it was not meant to."""


class CrashError(TaskError):
    """A function ended its process."""


class HangError(TaskError):
    """A function ran past its time limit."""


class Tasks:
    """Runs functions on the cluster's CPUs, and adds up the seconds that each one takes."""

    def __init__(self, time_limit_s: float, threads: int = 1) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self.time_limit_s = time_limit_s
        self.threads = threads

    async def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """The function's result, which must be small."""
        return await (await self.store(function, *arguments))

    async def store(self, function: Callable[..., Any], *arguments: Any) -> ray.ObjectRef:
        """A reference to the function's result, which stays in the cluster."""
        call = (function.__name__, function, self.time_limit_s, self.threads, *arguments)
        for _ in range(CRASH_ATTEMPTS - 1):
            try:
                return await self.finish(function.__name__, _task.remote(*call))
            except CrashError:
                continue
        return await self.finish(function.__name__, _task.remote(*call))

    async def finish(self, name: str, references: Sequence[ray.ObjectRef]) -> ray.ObjectRef:
        """Wait for the two results of a remote `guarded`, and raise what it reports."""
        status, result = references
        submitted = time.monotonic()
        try:
            seconds, error = await status
        except RayError as death:
            with contextlib.suppress(RayError):
                await result  # Ray logs an error that nobody has read.
            if isinstance(death, RayTaskError):  # Such as a library that the worker lacks.
                cause = str(death).strip().splitlines()[-1]
                raise CrashError(f"{name} could not start ({cause})") from None
            is_late = time.monotonic() - submitted >= self.time_limit_s
            if is_late and isinstance(death, WorkerCrashedError | RayActorError):
                raise HangError(f"{name} hung: no result in {self.time_limit_s:g} s") from None
            raise CrashError(f"{name} crashed its worker ({type(death).__name__})") from None
        for stage, spent in seconds.items():
            self.seconds[stage] += spent
        if error is not None:
            raise error
        return result


class Stored(Sequence[Any]):
    """A list argument whose items a task fetches one at a time, so that few are in memory."""

    def __init__(self, references: Iterable[ray.ObjectRef]) -> None:
        self._references = list(references)

    def __len__(self) -> int:
        return len(self._references)

    def __getitem__(self, index: Any) -> Any:
        found = self._references[index]
        return Stored(found) if isinstance(index, slice) else ray.get(found)


def guarded(
    name: str, function: Callable[..., Any], time_limit_s: float, threads: int, *arguments: Any
) -> tuple[tuple[dict[str, float], Exception | None], Any]:
    """Call `function` in a worker: ((seconds by stage, error), result)."""
    import cv2

    cv2.setNumThreads(threads)
    error: Exception | None = None
    result = None
    try:
        with watchdog.watching(time_limit_s), timing.stage(name):
            result = function(*arguments)
    except (InputError, GeometryError, ChunkTooLargeError, OSError) as expected:
        error = expected.with_traceback(None)
    except Exception as fault:
        place = traceback.extract_tb(fault.__traceback__)[-1]
        error = TaskError(f"{name} raised {fault!r} at {place.filename}:{place.lineno}")
    return (timing.collect(), error), result


_task = ray.remote(num_cpus=1, num_returns=2, max_retries=0)(guarded)


def cluster_cpus() -> int:
    return max(1, int(ray.cluster_resources().get("CPU", 1)))


async def gather(coroutines: Iterable[Coroutine[Any, Any, Result]]) -> list[Result]:
    """All the results, in order. The first error cancels the rest and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(coroutine) for coroutine in coroutines]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]


async def for_each(
    items: Collection[Item], handle: Callable[[Item], Coroutine[Any, Any, None]], window: int
) -> None:
    """Handle every item, at most `window` at a time."""
    remaining = iter(items)

    async def work() -> None:
        for item in remaining:
            await handle(item)

    await gather(work() for _ in range(min(window, len(items))))


def run_to_end(coroutine: Coroutine[Any, Any, Result]) -> Result:
    """`asyncio.run` on a thread of its own, since a notebook already runs a loop on this one."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(coroutine)

    def run() -> Result:
        with asyncio.Runner(loop_factory=lambda: loop):  # Ends the tasks that are left over.
            return loop.run_until_complete(task)

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(run).result()
        finally:
            # After Ctrl-C this lets the coroutine save what it has finished.
            with contextlib.suppress(RuntimeError):  # It has ended, and its loop is closed.
                loop.call_soon_threadsafe(task.cancel)
