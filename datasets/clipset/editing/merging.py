"""`c2v merge`: several datasets into a new one."""

import hashlib
import json
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa

from clipset.editing import carrying
from clipset.editing.merge_summary import Merge, summarise
from clipset.editing.pool import Pool
from clipset.editing.repeats import choose_rows
from clipset.errors import InputError
from clipset.store.attached import change_columns
from clipset.store.collection import existing_dataset
from clipset.store.copying import Edits, by_shard, copy_file, copy_shard
from clipset.store.folder import DatasetFolder, read_records, write_records
from clipset.store.index import extend_index
from clipset.store.layer_entries import copy_entries
from clipset.store.layers import FOLDER
from clipset.store.mending import distinct_id
from clipset.store.merge_record import held_out_digests, merged_content, write_merge_record
from clipset.store.removals import write_removals
from clipset.store.storage import Location, file_state, files_in, is_within, locate
from clipset.store.storage.writing import remove
from clipset.store.subsets import write_subset
from clipset.support.names import is_held_out_split
from clipset.support.terminal import listed
from clipset.support.text import read_json

# Much of a copy is waiting for the disk or the server.
_COPIES_AT_ONCE = 4


class _ShardCopy(NamedTuple):
    source: Location
    index: pa.Table
    edits: Edits


def merge(
    datasets: Sequence[str | Location],
    new: str | Location,
    *,
    rename: bool = False,
    without_layers: Collection[str] = (),
) -> Merge:
    """Join datasets into a new one, which holds each piece of footage once. They are only read.

    The other arguments are the options of `c2v merge`, and the result prints as its summary.

    Example:
        clipset.merge(["monday", "tuesday"], "week")
    """
    if isinstance(datasets, str) or not datasets:
        raise InputError("merge takes a list of datasets")
    sources, target = list(map(existing_dataset, datasets)), DatasetFolder(locate(new).absolute())
    if any(is_within(target.root, each.root) for each in sources):
        raise InputError(f"{new}: lies in a dataset that is merged; name a new folder last")
    pool, removed, repeats = choose_rows(sources)
    renamed = _settle_ids(pool, rename)
    shards, layers = _shard_copies(pool), carrying.layer_files(pool, without_layers)
    columns, subsets = carrying.attached_columns(pool), carrying.subsets(pool)
    rejections = carrying.rejections(pool)
    summary = summarise(pool, str(new), repeats, removed, renamed, subsets)
    content = _content_mark(pool, layers)
    if _is_finished(target, shards, content):
        return replace(summary, was_done_before=True)
    _refuse_occupied(target)
    with target.bare_lock():
        _refuse_occupied(target)
        target.write(target.pending_merge, "")
        _clear(target, shards)
        _write_shards(target, shards)
        _write_layers(target, layers)
        change_columns(target, lambda _: columns)
        for name, subset in subsets.items():
            write_subset(target, name, **subset)
        write_records(target, target.rejections, rejections)
        write_removals(target, {e.key: e for each in pool.removals for e in each}.values())
        _write_settings(target, pool, without_layers)
        _write_record(target, pool, renamed, repeats, content)
        remove(target.pending_merge)
    return summary


def _settle_ids(pool: Pool, rename: bool) -> list[int]:
    """Give longer ids to the rows whose own an earlier row has, and return those rows."""
    first_rows: dict[str, int] = {}
    clashing = [row for row in pool.kept() if first_rows.setdefault(pool.ids[row], row) != row]
    if clashing and not rename:
        ids = [pool.ids[row] for row in clashing]
        both = " and ".join(
            pool.names[pool.parts[row]] for row in (first_rows[ids[0]], clashing[0])
        )
        raise InputError(
            f"different clips have the same id, as in {both}: {listed(ids)}; "
            "--rename keeps both, and gives the later one a longer id"
        )
    taken = set(pool.ids)
    for row in clashing:
        pool.labels[row]["id"] = distinct_id(pool.ids[row], pool.digests[row], taken)
        taken.add(pool.new_id(row))
    return clashing


def _shard_copies(pool: Pool) -> dict[str, _ShardCopy]:
    """By their new names, which say what they hold, so that a rerun knows which are done."""
    copies: dict[str, _ShardCopy] = {}
    all_edits = {**pool.labels, **dict.fromkeys(pool.heirs)}
    for dataset, index, first in zip(pool.datasets, pool.indexes, pool.starts, strict=False):
        for name, start, rows in by_shard(index):
            numbers = enumerate(range(first + start, first + start + len(rows)))
            edits = {number: all_edits[row] for number, row in numbers if row in all_edits}
            if list(edits.values()).count(None) < len(rows):
                content = json.dumps([name, file_state(source := dataset.shards / name), edits])
                mark = hashlib.sha256(content.encode()).hexdigest()[:8]
                copies[f"{len(copies):07d}-{mark}.parquet"] = _ShardCopy(source, rows, edits)
    return copies


def _content_mark(pool: Pool, layers: list[carrying.LayerFile]) -> str:
    """Changes with anything beside the shards that the merge carries over."""
    files = [each.source for each in layers]
    for each in pool.datasets:
        files += [each.columns, each.removed, each.rejections, *files_in(each.subsets, ".json")]
    return hashlib.sha256(json.dumps(list(map(file_state, files))).encode()).hexdigest()[:16]


def _is_finished(target: DatasetFolder, shards: Collection[str], content: str) -> bool:
    is_merged = merged_content(target) == content and not target.pending_merge.is_file()
    return is_merged and target.shard_names() == list(shards)


def _refuse_occupied(target: DatasetFolder) -> None:
    """Only a killed merge may have left anything there."""
    if target.root.is_file():
        raise InputError(f"{target.root}: is a file; name a new folder last")
    names = [each.name for folder in (target.root, target.meta) for each in files_in(folder, "")]
    others = [name for name in names if name not in ("meta", "lock") and ".partial" not in name]
    if others and not target.pending_merge.is_file():
        raise InputError(f"{target.root}: is not empty; name a new folder last")


def _clear(target: DatasetFolder, shards: Collection[str]) -> None:
    """Delete what a killed merge left, but for the shards that this one would write too."""
    folders = [target.subsets]
    folders += [
        each for layer in files_in(target.root / FOLDER, "") for each in files_in(layer, "")
    ]
    stale = [file for file in files_in(target.shards, ".parquet") if file.name not in shards]
    for file in (*stale, *(file for each in folders for file in files_in(each, ""))):
        remove(file)
    for file in (target.settings, target.layer_models, target.inputs_in_metres):
        remove(file)


def _write_shards(target: DatasetFolder, shards: dict[str, _ShardCopy]) -> None:
    target.shards.mkdir(exist_ok=True)
    done = set(target.shard_names())
    due = [name for name in shards if name not in done]
    with ThreadPoolExecutor(_COPIES_AT_ONCE) as threads:
        known = list(threads.map(lambda n: copy_shard(*shards[n], target, target.shards / n), due))
    extend_index(target, known)


def _write_layers(target: DatasetFolder, files: list[carrying.LayerFile]) -> None:
    def write(file: carrying.LayerFile) -> None:
        (path := target.root / file.target).parent.mkdir(parents=True, exist_ok=True)
        if file.new_ids:
            copy_entries(file.source, target, path, file.new_ids)
        else:
            copy_file(file.source, target, path)

    with ThreadPoolExecutor(_COPIES_AT_ONCE) as threads:
        list(threads.map(write, files))


def _write_settings(target: DatasetFolder, pool: Pool, without_layers: Collection[str]) -> None:
    """The first dataset that has any says how `c2v annotate` goes on."""
    bound = (clips.dataset.settings for clips in pool.clip_sets if len(clips))
    if settings := next((file for file in bound if file.is_file()), None):
        copy_file(settings, target, target.settings)
    if in_metres := [r for each in pool.datasets for r in read_records(each.inputs_in_metres)]:
        write_records(target, target.inputs_in_metres, in_metres)
    models: dict[str, Any] = {}
    for file in (each.layer_models for each in pool.datasets if each.layer_models.is_file()):
        models |= {name: each for name, each in read_json(file).items() if not models.get(name)}
    if models := {name: each for name, each in models.items() if name not in without_layers}:
        target.write(target.layer_models, json.dumps(models, indent=2) + "\n")


def _write_record(
    target: DatasetFolder, pool: Pool, renamed: list[int], repeats: list[int], content: str
) -> None:
    new_ids: dict[str, dict[str, list[str]]] = {name: {} for name in pool.names}
    for row in sorted({*renamed, *repeats}):
        if (ids := list(map(pool.new_id, pool.successors(row)))) != [pool.ids[row]]:
            new_ids[pool.names[pool.parts[row]]][pool.ids[row]] = ids
    held_out = {digest for each in pool.datasets for digest in held_out_digests(each)}
    for row in (*repeats, *pool.labels):
        if not is_held_out_split(pool.splits[row]):
            held_out |= {pool.digests[n] for n in pool.successors(row) if pool.is_held_out(n)}
    write_merge_record(target, new_ids, held_out, content)
