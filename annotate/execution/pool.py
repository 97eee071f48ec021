"""Copies of one model, each with one call in flight. One that dies is replaced, or done without."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from annotate.execution.failures import (
    CrashError,
    HangError,
    LostError,
    MachineError,
    TaskError,
    retry_faults,
)
from annotate.execution.model_actor import ModelActor
from annotate.execution.placement import Slot
from annotate.execution.tasks import Tasks, gather
from annotate.progress import say
from clipset.errors import InputError

# A process may take this long to start, however short the wait for a GPU is set.
LEAST_WAIT_S = 60.0
RELOAD_PAUSE_S = 120.0


class ModelError(InputError):
    """No copy of a model can be started: no clip is to blame."""


class ModelPool:
    def __init__(
        self,
        name: str,
        loader: Callable[[], Any],
        slots: list[Slot],
        tasks: Tasks,
        wait_s: float,
        environment: dict[str, str] | None = None,
    ) -> None:
        self.name, self.slots = name, slots
        self.seconds = 0.0
        """Spent on calls, by all copies together."""
        self._loader, self._tasks, self._wait_s = loader, tasks, wait_s
        self._environment = environment or {}
        # None wakes those that wait, when `_fault` says why no copy is left.
        self._idle: asyncio.Queue[ModelActor | None] = asyncio.Queue()
        self._fault: str | None = None
        self._actors: set[ModelActor] = set()
        self._placed: set[ModelActor] = set()
        self._doubted: set[ModelActor] = set()
        self._background: set[asyncio.Task] = set()

    async def start(self) -> None:
        """Load every copy, so that missing weights end the run before any clip is decoded."""
        for actor in await gather(self._start(slot) for slot in self.slots):
            self._idle.put_nowait(actor)

    async def call(self, stored: int, function: Callable[..., Any], *arguments: Any) -> Any:
        """Like `Tasks.call`, for `function(model, *arguments)`."""

        async def submit() -> Any:
            call = self._call(await self._take(), stored, function, arguments)
            # A caller who leaves must not free a copy that is still at work.
            return await asyncio.shield(self._in_background(call))

        return await retry_faults(submit)

    async def add(self, slot: Slot) -> None:
        """Load one more copy. Raises `ModelError`."""
        self._idle.put_nowait(await self._start(slot))
        self.slots.append(slot)

    async def give_up_gpu(self) -> Slot | None:
        """End a copy once its call is done, and give its slot. The last copy is kept."""
        loaded = [actor for actor in self._actors if actor.is_loaded]
        movable = [actor for actor in loaded if actor.slot.is_movable]
        if not movable or len(loaded) == 1:
            return None
        # The rest stay spread out, so that one lost node does not take them all.
        on_node = Counter(actor.slot.node for actor in loaded)
        actor = max(movable, key=lambda actor: on_node[actor.slot.node])
        self._actors.remove(actor)
        self.slots.remove(actor.slot)
        try:
            await asyncio.sleep(0)  # A call that has just taken it is sent first.
            await actor.is_alive()  # An actor answers in order.
        finally:
            self._discard(actor)
        return actor.slot

    def stop(self) -> None:
        for task in self._background:
            task.cancel()
        for actor in list(self._actors):
            self._discard(actor)

    async def _call(self, actor: ModelActor, *call: Any) -> Any:
        started = time.monotonic()
        try:
            result = await actor.call(*call)
            self.seconds += time.monotonic() - started
            return result
        except TaskError as error:
            self._doubted |= self._placed  # What struck one may have struck others.
            # After an unforeseen error a CUDA context may fail every later call.
            if not isinstance(error, MachineError | LostError):
                self._retire(actor)
            raise
        finally:
            if actor in self._actors:
                self._idle.put_nowait(actor)

    async def _take(self) -> ModelActor:
        while True:
            if (actor := await self._idle.get()) is None:
                if self._fault:
                    self._idle.put_nowait(None)
                    raise ModelError(self._fault)
            elif actor in self._doubted:
                self._in_background(self._check(actor))
            elif actor in self._actors:  # Or its GPU was given up.
                return actor

    async def _check(self, actor: ModelActor) -> None:
        """One that died while it was idle must not count as a crash of the next clip."""
        if await actor.is_alive():
            self._doubted.discard(actor)
            self._idle.put_nowait(actor)
        else:
            self._retire(actor)

    def _retire(self, actor: ModelActor) -> None:
        if actor in self._actors:  # Or the pool has stopped.
            self._discard(actor)
            self._in_background(self._replace(actor.slot))

    def _in_background(self, coroutine: Coroutine) -> asyncio.Task:
        task = asyncio.create_task(coroutine)
        self._background.add(task)
        task.add_done_callback(self._background.discard)
        return task

    async def _replace(self, slot: Slot) -> None:
        """Keeps trying, since a node may come back; meanwhile the other copies do the work."""
        is_told = False
        while True:
            try:
                self._idle.put_nowait(await self._start(slot))
                self._fault = None
                return
            except ModelError as error:
                if not self._placed:
                    self._fault = str(error)
                    self._idle.put_nowait(None)
                elif not is_told:
                    is_told = True
                    say(f"Going on with {len(self._placed)} of {len(self.slots)} copies. {error}")
            await asyncio.sleep(RELOAD_PAUSE_S)

    async def _start(self, slot: Slot) -> ModelActor:
        try:
            return await retry_faults(partial(self._load, slot))
        except (CrashError, HangError):
            raise ModelError(
                f"{self.name}: its process died while loading; out of memory?"
            ) from None
        except TaskError as error:
            raise ModelError(f"{self.name}: {error}") from None

    async def _load(self, slot: Slot) -> ModelActor:
        actor = ModelActor(slot, self._tasks)
        self._actors.add(actor)
        try:
            await self._place(actor)
            await actor.load(self._loader, self._environment)
        except (TaskError, InputError, OSError) as error:
            self._discard(actor)  # It would hold the GPU that the next try needs.
            if isinstance(error, TaskError):
                raise
            raise ModelError(str(error)) from None
        return actor

    async def _place(self, actor: ModelActor) -> None:
        wait_s = max(self._wait_s, LEAST_WAIT_S)
        try:
            await actor.wait_for_room(wait_s if actor.slot.gpu_share else None)
        except TimeoutError:
            raise ModelError(
                f"{self.name}: no GPU came free in {wait_s:g} s; "
                "another job holds it, or its node is lost"
            ) from None
        self._placed.add(actor)

    def _discard(self, actor: ModelActor) -> None:
        actor.stop()
        for group in (self._actors, self._placed, self._doubted):
            group.discard(actor)
