"""Driving many clips through the cluster, so that one bad clip costs only itself."""

import asyncio
import time
from collections.abc import Collection
from functools import partial

import ray

from annotate.captions.given import GivenCaptions
from annotate.execution.balance import keep_balanced
from annotate.execution.captioning import CaptionService
from annotate.execution.choice import Slots
from annotate.execution.clip_flow import ClipFlow
from annotate.execution.failures import is_transient, retry_lost
from annotate.execution.pool import ModelError, ModelPool
from annotate.execution.recaption import caption_clips
from annotate.execution.rejections import REJECTED, Rejections
from annotate.execution.saving import Saver
from annotate.execution.tasks import Tasks, cluster_cpus, fetch, for_each, gather, run_to_end
from annotate.geometry.backends import find_backend
from annotate.geometry.interface import BackendError
from annotate.geometry.networks import Network
from annotate.geometry.threads import MAX_THREADS
from annotate.planning import clips as planning
from annotate.planning.admission import Admission, Admitted
from annotate.planning.clips import Planned
from annotate.planning.fingerprints import location
from annotate.planning.holdings import Holdings, Origin
from annotate.planning.ledger import Ledger
from annotate.planning.likeness import showing_the_same
from annotate.progress import Progress, say
from annotate.rows import PackedRow, RowAssembler, provenance
from annotate.settings import Settings
from annotate.summary import Summary
from clipset.formats.reading import Source
from clipset.store.mending import caption_labels
from clipset.store.rewriting import Labels
from clipset.store.shards import ShardError
from clipset.store.storage import Location, storage_environment
from clipset.support.terminal import printable

_CPU_POLL_S = 30.0


def plan(sources: list[Source], settings: Settings) -> list[Planned | Exception]:
    outcomes = planning.plan_together(sources, settings)
    for source, outcome in zip(sources, outcomes, strict=True):
        if isinstance(outcome, Exception) and is_transient(outcome) and outcome is not source.fault:
            raise outcome  # So that it is waited out.
    return outcomes


async def _tell_of_waits_for_cpus() -> None:
    """Ray holds tasks back without a word, and an autoscaler may yet bring a node."""
    had_cpus = True
    while True:
        has_cpus = "CPU" in await asyncio.to_thread(ray.cluster_resources)
        if had_cpus and not has_cpus:
            say("No node of the cluster has a CPU. Waiting for one to join.")
        had_cpus = has_cpus
        await asyncio.sleep(_CPU_POLL_S)


class Runner:
    def __init__(
        self,
        input_folders: Collection[Location],
        input_ids: Collection[str],
        holdings: Holdings,
        ledger: Ledger,
        settings: Settings,
        slots: Slots,
        given: GivenCaptions,
    ) -> None:
        self.summary = Summary()
        self._before = before = holdings.clips
        self._ledger, self._settings, self._given = ledger, settings, given
        environment = storage_environment(*input_folders, before.dataset.root)
        self._tasks = tasks = Tasks(settings.timeout, environment=environment)
        backend = find_backend(settings.geometry)
        loader = partial(Network, settings.geometry, backend, settings.geometry_weights)
        networks = ModelPool(settings.geometry, loader, slots.geometry, tasks, settings.gpu_wait)
        self._captions = CaptionService(
            settings.captioner, slots.captions, tasks, settings.gpu_wait
        )
        self._pools = networks, self._captions.pool
        self._flow = ClipFlow(settings, backend, tasks, networks)
        self._provenance = provenance(settings)
        compare = partial(tasks.run, showing_the_same)
        self._admission = Admission(holdings, ledger, input_ids, compare)
        self._saver = Saver(before.dataset)
        self._rejections = Rejections(ledger, settings.max_bad_geometry)
        self._window = 2 * cluster_cpus() + 3 * len(slots.geometry) + self._captions.capacity
        # Long videos have hundreds of clips each, whose tracks must not all wait in memory.
        self._clips_under_way = asyncio.Semaphore(self._window)

    def run(self, pending: list[Source], uncaptioned: list[str]) -> None:
        """Annotate sources, and caption clips of earlier runs."""
        with self._saver:
            run_to_end(self._run(pending, uncaptioned), at_once=self._saver.flush)

    async def _run(self, pending: list[Source], uncaptioned: list[str]) -> None:
        self._tasks.threads = min(MAX_THREADS, max(1, cluster_cpus() // max(1, len(pending))))
        balancing = keep_balanced(self._pools[0], self._captions, self._window)
        watchers = [asyncio.create_task(each) for each in (_tell_of_waits_for_cpus(), balancing)]
        try:
            await gather(pool.start() for pool in self._pools)
            started = time.monotonic()
            if pending:
                with Progress(len(pending), "inputs") as progress:
                    handle = partial(self._annotate_group, progress)
                    await for_each(planning.by_video(pending), handle, self._window)
            if uncaptioned:
                self.summary.captions_added = await caption_clips(
                    self._before, uncaptioned, self._captions, self._tasks
                )
        finally:
            for watcher in watchers:
                watcher.cancel()
            for pool in self._pools:
                pool.stop()
        self.summary.seconds = time.monotonic() - started
        self.summary.stage_seconds = dict(self._tasks.seconds)
        if self._flow.chunk_frames < self._settings.chunk_frames:
            self.summary.halved_chunk_frames = self._flow.chunk_frames

    async def _annotate_group(self, progress: Progress, sources: list[Source]) -> None:
        """Sources that share a video, which is then read once for all their plans."""
        planned = list(zip(sources, await self._plan(sources), strict=True))
        await for_each(planned, lambda pair: self._annotate_source(progress, *pair), self._window)

    async def _plan(self, sources: list[Source]) -> list[Planned | Exception]:
        try:
            return await self._tasks.run(plan, sources, self._settings)
        except REJECTED as error:
            if len(sources) == 1:
                return [error]
        return [outcome for source in sources for outcome in await self._plan([source])]

    async def _annotate_source(
        self, progress: Progress, source: Source, planned: Planned | Exception
    ) -> None:
        origin = Origin(source.id, 1, location(source.path), self._ledger.stamps[source.id], "")
        admitted: list[Admitted] = []
        try:
            if isinstance(planned, Exception):
                raise planned
            admitted = await self._admission.admit(source, origin, *planned)
        except ShardError:
            raise
        except REJECTED as error:
            self._rejections.add(source.id, source, origin, error)
        if not admitted:
            return progress.advance()

        async def handle(clip: Admitted) -> None:
            async with self._clips_under_way:
                await self._annotate_clip(source, clip)
            progress.advance(1 / len(admitted))

        await for_each(admitted, handle, self._window)

    async def _annotate_clip(self, source: Source, clip: Admitted) -> None:
        plan = clip.plan
        if self._ledger.is_rejected(plan.id, clip.origin):
            return
        self._rejections.note_start(source)
        try:
            row, captioned = await retry_lost(partial(self._captioned_row, source, clip))
        except (ModelError, BackendError):
            raise
        except REJECTED as error:
            return self._rejections.add(plan.id, source, clip.origin, error)
        labels = clip.labels | {"id": clip.stored_id} | captioned
        # Shielded, so that a finished clip is saved even when the run is interrupted.
        saving = asyncio.to_thread(self._saver.save, row, labels, clip.is_replacement)
        sizes = await asyncio.shield(saving)
        self._rejections.note_success()
        self.summary.bytes.update(sizes)
        self.summary.clips += 1
        self.summary.frames += len(plan)
        self.summary.unposed_frames += plan.unposed_frames
        self.summary.replaced += clip.is_replacement
        if clip.stored_id != plan.id and not (
            clip.is_replacement or self._settings.replace_changed
        ):
            say(printable(f"Stored {plan.id} as {clip.stored_id}: an earlier clip has its name."))

    async def _captioned_row(self, source: Source, clip: Admitted) -> tuple[PackedRow, Labels]:
        place = {"source": source.media_name, "split": source.split_name}
        assembler = RowAssembler(self._settings, place, clip.origin, self._provenance)
        row, sample = await self._flow.run(clip.plan, assembler)
        if given := self._given.for_new_clip(clip.stored_id, source):
            return await fetch(row), caption_labels(given, "file")
        caption = clip.caption
        if not caption and self._settings.captioner != "none":
            outcome = await self._captions(sample)
            if isinstance(outcome, str):
                caption = outcome
            else:
                say(printable(f"No caption for {clip.stored_id}: {outcome}"))
        return await fetch(row), {"caption": caption}
