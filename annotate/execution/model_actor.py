"""One copy of a model, in a Ray actor."""

import asyncio
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import ray
from ray.exceptions import ActorUnavailableError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from annotate.execution.cards import card_bytes
from annotate.execution.failures import CrashError, HangError, MachineError, explain
from annotate.execution.guard import Step, guarded
from annotate.execution.placement import Slot
from annotate.execution.tasks import Tasks

# Enough to download 30 GB at 5 MB/s.
LOAD_TIME_LIMIT_S = 6000.0
_NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
_WITH_GPU = {"C2V_REQUIRE_GPU": "1"}  # For `default_device`.
_POLL_S = 0.5
# For each run, by node: two that looked for their cards at once could each hold the other's.
_TURNS: WeakKeyDictionary[Tasks, dict[str | None, asyncio.Lock]] = WeakKeyDictionary()


# Actors that reserved the CPUs would starve the tasks.
@ray.remote(num_cpus=0, max_restarts=0, enable_task_events=False)  # type: ignore[call-overload]
class _Worker:
    def node(self) -> str:
        return ray.get_runtime_context().get_node_id()

    def cards(self) -> list[str]:
        return [str(name) for name in ray.get_gpu_ids()]

    def load(self, step: Step, slot: Slot) -> Any:
        def load() -> None:
            self._model = step.function()
            if torch := sys.modules.get("torch"):
                from clipset.support.devices import default_device

                torch.set_num_threads(slot.threads)
                if slot.gpu_share and card_bytes():
                    default_device()  # Refuses for a model that chose its device by itself.

        return guarded(replace(step, function=load))

    def call(self, step: Step, *fetched: Any) -> Any:
        return guarded(replace(step, arguments=(self._model, *step.arguments)), *fetched)


class ModelActor:
    def __init__(self, slot: Slot, tasks: Tasks) -> None:
        self.slot, self._tasks, self._node = slot, tasks, ""
        self.is_loaded = False
        self._worker: Any = None

    async def wait_for_room(self, wait_s: float | None) -> None:
        """Raises `TimeoutError` if Ray takes longer to start a process."""
        try:
            if self.slot.cards:
                async with _TURNS.setdefault(self._tasks, defaultdict(asyncio.Lock))[
                    self.slot.node
                ]:
                    await self._start_on_own_card(wait_s)
            else:
                await self._start(wait_s)
        except RayError as failure:
            raise explain("starting", failure) from None

    async def load(self, loader: Callable[[], Any], environment: dict[str, str]) -> None:
        environment = environment | (_WITH_GPU if self.slot.gpu_share else _NO_GPU)
        step = Step("load models", loader, (), LOAD_TIME_LIMIT_S, environment=environment)
        await self._finish(step, self._worker.load.remote(step, self.slot))
        self.is_loaded = True

    async def call(self, stored: int, function: Callable[..., Any], arguments: tuple) -> Any:
        step = Step(function.__name__, function, arguments, self._tasks.time_limit_s, stored=stored)
        call = self._worker.call.options(num_returns=1 + stored)
        return await self._finish(step, call.remote(*step.for_ray()))

    async def is_alive(self) -> bool:
        """Waits until Ray knows, which takes a while when a node has fallen silent."""
        while True:
            try:
                return bool(await self._worker.node.remote())
            except ActorUnavailableError:
                await asyncio.sleep(_POLL_S)
            except RayError:
                return False

    def stop(self) -> None:
        if self._worker:
            ray.kill(self._worker)

    async def _start(self, wait_s: float | None) -> None:
        # Softly, so that another node can stand in for one that is lost.
        node, share = self.slot.node, self.slot.gpu_share
        where = NodeAffinitySchedulingStrategy(node, soft=True) if node else "SPREAD"
        self._worker = _Worker.options(num_gpus=share, scheduling_strategy=where).remote()  # type: ignore[attr-defined]
        async with asyncio.timeout(wait_s):
            self._node = await self._worker.node.remote()

    async def _start_on_own_card(self, wait_s: float | None) -> None:
        """Ray cannot be asked for one card, so wrong ones are held until it gives a right one."""
        with ExitStack() as held:
            while True:
                await self._start(wait_s)
                given = await self._worker.cards.remote()
                if self._node != self.slot.node or self.slot.cards.issuperset(given):
                    return
                held.callback(ray.kill, self._worker)

    async def _finish(self, step: Step, returned: Any) -> Any:
        try:
            return await self._tasks.finish(step, returned)
        except (CrashError, HangError):
            # Ray reports a crash, a broken connection and a lost node alike.
            if await self.is_alive() or not self._is_node_alive():
                raise MachineError(f"{step.name} lost its node") from None
            raise

    def _is_node_alive(self) -> bool:
        return any(node["Alive"] for node in ray.nodes() if node["NodeID"] == self._node)
