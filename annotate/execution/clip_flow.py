"""The order of a clip's stages, and its retries: the same on a cluster and in one process.

On a cluster only references pass through here, never pixels.
"""

import asyncio
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from annotate import stages
from annotate.execution.inline import InlineTasks, run_inline
from annotate.geometry.interface import Backend, ChunkTooLargeError, GeometryError
from annotate.geometry.solve import ReferenceMismatchError
from annotate.planning.chunking import split_into_chunks
from annotate.settings import MIN_CHUNK_FRAMES, Settings
from annotate.stages import Assembler, FrameSource

if TYPE_CHECKING:
    from annotate.execution.pool import ModelPool
    from annotate.execution.tasks import Tasks

# Enough that no network waits, and few enough to fit the object store.
DECODED_CHUNKS_PER_NETWORK = 3


@dataclass(frozen=True)
class _Attempt:
    plan: FrameSource
    assembler: Assembler
    settings: Settings
    number: int
    chunk_frames: int
    chunks: list[range]
    has_network: bool


class ClipFlow:
    def __init__(
        self,
        settings: Settings,
        backend: Backend,
        tasks: "Tasks | InlineTasks",
        networks: "ModelPool | None" = None,
    ) -> None:
        self._settings, self._backend = settings, backend
        self._tasks, self._networks = tasks, networks
        self.chunk_frames = settings.chunk_frames
        """Halved for the rest of the run when a GPU runs out of memory."""
        copies = len(networks.slots) if networks else 0
        self._decoded = asyncio.Semaphore(DECODED_CHUNKS_PER_NETWORK * copies)

    async def run(self, plan: FrameSource, assembler: Assembler) -> Any:
        """What `assembler` makes of the first attempt that passes the checks."""
        settings, shares, number = self._settings, self._backend.attempts, 0
        while True:
            length = max(MIN_CHUNK_FRAMES, round(self.chunk_frames * shares[number]))
            assert settings.chunk_overlap is not None
            chunks = split_into_chunks(len(plan), length, min(settings.chunk_overlap, length // 2))
            has_network = self._backend.load is not None
            try:
                return await self._try(
                    _Attempt(plan, assembler, settings, number, length, chunks, has_network)
                )
            except ChunkTooLargeError:
                if (longest := len(chunks[0])) <= MIN_CHUNK_FRAMES:
                    raise
                self.chunk_frames = min(self.chunk_frames, max(MIN_CHUNK_FRAMES, longest // 2))
            except GeometryError as error:
                number += 1
                is_final = isinstance(error, ReferenceMismatchError) or number == len(shares)
                if is_final or not settings.self_check:
                    raise

    async def _try(self, attempt: _Attempt) -> Any:
        tasks = self._tasks
        pairs = await tasks.gather(self._chunk(attempt, chunk) for chunk in attempt.chunks)
        if len(pairs) == 1:
            return await tasks.call(2, finish, attempt, *pairs[0])
        return await _join_chunks(tasks, attempt, pairs)

    async def _chunk(self, attempt: _Attempt, chunk: range) -> list[Any]:
        """The chunk's geometry and tracks, or None for what is not needed."""
        store, settings, plan = self._tasks.store, self._settings, attempt.plan
        track = stages.track, plan, chunk, attempt.number
        if not attempt.has_network:
            tracks = await store(*track)
            if settings.poses == "reference":
                return [None, tracks]
            solver = self._backend.from_tracks
            return [
                await store(stages.estimate, solver, plan, chunk, tracks, attempt.number),
                tracks,
            ]
        if not (settings.refine or settings.self_check):
            return [await self._predict(plan, chunk), None]
        return await self._tasks.gather([self._predict(plan, chunk), store(*track)])

    async def _predict(self, plan: FrameSource, chunk: range) -> Any:
        assert self._networks is not None
        known, keeps_poses = plan.reference, self._settings.poses == "reference"
        intrinsics = None if plan.intrinsics is None else plan.intrinsics[chunk]
        poses = known.camera_from_world[chunk] if known and keeps_poses else None
        async with self._decoded:
            prepared = await self._tasks.store(stages.prepare, plan, chunk, self._backend.prepare)
            inputs = prepared, len(chunk), intrinsics, poses
            (geometry,) = await self._networks.call(1, stages.network, *inputs)
        return geometry


def finish(attempt: _Attempt, geometry: Any, tracks: Any) -> Any:
    """With one chunk the remaining stages follow each other, so they are one task."""
    return run_inline(_join_chunks(InlineTasks(), attempt, [[geometry, tracks]]))


async def _join_chunks(tasks: "Tasks | InlineTasks", attempt: _Attempt, pairs: list[list]) -> Any:
    plan, assembler, settings = attempt.plan, attempt.assembler, attempt.settings
    geometries, tracks = (
        None if each[0] is None else list(each) for each in zip(*pairs, strict=True)
    )
    solution = await tasks.store(stages.solve, plan, attempt.chunks, geometries, tracks, settings)
    pieces = await tasks.gather(
        tasks.store(
            stages.depth, plan, solution, index, found if attempt.has_network else None, assembler
        )
        for index, (found, _) in enumerate(pairs)
    )
    record = {"chunk_frames": attempt.chunk_frames, "attempt": attempt.number}
    return await tasks.call(
        2, stages.assemble, plan, solution, pieces, assembler, settings.self_check, record
    )
