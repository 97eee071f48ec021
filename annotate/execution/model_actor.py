"""One copy of a model, in a Ray actor."""

import asyncio
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import ray
from ray.exceptions import ActorUnavailableError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from annotate.execution.failures import CrashError, HangError, MachineError, explain
from annotate.execution.guard import Step, guarded
from annotate.execution.placement import Slot
from annotate.execution.tasks import Tasks

# Enough to download 30 GB at 5 MB/s.
LOAD_TIME_LIMIT_S = 6000.0
_NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
_POLL_S = 0.5


# Actors that reserved the CPUs would starve the tasks.
@ray.remote(num_cpus=0, max_restarts=0, enable_task_events=False)  # type: ignore[call-overload]
class _Worker:
    def node(self) -> str:
        return ray.get_runtime_context().get_node_id()

    def load(self, step: Step, threads: int) -> Any:
        def load() -> None:
            self._model = step.function()
            if torch := sys.modules.get("torch"):
                torch.set_num_threads(threads)

        return guarded(replace(step, function=load))

    def call(self, step: Step, *fetched: Any) -> Any:
        return guarded(replace(step, arguments=(self._model, *step.arguments)), *fetched)


class ModelActor:
    def __init__(self, slot: Slot, tasks: Tasks) -> None:
        self.slot, self._tasks, self._node = slot, tasks, ""
        # Softly, so that another node can stand in for one that is lost.
        where = NodeAffinitySchedulingStrategy(slot.node, soft=True) if slot.node else "SPREAD"
        self._worker = _Worker.options(num_gpus=slot.gpu_share, scheduling_strategy=where).remote()  # type: ignore[attr-defined]

    async def wait_for_room(self) -> None:
        try:
            self._node = await self._worker.node.remote()
        except RayError as failure:
            raise explain("starting", failure) from None

    async def load(self, loader: Callable[[], Any], environment: dict[str, str]) -> None:
        environment = environment if self.slot.gpu_share else environment | _NO_GPU
        step = Step("load models", loader, (), LOAD_TIME_LIMIT_S, environment=environment)
        await self._finish(step, self._worker.load.remote(step, self.slot.threads))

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
        ray.kill(self._worker)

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
