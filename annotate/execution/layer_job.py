"""One layer's way through the cluster, so that a clip on which it fails costs only itself."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import duckdb

from annotate.execution import choice
from annotate.execution.cluster import ray_session
from annotate.execution.failures import TaskError
from annotate.execution.pilot import layer_hours
from annotate.execution.placement import GIB, Need, Slot
from annotate.execution.pool import ModelError, ModelPool
from annotate.execution.rejections import MAX_FAULTS_IN_A_ROW
from annotate.execution.sharing import refuse_unshared
from annotate.execution.tasks import Tasks, cluster_cpus, for_each, run_to_end
from annotate.layers import Layer
from annotate.own_layers import choose_model
from annotate.progress import Progress, say
from annotate.settings import Placement
from clipset.curation.columns import own_columns
from clipset.errors import InputError
from clipset.store.clip import Clip
from clipset.store.collection import ClipSet
from clipset.store.folder import DatasetFolder
from clipset.store.layer_writer import Entry, LayerWriter, make_entry
from clipset.store.layers import Axes
from clipset.store.storage import storage_environment
from clipset.store.upkeep import afterwards, tidy
from clipset.support.terminal import printable


class Added(NamedTuple):
    clips: int
    hours: float
    """What they would take of a long run on this cluster."""


def run_layer_job(
    folder: DatasetFolder, layer: Layer, redo: bool, placement: Placement, model: str | None = None
) -> int:
    """`model` is recorded as the one that later runs go on with."""
    with folder.locked():
        clips = ClipSet.from_index(folder, tidy(folder, say))
        if layer.name in own_columns(clips):
            raise InputError(f"{folder.root}: has a column named {layer.name}; rename the layer")
        if layer.name in _reserved_words():
            raise InputError(f"--where would take {layer.name} for a word of SQL; rename the layer")
        writer = LayerWriter(folder, layer.name, layer.version, redo)
        if model:
            choose_model(folder, layer.name, model)
        return complete_layer(clips, layer, writer, placement).clips


def complete_layer(
    clips: ClipSet, layer: Layer, writer: LayerWriter, placement: Placement
) -> Added:
    """Compute it for the clips that lack it. The dataset's lock must be held."""
    lacking = [key.id for key in clips.row_keys if key not in writer.stored.positions]
    if layer.applies:
        lacking = [clip_id for clip_id in lacking if layer.applies(clips[clip_id])]
        layer = replace(layer, applies=None)  # It may know of every clip, and no task needs it.
    if not lacking:
        return Added(0, 0.0)
    # Saved before Ray ends, which after a signal may end this process too.
    with ray_session(), afterwards(writer.flush):
        refuse_unshared(clips.dataset, [])
        return run_to_end(_compute(clips, lacking, layer, writer, placement))


def _reserved_words() -> list[str]:
    kinds = "keyword_category IN ('reserved', 'type_function')"
    with duckdb.connect() as database:
        words = database.sql(f"SELECT keyword_name FROM duckdb_keywords() WHERE {kinds}")
        return [word for (word,) in words.fetchall()]


def compute(model: Any, layer: Layer, clip: Clip) -> Entry:
    results = layer.compute(model, clip) if layer.load_model else layer.compute(clip)
    axes: dict[str, Axes] = dict.fromkeys(layer.per_frame, "frame")
    return make_entry(clip, results, axes | dict.fromkeys(layer.maps, "map"))


async def _compute(
    clips: ClipSet, ids: list[str], layer: Layer, writer: LayerWriter, placement: Placement
) -> Added:
    tasks = Tasks(placement.timeout, environment=storage_environment(clips.dataset.root))
    run, pool = partial(tasks.run, compute, None), None
    slots: list[Slot] = []
    if layer.load_model:
        need = Need(layer.name, int(layer.model_gib * GIB))
        (slots,) = choice.find_slots(placement, [need], len(ids))
        pool = ModelPool(layer.name, layer.load_model, slots, tasks, placement.gpu_wait)
        run = partial(pool.call, 0, compute)
    done, faults = 0, []

    async def handle(clip_id: str) -> None:
        nonlocal done
        try:
            entry = await run(layer, clips[clip_id])
        except ModelError:
            raise
        except (TaskError, InputError, OSError) as error:
            faults.append(f"{clip_id}: {error}")
            say(printable(f"No {layer.name} for {faults[-1]}"))
        else:
            writer.add(entry)
            done += 1
        progress.advance()
        # Clips that fail for good are all that a later run has left, and must not bar new ones.
        if not (done or writer.stored.files) and len(faults) >= min(len(ids), MAX_FAULTS_IN_A_ROW):
            raise InputError(
                f"the layer {layer.name} failed on every clip so far, as on {faults[0]}"
            )

    try:
        if pool:
            await pool.start()
        with Progress(len(ids), "clips") as progress:
            await for_each(ids, handle, 2 * cluster_cpus() + 2 * len(slots))
    finally:
        if pool:
            pool.stop()
    return Added(done, layer_hours(tasks.seconds, slots, cluster_cpus()))
