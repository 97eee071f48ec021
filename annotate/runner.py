"""Driving many clips through the cluster, so that one bad clip costs only itself."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from annotate import planning, stages
from annotate.captioning import CaptionService
from annotate.captions import CaptionError
from annotate.choice import Slots
from annotate.clip_flow import ClipFlow
from annotate.geometry import vggt
from annotate.geometry.interface import ChunkTooLargeError, GeometryError
from annotate.geometry.solve import ReferenceMismatchError
from annotate.ledger import Ledger, Origin
from annotate.planning import ClipPlan
from annotate.pool import ModelError, ModelPool
from annotate.progress import Progress, say
from annotate.recaption import caption_clips
from annotate.saving import Saver
from annotate.settings import Settings
from annotate.summary import Summary
from annotate.tasks import CrashError, HangError, TaskError, Tasks, cluster_cpus, for_each, gather
from clipset import errors
from clipset.collection import ClipSet
from clipset.inputs import Source, storable
from clipset.terminal import printable

# The first that fits names a rejection. Any other error ends the run.
REJECTION_KINDS: dict[type[Exception], str] = {
    errors.MissingVideoError: "missing video",
    errors.PoseFileError: "bad pose file",
    errors.VideoError: "bad video",
    errors.TimestampError: "missing frames",
    errors.InputError: "bad input",
    OSError: "unreadable",
    ReferenceMismatchError: "video and poses differ",
    GeometryError: "bad geometry",
    ChunkTooLargeError: "out of memory",
    HangError: "hang",
    CrashError: "crash",
    TaskError: "internal error",
}
_REJECTIONS = tuple(REJECTION_KINDS)
# Past this many, stages gain little from a thread.
MAX_TASK_THREADS = 4


def plan(source: Source, settings: Settings) -> tuple[list[ClipPlan], str]:
    return planning.plan(source, settings), planning.digest(source)


class Runner:
    def __init__(
        self,
        root: Path,
        before: ClipSet,
        ledger: Ledger,
        settings: Settings,
        slots: Slots,
        known_captions: Mapping[str, str],
    ) -> None:
        self.summary = Summary()
        self._root, self._before, self._ledger = root, before, ledger
        self._settings, self._known_captions = settings, known_captions
        self._tasks = tasks = Tasks(settings.timeout)
        loader = partial(vggt.load, settings.geometry_weights or "")
        networks = ModelPool("vggt", loader, slots.geometry, tasks, settings.gpu_wait)
        self._captions = CaptionService(
            settings.captioner, slots.captions, tasks, settings.gpu_wait
        )
        self._pools = networks, self._captions.pool
        self._flow = ClipFlow(settings, tasks, networks if slots.geometry else None)
        self._saver = Saver(before.output)
        self._window = 2 * cluster_cpus() + 3 * len(slots.geometry) + self._captions.capacity
        # Long videos have hundreds of clips each, whose tracks must not all wait in memory.
        self._clips_under_way = asyncio.Semaphore(self._window)

    async def run(self, pending: list[tuple[Source, str]], uncaptioned: list[str]) -> None:
        """Annotate sources, which come with their stamps, and caption clips of earlier runs."""
        self._tasks.threads = min(MAX_TASK_THREADS, max(1, cluster_cpus() // max(1, len(pending))))
        try:
            async with self._saver.running():
                await gather(pool.start() for pool in self._pools)
                started = time.monotonic()
                if pending:
                    with Progress(len(pending), "inputs") as progress:
                        handle = partial(self._annotate_source, progress)
                        await for_each(pending, handle, self._window)
            if uncaptioned:
                self.summary.captions_added = await caption_clips(
                    self._before, uncaptioned, self._captions, self._tasks
                )
        finally:
            for pool in self._pools:
                pool.stop()
        self.summary.seconds = time.monotonic() - started
        self.summary.stage_seconds = dict(self._tasks.seconds)
        if self._flow.chunk_frames < self._settings.chunk_frames:
            self.summary.halved_chunk_frames = self._flow.chunk_frames

    async def _annotate_source(self, progress: Progress, item: tuple[Source, str]) -> None:
        source, stamp = item
        origin = Origin(source.id, 1, planning.location(source.path), stamp, digest="")
        try:
            plans, digest = await self._tasks.run(plan, source, self._settings)
        except _REJECTIONS as error:
            self._reject(source.id, source, origin, error)
            return progress.advance()
        origin = replace(origin, clip_count=len(plans), digest=digest)
        self._ledger.restamp(origin)

        async def handle(plan: ClipPlan) -> None:
            async with self._clips_under_way:
                await self._annotate_clip(source, origin, plan)
            progress.advance(1 / len(plans))

        await for_each(plans, handle, self._window)

    async def _annotate_clip(self, source: Source, origin: Origin, plan: ClipPlan) -> None:
        if self._ledger.is_settled(plan.id, origin):
            return
        top = self._root if self._root.is_dir() else self._root.parent
        place = {
            "source": storable(plan.media.path.relative_to(top).as_posix()),
            "split": source.split(self._root),
        }
        try:
            if self._ledger.is_taken(plan.id, origin, planning.location(plan.media.path)):
                raise errors.InputError(
                    f"{source.path}: another file has the id {plan.id} in this output; "
                    "annotate a folder that holds both, or rename this one"
                )
            self._ledger.claim(plan.id, origin)
            row = await self._flow.row(plan, place, origin)
        except ModelError:
            raise
        except _REJECTIONS as error:
            return self._reject(plan.id, source, origin, error)
        caption = self._known_captions.get(plan.id) or await self._caption(plan.id, row)
        self.summary.bytes.update(await self._saver.save(row, caption))
        self.summary.clips += 1
        self.summary.frames += len(plan)

    async def _caption(self, clip_id: str, row: object) -> str | None:
        if self._settings.captioner == "none":
            return None
        try:
            outcome = await self._captions(await self._tasks.store(stages.sample, row))
        except TaskError as error:
            outcome = CaptionError(str(error))
        if isinstance(outcome, str):
            return outcome
        say(printable(f"No caption for {clip_id}: {outcome}"))
        return None

    def _reject(self, clip_id: str, source: Source, origin: Origin, error: Exception) -> None:
        kind = next(name for kind, name in REJECTION_KINDS.items() if isinstance(error, kind))
        path = source.media.path if source.media else source.path
        is_named = isinstance(error, errors.InputError)
        reason = storable(str(error) if is_named else f"{path}: {error}")
        self._ledger.reject(clip_id, kind, reason, origin)
        say(printable(f"Rejected {clip_id}: {reason}"))
