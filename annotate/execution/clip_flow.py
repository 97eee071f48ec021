"""The order of a clip's stages, and its retries: the same on a cluster and in one process.

On a cluster only references pass through here, never pixels.
"""

import asyncio
from contextlib import suppress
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
        settings = self._settings
        if settings.poses == "reference":
            return await self._attempts(plan, assembler)
        if not settings.refine:  # Nothing would correct a guess.
            return await self._attempts(plan.without_guesses(), assembler)
        try:
            return await self._attempts(plan, assembler)
        except GeometryError as error:
            if isinstance(error, ReferenceMismatchError) or (other := plan.unaided()) is None:
                raise
            with suppress(GeometryError):
                return await self._attempts(other, assembler)
            raise

    async def _attempts(self, plan: FrameSource, assembler: Assembler) -> Any:
        settings, shares, number = self._settings, self._backend.attempts, 0
        reason = None
        while True:
            length = max(MIN_CHUNK_FRAMES, round(self.chunk_frames * shares[number]))
            assert settings.chunk_overlap is not None
            chunks = split_into_chunks(len(plan), length, min(settings.chunk_overlap, length // 2))
            has_network = self._backend.load is not None
            how = number, length, chunks, has_network
            try:
                return await self._try(_Attempt(plan, assembler, settings, *how))
            except ChunkTooLargeError:
                if (longest := len(chunks[0])) <= MIN_CHUNK_FRAMES:
                    raise
                self.chunk_frames = min(self.chunk_frames, max(MIN_CHUNK_FRAMES, longest // 2))
            except GeometryError as error:
                number += 1
                if isinstance(error, ReferenceMismatchError | UncertainPathError):
                    raise
                # Fainter corners fail in ways of their own, so the first try names the cause.
                reason = error if has_network else reason or error
                # What failed on keyframes may need no more than every frame.
                was_thinned = has_network and settings.picks_keyframes
                may_retry = settings.self_check or (was_thinned and number == 1)
                if number == len(shares) or not may_retry:
                    raise reason from reason.__cause__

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
