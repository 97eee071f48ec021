"""The actor through which finished rows reach the shards."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import pyarrow as pa
import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from clipset.errors import InputError
from clipset.output import Output
from clipset.schema import BLOBS
from clipset.shards import ShardWriter

_POLL_S = 5.0


class SavingError(InputError):
    """The output cannot be written, which ends the run: no clip is to blame."""


@ray.remote(num_cpus=0, max_restarts=0)
class _Writer(ShardWriter):
    def save(self, row: pa.Table, caption: str | None) -> dict[str, int]:
        column = row.schema.get_field_index("caption")
        self.add(row.set_column(column, "caption", pa.array([caption], pa.string())))
        sizes = {name: row[name].nbytes for name in BLOBS}
        return sizes | {"cameras": row.nbytes - sum(sizes.values())}


class Saver:
    def __init__(self, output: Output) -> None:
        # Beside the driver, which holds the output's lock.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        self._writer = _Writer.options(scheduling_strategy=here).remote(output)  # type: ignore[attr-defined]
        self._output = output

    async def save(self, row: ray.ObjectRef, caption: str | None) -> dict[str, int]:
        """Add a row, and return its bytes by column."""
        return await self._result(self._writer.save.remote(row, caption))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Closes shards as they age, and the last one however the block ends."""
        rolling = asyncio.create_task(self._roll_by_age())
        try:
            yield
        finally:
            rolling.cancel()
            try:
                await self._result(self._writer.roll.remote())
            finally:
                ray.kill(self._writer)
        if rolling.done() and not rolling.cancelled():
            rolling.result()

    async def _roll_by_age(self) -> None:
        while True:
            await asyncio.sleep(_POLL_S)
            await self._result(self._writer.roll_if_due.remote())

    async def _result(self, reference: ray.ObjectRef) -> Any:
        try:
            return await reference
        except RayError as error:
            cause = error.cause if isinstance(error, RayTaskError) else type(error).__name__
            raise SavingError(
                f"{self._output.root}: cannot be written ({cause}); rerun to resume"
            ) from None
