"""One clip's way through the cluster. Only references pass through here, never pixels."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import ray

from annotate import stages
from annotate.captions import public_name
from annotate.chunking import owned_frames, split_into_chunks
from annotate.execution.batching import Budget
from annotate.execution.pool import ModelPool
from annotate.execution.tasks import Stored, Tasks, gather
from annotate.geometry import sfm
from annotate.geometry.interface import ChunkTooLargeError, Geometry, GeometryError
from annotate.geometry.solve import ReferenceMismatchError
from annotate.geometry.vggt import Prepared
from annotate.holdings import Origin
from annotate.planning import ClipPlan
from annotate.settings import MIN_CHUNK_FRAMES, Settings, fixed_settings

# A network gives the same answer twice, so its second try is on shorter chunks.
NETWORK_CHUNK_SHARES = (1.0, 0.6)


@dataclass(frozen=True)
class StoredRow:
    row: ray.ObjectRef
    """Still without a caption."""
    sample: ray.ObjectRef
    """The frames for the captioner, if there is one."""


def network(backend: Any, prepared: Prepared) -> Geometry:
    return backend.predict(prepared)


class ClipFlow:
    def __init__(self, settings: Settings, tasks: Tasks, networks: ModelPool | None) -> None:
        self._settings, self._tasks, self._networks = settings, tasks, networks
        self.chunk_frames = settings.chunk_frames
        """Halved for the rest of the run when a GPU runs out of memory."""
        # Enough decoded frames that no network waits, and few enough to fit the object store.
        self._decoded = Budget(3 * settings.chunk_frames * (len(networks.slots) if networks else 0))
        made_by = fixed_settings(settings) | {"captioner": public_name(settings.captioner)}
        self._provenance = {"c2v": version("c2v")} | _without_folders(made_by)

    async def row(self, plan: ClipPlan, source: dict[str, str | None], origin: Origin) -> StoredRow:
        """The clip's row, from the first of the back end's settings that passes the checks."""
        attempts = len(NETWORK_CHUNK_SHARES) if self._networks else sfm.ATTEMPTS
        attempt = 0
        while True:
            share = NETWORK_CHUNK_SHARES[attempt] if self._networks else 1
            chunk_frames = max(MIN_CHUNK_FRAMES, round(self.chunk_frames * share))
            try:
                return await self._attempt(plan, source, origin, chunk_frames, attempt)
            except ChunkTooLargeError:
                longest = len(self._chunks(plan, chunk_frames)[0])
                if longest <= MIN_CHUNK_FRAMES:
                    raise
                self.chunk_frames = min(self.chunk_frames, max(MIN_CHUNK_FRAMES, longest // 2))
            except GeometryError as error:
                attempt += 1
                is_final = isinstance(error, ReferenceMismatchError) or attempt == attempts
                if is_final or not self._settings.self_check:
                    raise

    def _chunks(self, plan: ClipPlan, chunk_frames: int) -> list[range]:
        assert self._settings.chunk_overlap is not None
        overlap = min(self._settings.chunk_overlap, chunk_frames // 2)
        return split_into_chunks(len(plan), chunk_frames, overlap)

    async def _attempt(
        self,
        plan: ClipPlan,
        source: dict[str, str | None],
        origin: Origin,
        chunk_frames: int,
        attempt: int,
    ) -> StoredRow:
        store, settings = self._tasks.store, self._settings
        chunks = self._chunks(plan, chunk_frames)
        pairs = await gather(self._chunk(plan, chunk, attempt) for chunk in chunks)
        geometries, tracks = zip(*pairs, strict=True)
        provenance = self._provenance | {"chunk_frames": chunk_frames, "attempt": attempt}
        labels = stages.Labels(source, origin, provenance)
        if len(chunks) == 1:
            return await self._row(stages.finish, plan, *pairs[0], settings, labels)
        solution = await store(
            stages.solve, plan, chunks, _stored(geometries), _stored(tracks), settings
        )
        predicted = geometries if self._networks else [None] * len(chunks)
        pieces = await gather(
            store(stages.depth, plan, chunks, index, owned, solution, predicted[index], settings)
            for index, owned in enumerate(owned_frames(chunks))
        )
        return await self._row(stages.assemble, plan, solution, Stored(pieces), settings, labels)

    async def _row(self, stage: Callable[..., Any], *arguments: Any) -> StoredRow:
        return StoredRow(*await self._tasks.call(2, stage, *arguments))

    async def _chunk(self, plan: ClipPlan, chunk: range, attempt: int) -> list[Any]:
        """References to the chunk's geometry and tracks, or None for what is not needed."""
        store, settings = self._tasks.store, self._settings
        if self._networks is None:
            tracks = await store(stages.track, plan, chunk, attempt)
            if settings.poses == "reference":
                return [None, tracks]
            return [await store(stages.estimate, plan, chunk, tracks, attempt), tracks]
        if not (settings.refine or settings.self_check):
            return [await self._predict(plan, chunk), None]
        return await gather([self._predict(plan, chunk), store(stages.track, plan, chunk, attempt)])

    async def _predict(self, plan: ClipPlan, chunk: range) -> ray.ObjectRef:
        assert self._networks is not None
        async with self._decoded.taking(lambda: len(chunk)):
            prepared = await self._tasks.store(stages.prepare, plan, chunk)
            (geometry,) = await self._networks.call(1, network, prepared)
        return geometry


def _stored(references: tuple[Any, ...]) -> Stored | None:
    return None if references[0] is None else Stored(references)


def _without_folders(settings: dict[str, Any]) -> dict[str, Any]:
    """Shards get published: a local model's name goes into them, its user's folders do not."""
    return {
        name: value.rpartition("/")[2]
        if isinstance(value, str) and value.startswith("/")
        else value
        for name, value in settings.items()
    }
