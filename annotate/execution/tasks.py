"""Plain functions as Ray tasks that can crash or hang without stopping a run."""

import asyncio
import contextlib
import re
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Coroutine, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from annotate.execution.failures import (
    CrashError,
    HangError,
    explain,
    retry_faults,
    retry_lost,
)
from annotate.execution.guard import Step, guarded
from annotate.progress import say
from clipset.support.terminal import printable

Item = TypeVar("Item")
Result = TypeVar("Result")


class Tasks:
    """Runs functions on the cluster's CPUs, and adds up the seconds that each one takes."""

    def __init__(
        self,
        time_limit_s: float,
        threads: int = 1,
        environment: dict[str, str] | None = None,
        node: str | None = None,
    ) -> None:
        """With the id of a `node`, they run there for as long as it lives, however busy it is."""
        self.seconds: dict[str, float] = defaultdict(float)
        self.time_limit_s = time_limit_s
        self.threads = threads
        self._environment, self._node = environment or {}, node
        self._warned: set[str] = set()
        # Few wait inside Ray, so that later steps overtake and a wait is not taken for a hang.
        self._submitted: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(2 * cluster_cpus())
        )

    async def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """The function's result, which must be small."""
        return await retry_lost(partial(self.call, 0, function, *arguments))

    async def store(self, function: Callable[..., Any], *arguments: Any) -> ray.ObjectRef:
        """A reference to the function's result, which stays in the cluster."""
        (result,) = await self.call(1, function, *arguments)
        return result

    async def call(self, stored: int, function: Callable[..., Any], *arguments: Any) -> Any:
        """A reference to each of the function's `stored` results, or with 0 the result itself.

        An argument that is a reference, or a list of them, reaches the function as values.
        """
        name, task = function.__name__, _task(stored, self._node)
        passed = tuple(_LazyList(a) if _holds_references(a) else a for a in arguments)
        step = Step(
            name, function, passed, self.time_limit_s, self.threads, stored, self._environment
        )

        async def submit() -> Any:
            async with self._submitted[name]:
                return await self.finish(step, task.remote(*step.for_ray()))

        return await retry_faults(submit)

    async def gather(self, coroutines: Iterable[Coroutine[Any, Any, Result]]) -> list[Result]:
        return await gather(coroutines)

    async def finish(self, step: Step, returned: Any) -> Any:
        """Wait for a remote `guarded`: gives its references or its result, or raises its error."""
        status, *stored = returned if step.stored else [returned]
        submitted = time.monotonic()
        try:
            report, error, result = await status
        except RayError as failure:
            for reference in stored:
                with contextlib.suppress(RayError):
                    await reference  # Ray logs an error that nobody has read.
            error, limit_s = explain(step.name, failure), step.time_limit_s
            if isinstance(error, CrashError) and time.monotonic() - submitted >= limit_s:
                error = HangError(f"{step.name} hung: no result in {limit_s:g} s")
            raise error from None
        for stage, spent in report.seconds.items():
            self.seconds[stage] += spent
        for warning in report.warnings:
            self._warn_once(step.name, " ".join(warning.split()))
        if error:
            raise error
        return stored or result

    def _warn_once(self, name: str, warning: str) -> None:
        """Warnings that differ only in their figures are one."""
        if (kind := re.sub(r"\d+", "", warning)) not in self._warned:
            self._warned.add(kind)
            say(printable(f"Warning from {name}: {warning}"))


@dataclass(frozen=True)
class _LazyList(Sequence[Any]):
    """A list argument whose items a task fetches one at a time, so that few are in memory."""

    references: list[ray.ObjectRef]

    def __len__(self) -> int:
        return len(self.references)

    def __getitem__(self, index: Any) -> Any:
        found = self.references[index]
        return _LazyList(found) if isinstance(index, slice) else ray.get(found)


def _holds_references(argument: Any) -> bool:
    return isinstance(argument, list) and isinstance(next(iter(argument), None), ray.ObjectRef)


@cache
def _task(results: int, node: str | None) -> Any:
    # Ray's record of every task would cost the head more than a short task itself does.
    options: dict[str, Any] = {"num_cpus": 1, "max_retries": 0, "enable_task_events": False}
    if node:
        there = NodeAffinitySchedulingStrategy(node, soft=True)
        options |= {"num_cpus": 0, "scheduling_strategy": there}
    return ray.remote(num_returns=1 + results, **options)(guarded)


async def fetch(reference: ray.ObjectRef) -> Any:
    """A stored result, brought to this process."""
    try:
        return await reference
    except RayError as failure:
        raise explain("fetching a result", failure) from None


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

    if len(items) == 1:  # Most inputs have one clip, and a group of tasks has its cost.
        return await work()
    await gather(work() for _ in range(min(window, len(items))))


def run_to_end(
    coroutine: Coroutine[Any, Any, Result], at_once: Callable[[], object] = lambda: None
) -> Result:
    """`asyncio.run` on a thread of its own, since a notebook already runs a loop on this one.

    After Ctrl-C, `at_once` does not wait for the coroutine, which may be calling a dying Ray.
    """
    loop = asyncio.new_event_loop()
    task = loop.create_task(coroutine)

    def run() -> Result:
        with asyncio.Runner(loop_factory=lambda: loop):  # Ends the tasks that are left over.
            return loop.run_until_complete(task)

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(run).result()
        finally:
            with contextlib.suppress(RuntimeError):  # It has ended, and its loop is closed.
                loop.call_soon_threadsafe(task.cancel)
            at_once()
