"""The order of a clip's stages, and its retries: the same on a cluster and in one process.

On a cluster only references pass through here, never pixels.
"""

import asyncio
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from annotate import stages
from annotate.execution.inline import InlineModel, InlineTasks, run_inline
from annotate.geometry.interface import (
    Backend,
    ChunkTooLargeError,
    GeometryError,
    UncertainPathError,
)
from annotate.geometry.solve import ReferenceMismatchError
from annotate.planning.chunking import split_into_chunks
from annotate.settings import MIN_CHUNK_FRAMES, Settings
from annotate.stage_interface import Assembler, FrameSource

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
        networks: "ModelPool | InlineModel | None" = None,
    ) -> None:
        self._settings, self._backend = settings, backend
        self._tasks, self._networks = tasks, networks
        self.chunk_frames = settings.chunk_frames
        """Halved for the rest of the run when a GPU runs out of memory."""
        copies = len(networks.slots) if networks else 0
        self._decoded = asyncio.Semaphore(DECODED_CHUNKS_PER_NETWORK * copies)

    async def run(self, plan: FrameSource, assembler: Assembler) -> Any:
        """What `assembler` makes of the first attempt that passes the checks."""
        plans = dict(enumerate(self._plans(plan)))
        reason: GeometryError | None = None
        for number in range(self._attempt_count()):
            # What is known of the lens is dropped before any try with fainter corners.
            for rank, each in list(plans.items()):
                try:
                    return await self._within_memory(each, assembler, number)
                except GeometryError as error:
                    if rank == 0 and isinstance(error, ReferenceMismatchError):
                        raise
                    if is_final := isinstance(error, ReferenceMismatchError | UncertainPathError):
                        del plans[rank]
                    # Fainter corners fail in ways of their own, so the first try names the cause.
                    if rank == 0 and (reason is None or is_final or self._backend.load):
                        reason = error
        assert reason is not None
        raise reason from reason.__cause__

    def _plans(self, plan: FrameSource) -> list[FrameSource]:
        """The clip as it is known, and then with its lens left to the footage."""
        if self._settings.poses == "reference":
            return [plan]
        if not self._settings.refine:  # Nothing would correct a guess.
            return [plan.without_guesses()]
        return [plan] if (other := plan.unaided()) is None else [plan, other]

    def _attempt_count(self) -> int:
        count = len(self._backend.attempts)
        if self._settings.self_check:
            return count
        # What failed on keyframes may need no more than every frame.
        return min(count, 2) if self._backend.load and self._settings.picks_keyframes else 1

    async def _within_memory(self, plan: FrameSource, assembler: Assembler, number: int) -> Any:
        """One attempt, in chunks that are halved until they fit the GPU."""
        settings, share = self._settings, self._backend.attempts[number]
        assert settings.chunk_overlap is not None
        while True:
            length = max(MIN_CHUNK_FRAMES, round(self.chunk_frames * share))
            chunks = split_into_chunks(len(plan), length, min(settings.chunk_overlap, length // 2))
            how = number, length, chunks, self._backend.load is not None
            try:
                return await self._try(_Attempt(plan, assembler, settings, *how))
            except ChunkTooLargeError:
                if (longest := len(chunks[0])) <= MIN_CHUNK_FRAMES:
                    raise
                self.chunk_frames = min(self.chunk_frames, max(MIN_CHUNK_FRAMES, longest // 2))

    async def _try(self, attempt: _Attempt) -> Any:
        tasks = self._tasks
        pairs = await tasks.gather(self._chunk(attempt, i) for i in range(len(attempt.chunks)))
        if len(pairs) == 1:
            return await tasks.call(2, finish, attempt, *pairs[0])
        return await _join_chunks(tasks, attempt, pairs)

    async def _chunk(self, attempt: _Attempt, index: int) -> list[Any]:
        """The chunk's geometry and tracks, or None for what is not needed."""
        store, settings = self._tasks.store, self._settings
        plan, chunk = attempt.plan, attempt.chunks[index]
        if attempt.has_network and not (settings.refine or settings.self_check):
            return [await self._predict(attempt, index, None), None]
        # Fainter corners would only drag a network's cameras.
        tracks = await store(
            stages.track, plan, chunk, 0 if attempt.has_network else attempt.number
        )
        if attempt.has_network:
            geometry = await self._predict(attempt, index, tracks)
            if settings.refine and settings.self_check:
                geometry = await store(stages.vet, plan, chunk, geometry, tracks)
        elif settings.poses == "reference":
            geometry = None
        else:
            solver = self._backend.from_tracks
            geometry = await store(stages.estimate, solver, plan, chunk, tracks, attempt.number)
        return [geometry, tracks]

    async def _predict(self, attempt: _Attempt, index: int, tracks: Any) -> Any:
        assert self._networks is not None
        where = attempt.plan, attempt.chunks, index
        # A further try shows the network every frame.
        settings = replace(self._settings, keyframes="all") if attempt.number else self._settings
        how = self._backend.prepare, settings
        async with self._decoded:
            given = await self._tasks.store(stages.prepare, *where, tracks, *how)
            (prediction,) = await self._networks.call(1, stages.network, given)
        return prediction


def finish(attempt: _Attempt, geometry: Any, tracks: Any) -> Any:
    """With one chunk the remaining stages follow each other, so they are one task."""
    return run_inline(_join_chunks(InlineTasks(), attempt, [[geometry, tracks]]))


async def _join_chunks(tasks: "Tasks | InlineTasks", attempt: _Attempt, pairs: list[list]) -> Any:
    plan, assembler, settings = attempt.plan, attempt.assembler, attempt.settings
    geometries, tracks = (
        None if each[0] is None else list(each) for each in zip(*pairs, strict=True)
    )
    solution = await tasks.store(stages.solve, plan, attempt.chunks, geometries, tracks, settings)
    predictions = [found if attempt.has_network else None for found, _ in pairs]
    pieces = await tasks.gather(
        tasks.store(stages.depth, plan, solution, index, predicted, assembler, settings)
        for index, predicted in enumerate(predictions)
    )
    record = {"chunk_frames": attempt.chunk_frames, "attempt": attempt.number}
    return await tasks.call(
        2, stages.assemble, plan, solution, pieces, assembler, settings.self_check, record
    )
