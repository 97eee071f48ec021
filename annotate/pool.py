"""Copies of one model in Ray actors, each with one call in flight, replaced when they die."""

import asyncio
import os
import sys
from collections.abc import Callable
from typing import Any

import ray
from ray.exceptions import RayActorError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from annotate.placement import Slot
from annotate.tasks import CrashError, HangError, TaskError, Tasks, gather, guarded
from clipset.errors import InputError

# Enough to download 30 GB at 5 MB/s.
LOAD_TIME_LIMIT_S = 6000.0


class ModelError(InputError):
    """A model could not be started, which ends the run: no clip is to blame."""


@ray.remote(num_cpus=0, max_restarts=0)  # Actors that reserved the CPUs would starve the tasks.
class _Worker:
    def is_placed(self) -> None:
        """Answers once Ray has found room for the actor."""

    @ray.method(num_returns=2)
    def load(self, slot: Slot, environment: dict[str, str], loader: Callable[[], Any]) -> Any:
        os.environ.update(environment if slot.gpu_share else environment | _NO_GPU)

        def load() -> None:
            self._model = loader()
            if torch := sys.modules.get("torch"):
                torch.set_num_threads(slot.threads)

        return guarded("load models", load, LOAD_TIME_LIMIT_S, 1)

    @ray.method(num_returns=2)
    def call(self, function: Callable[..., Any], time_limit_s: float, *arguments: Any) -> Any:
        return guarded(function.__name__, function, time_limit_s, 1, self._model, *arguments)


_NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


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
        self._loader, self._tasks, self._wait_s = loader, tasks, wait_s
        self._environment = environment or {}
        self._idle: asyncio.Queue[tuple[Slot, Any]] = asyncio.Queue()
        self._workers: list[Any] = []

    async def start(self) -> None:
        """Load every copy, so that missing weights end the run before any clip is decoded."""
        workers = await gather(self._start(slot) for slot in self.slots)
        for pair in zip(self.slots, workers, strict=True):
            self._idle.put_nowait(pair)

    async def store(self, function: Callable[..., Any], *arguments: Any) -> ray.ObjectRef:
        """A reference to `function(model, *arguments)`."""
        # Shielded, so that a worker is not handed out while it still runs a cancelled call.
        call = asyncio.ensure_future(self._call(*await self._idle.get(), function, arguments))
        call.add_done_callback(lambda done: done.cancelled() or done.exception())
        return await asyncio.shield(call)

    def stop(self) -> None:
        for worker in self._workers:
            ray.kill(worker)

    async def _call(
        self, slot: Slot, worker: Any, function: Callable[..., Any], arguments: tuple
    ) -> ray.ObjectRef:
        try:
            worker = worker or await self._start(slot)
            references = worker.call.remote(function, self._tasks.time_limit_s, *arguments)
            return await self._tasks.finish(function.__name__, references)
        except TaskError:
            # After an unforeseen error a CUDA context may fail every later call.
            ray.kill(worker)
            worker = None
            raise
        finally:
            self._idle.put_nowait((slot, worker))

    async def _start(self, slot: Slot) -> Any:
        where = NodeAffinitySchedulingStrategy(slot.node, soft=True) if slot.node else "SPREAD"
        worker = _Worker.options(num_gpus=slot.gpu_share, scheduling_strategy=where).remote()  # type: ignore[attr-defined]
        self._workers.append(worker)
        try:
            await self._load(slot, worker)
        except ModelError:
            ray.kill(worker)  # It would hold the GPU that the next try needs.
            raise
        return worker

    async def _load(self, slot: Slot, worker: Any) -> None:
        try:
            async with asyncio.timeout(max(self._wait_s, 60) if slot.gpu_share else None):
                await worker.is_placed.remote()
            references = worker.load.remote(slot, self._environment, self._loader)
            await self._tasks.finish(f"loading {self.name}", references)
        except TimeoutError:
            raise ModelError(f"{self.name}: its GPU is held by another job") from None
        except (RayActorError, CrashError, HangError):
            raise ModelError(
                f"{self.name}: its process died while loading; out of memory?"
            ) from None
        except (TaskError, InputError, OSError) as error:
            raise ModelError(str(error)) from None
