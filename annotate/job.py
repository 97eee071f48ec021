"""An annotation run from start to end: what to do, on what, and what came of it."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from annotate import captions
from annotate.captions.given import GivenCaptions, caption_changes
from annotate.execution import choice
from annotate.execution.cluster import ray_session, refuse_temporary_dataset
from annotate.execution.pilot import pilot_cost
from annotate.execution.runner import Runner
from annotate.execution.sharing import refuse_unshared
from annotate.execution.tasks import cluster_cpus
from annotate.geometry.backends import find_backend
from annotate.inputs import tell_sources
from annotate.later_layers import LaterLayers
from annotate.listed import keep_columns, listed_sources
from annotate.outcomes import count_outcomes
from annotate.planning.fingerprints import stamp
from annotate.planning.holdings import Holdings
from annotate.planning.ledger import Ledger
from annotate.planning.reconciling import covered_rows, displaced_rows, freed_ids, new_labels
from annotate.planning.units import metre_marks, with_remembered_unit
from annotate.plugins import is_plugin
from annotate.progress import say
from annotate.saved_settings import fixed_settings, read_settings, save_settings
from annotate.settings import Settings, with_preset
from annotate.summary import Summary
from clipset.errors import InputError
from clipset.formats.reading import ReadCache, Source
from clipset.store.collection import ClipSet
from clipset.store.damage import set_aside_damaged
from clipset.store.folder import DatasetFolder
from clipset.store.rewriting import Change
from clipset.store.shards import NewerShardError, ShardError
from clipset.store.storage import Location, locate
from clipset.store.upkeep import afterwards, changed_clips, tidy
from clipset.support.terminal import counted, printable

# Of so many inputs, every node must see the files.
SAMPLED_INPUTS = 4


def run_job(input: str | Location, dataset: str | Location, settings: Settings) -> Summary:
    """Annotate the clips in a file or below a folder, or resume doing so."""
    settings = with_preset(settings)
    if is_plugin(settings.geometry):  # A mistake in it is told before anything is written.
        find_backend(settings.geometry, bool(settings.geometry_weights))
    folder = DatasetFolder(locate(dataset).absolute())
    if isinstance(folder.root, Path):
        refuse_temporary_dataset(folder.root)
    given = GivenCaptions(settings.captions)
    cache = ReadCache(folder.meta / "inputs.json")
    sources = tell_sources(input, cache)
    with _with_advice(folder), folder.locked():
        cache.save()
        if settings.redo_damaged:
            _set_aside(folder)
        settings = with_remembered_unit(settings, locate(input), folder)
        return _Job(sources, folder, settings, given).run()


@contextmanager
def _with_advice(dataset: DatasetFolder) -> Iterator[None]:
    """Adds to an error of the dataset what to do about it."""
    try:
        yield
    except NewerShardError:
        raise
    except ShardError as error:
        raise ShardError(f"{error}; --redo-damaged sets it aside and redoes its clips") from None
    except OSError as error:
        if not Path(str(error.filename)).is_relative_to(str(dataset.root)):
            raise
        raise InputError(
            f"{error.filename}: {error.strerror}; mend that, and rerun to resume"
        ) from None


def _set_aside(dataset: DatasetFolder) -> None:
    found = set_aside_damaged(dataset)
    for shard, cause, kept, lost in found:
        rows = f"{kept} clips are kept, {'the rest' if lost is None else lost} are to be redone"
        say(printable(f"Moved {shard} to {dataset.damaged}: {cause}; {rows}."))
    if not found:
        say("No shard is damaged.")


class _Job:
    """A run that holds its dataset's lock."""

    def __init__(
        self,
        sources: list[Source],
        dataset: DatasetFolder,
        settings: Settings,
        given: GivenCaptions,
    ) -> None:
        self._sources, self._dataset, self._given = sources, dataset, given
        # In a fixed random order, the first clips say what the rest will cost.
        shuffled = sorted(sources, key=lambda source: hashlib.sha256(source.id.encode()).digest())
        self._chosen = shuffled[: settings.limit]
        self._holdings = self._tidied()
        saved = read_settings(self._holdings.clips, settings)
        self._settings = choice.resume(settings, saved, dataset)
        self._later_layers = LaterLayers(dataset, self._settings)
        stamps = {source.id: stamp(source, self._settings.depth) for source in self._chosen}
        # Rejections that were made under no lasting settings do not last either.
        retry = settings.retry_rejected or not saved
        top = sources[0].top
        elsewhere = {source.id: source.top for source in sources if source.top is not top}
        self._ledger = Ledger(self._holdings, top, stamps, retry, elsewhere)
        self._summary = Summary()

    def run(self) -> Summary:
        ledger, clips = self._ledger, self._holdings.clips
        pending = [source for source in self._chosen if not ledger.is_finished(source)]
        # Last, so that a broken machine ends the run before it fails them a second time.
        pending.sort(key=lambda source: ledger.has_failed_before(source.id))
        uncaptioned = []
        if self._settings.captioner != "none" and clips.table["caption"].null_count:
            given = self._listed_captions() | self._given.for_clips(clips)
            lacks = clips.table["caption"].is_null().to_pylist()
            uncaptioned = [key for p, key in enumerate(clips.ids) if lacks[p] and p not in given]
        with afterwards(self._keep_columns), afterwards(self._reconcile):
            if pending or uncaptioned:
                with afterwards(self._reread), ray_session():
                    self._annotate(pending, uncaptioned)
        if self._settings.replace_changed:
            self._replace_changed()
        self._apply_given_captions()
        if self._settings.poses_in_metres:
            self._change(metre_marks(self._holdings, ledger.digests.values()))
        count_outcomes(self._summary, self._chosen, self._holdings, ledger)
        hours_per_clip = self._later_layers.add(self._holdings.clips)
        if pilot := self._summary.projection:
            hours = pilot.hours + hours_per_clip * self._summary.clips
            self._summary.projection = replace(pilot, hours=hours).scaled_to(len(self._sources))
        return self._summary

    def _annotate(self, pending: list[Source], uncaptioned: list[str]) -> None:
        sampled = [file for each in pending[:SAMPLED_INPUTS] for file in each.files()[:2]]
        settings = choice.resolve(self._settings)
        refuse_unshared(self._dataset, sampled)  # Also on nodes that joined while `auto` waited.
        slots = choice.find_job_slots(settings, bool(pending), len(pending) + len(uncaptioned))
        captioner = captions.public_name(settings.captioner)
        say(
            f"{len(pending)} of {counted(len(self._chosen), 'input')} to do, "
            f"on {counted(cluster_cpus(), 'CPU')}. "
            f"Geometry: {settings.geometry}{_where(slots.geometry)}. "
            f"Captions: {settings.captions if captioner == 'none' and self._given else captioner}"
            f"{_where(slots.captions)}."
        )
        save_settings(self._dataset, fixed_settings(settings) | {"captioner": captioner})
        self._later_layers.resolve()
        input_ids = {source.id for source in self._sources if source.has_poses}
        tops = {source.top for source in self._sources}
        runner = Runner(tops, input_ids, self._holdings, self._ledger, settings, slots, self._given)
        self._summary = summary = runner.summary
        runner.run(pending, uncaptioned)
        if settings.limit and summary.clips:
            summary.projection = pilot_cost(summary, len(pending), slots, cluster_cpus())

    def _tidied(self) -> Holdings:
        return Holdings(ClipSet.from_index(self._dataset, tidy(self._dataset, say)))

    def _reread(self) -> None:
        self._holdings = self._tidied()

    def _change(self, changes: Mapping[int, Change]) -> None:
        if changes:
            self._holdings = Holdings(changed_clips(self._holdings.clips, changes))

    def _reconcile(self) -> None:
        covered = dict.fromkeys(row.position for row in covered_rows(self._holdings))
        moved = new_labels(self._holdings, self._chosen, self._ledger)
        self._summary.replaced += len(covered)
        self._summary.moved = len(moved.keys() - covered)
        self._change({**moved, **covered})

    def _replace_changed(self) -> None:
        displaced = displaced_rows(self._holdings, self._chosen, self._ledger.digests)
        self._summary.replaced += len(displaced)
        self._change(dict.fromkeys(row.position for row in displaced))
        self._change(freed_ids(self._holdings, self._ledger.digests))

    def _listed(self) -> dict[int, Source]:
        return listed_sources(self._holdings, self._chosen, self._ledger.digests)

    def _listed_captions(self) -> dict[int, str]:
        return {position: each.caption for position, each in self._listed().items() if each.caption}

    def _keep_columns(self) -> None:
        keep_columns(self._holdings.clips, self._listed())

    def _apply_given_captions(self) -> None:
        clips = self._holdings.clips
        given = self._listed_captions()
        given |= self._given.for_clips(clips, self._chosen, self._ledger.digests)
        for line in self._given.complaints(clips, self._sources):
            say(printable(line))
        self._change(changes := caption_changes(clips, given))
        self._summary.captions_added += len(changes)


def _where(slots: list[choice.Slot]) -> str:
    gpus = sum(slot.gpu_share > 0 for slot in slots)
    return f" on {gpus} GPUs" if gpus else ""
