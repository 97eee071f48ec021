"""Deleting every trace of removed clips. The lock must be held, and any step may be repeated."""

import json
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from clipset.store.attached import follow_ids
from clipset.store.cells import Key, keys_of
from clipset.store.copying import by_shard, copy_shard
from clipset.store.folder import DatasetFolder, ShardName
from clipset.store.index import extend_index, index_shard
from clipset.store.layer_entries import LayerEntries, delete_unlisted_arrays
from clipset.store.removals import Removal, read_removals, write_removals
from clipset.store.schema import SIGNATURE_HASHES
from clipset.store.shards import ShardError, naming_damage, open_shard
from clipset.store.storage import Location, files_in
from clipset.store.storage.writing import remove
from clipset.store.stretches import video_digest
from clipset.support.names import as_id
from clipset.support.text import read_json

_REPORT_MARK, _REPORT_HEAD_BYTES = b"<title>c2v", 4096
# One is worked out while the other goes to the disk, which may be nearly full.
_COPIES_AT_ONCE = 2


class Traces:
    """Tells what may stem from the removed clips, as their earlier names and annotations do."""

    def __init__(self, removed: Collection[Key], stored: Collection[Key]) -> None:
        self._staying = set(stored) - set(removed)
        self.ids = {clip_id for clip_id, _ in removed} - {key[0] for key in self._staying}
        self._videos = {video_digest(digest) for _, digest in removed}

    def is_related(self, key: Key) -> bool:
        return key[0] in self.ids or video_digest(key[1]) in self._videos

    def __contains__(self, key: Key) -> bool:
        return self.is_related(key) and key not in self._staying


def erase(dataset: DatasetFolder, index: pa.Table, removals: list[Removal]) -> pa.Table:
    """Finish the removal that has begun, and return the new index."""
    removed, stored = {each.key for each in removals}, keys_of(index)
    traces = Traces(removed, stored)
    for path, content, _ in subsets_without(dataset, traces.ids):
        dataset.write(path, json.dumps(content, indent=1) + "\n")
    index = _drop_rows(dataset, index, [key in removed for key in stored])
    entries = LayerEntries(dataset)
    entries.change_ids({key: None for key in entries if key[:2] in traces})
    delete_unlisted_arrays(dataset)
    follow_ids(dataset, dict.fromkeys(traces.ids))
    for path in files_in(dataset.replaced, ".parquet"):
        _drop_retired_rows(dataset, path, traces)
    for path in (*damaged_shards(dataset, traces), *reports(dataset)):
        remove(path)
    _drop_landmarks(dataset, index)
    write_removals(dataset, read_removals(dataset))
    remove(dataset.pending_removal)
    return index


def subsets_without(
    dataset: DatasetFolder, ids: set[str]
) -> Iterator[tuple[Location, dict[str, Any], int]]:
    """Each subset that names these clips, its content without them, and how many it held."""
    for path in files_in(dataset.subsets, ".json"):
        if isinstance(old := read_json(path), dict):
            new, count = dict(old), 0
            for part in (name for name in old if isinstance(old[name], list)):
                new[part] = [each for each in old[part] if as_id(str(each)) not in ids]
                count += len(old[part]) - len(new[part])
            if isinstance(made_by := old.get("made_by"), dict) and made_by.get("duplicates"):
                pairs = made_by["duplicates"].items()
                new["made_by"] = made_by | {"duplicates": dict(filter(ids.isdisjoint, pairs))}
            if new != old:
                yield path, new, count


def reports(dataset: DatasetFolder) -> list[Location]:
    """They hold pictures and captions, and are quickly made again."""

    def is_report(path: Location) -> bool:
        with path.open("rb") as file:
            return _REPORT_MARK in file.read(_REPORT_HEAD_BYTES)

    folders = [dataset.root, dataset.meta]
    folders += [each for each in files_in(dataset.meta, "") if not each.is_file()]
    pages = (page for each in folders for end in (".html", ".htm") for page in files_in(each, end))
    return list(filter(is_report, pages))


def damaged_shards(dataset: DatasetFolder, traces: Traces) -> list[Location]:
    """Those that were set aside, and cannot be shown to be free of the clips."""

    def is_free(path: Location) -> bool:
        with suppress(ShardError), naming_damage(path), open_shard(path) as shard:
            return not any(map(traces.is_related, keys_of(shard.columns(["id", "origin"]))))
        return False

    return [path for path in files_in(dataset.damaged, ".parquet") if not is_free(path)]


def _drop_rows(dataset: DatasetFolder, index: pa.Table, is_removed: list[bool]) -> pa.Table:
    def rows_left(shard: tuple[str, int, pa.Table]) -> pa.Table:
        name, start, rows = shard
        if not (dropped := dict.fromkeys(n for n in range(len(rows)) if is_removed[start + n])):
            return rows
        left, successor = rows[:0], dataset.shards / ShardName.parse(name).successor
        if len(dropped) < len(rows):
            left = copy_shard(dataset.shards / name, rows, dropped, dataset, successor)
        dataset.remove_shard(name)
        return left

    # Ctrl-C does not stop a thread, so it leaves no shard beside its successor.
    with ThreadPoolExecutor(_COPIES_AT_ONCE) as threads:
        known = list(threads.map(rows_left, by_shard(index)))
    return extend_index(dataset, known)


def _drop_retired_rows(dataset: DatasetFolder, path: Location, traces: Traces) -> None:
    """Only readers that are still open need the others, so a file that is damaged goes whole."""
    with suppress(ShardError):
        rows = index_shard(path)
        dropped = dict.fromkeys(n for n, key in enumerate(keys_of(rows)) if key in traces)
        if len(dropped) < len(rows):
            if dropped:
                copy_shard(path, rows, dropped, dataset, path)
            return
    remove(path)


def _drop_landmarks(dataset: DatasetFolder, index: pa.Table) -> None:
    """Their cache knows a clip by the hashes with which its signature starts."""
    try:
        cache = pa.ipc.open_file(pa.py_buffer(dataset.landmarks.read_bytes())).read_all()
    except (FileNotFoundError, pa.ArrowException):
        return remove(dataset.landmarks)
    columns = cache[0], index["signature"]
    kept = cache.filter(pc.is_in(*(pc.binary_slice(c, 0, 8 * SIGNATURE_HASHES) for c in columns)))
    with dataset.writing(dataset.landmarks) as file, pa.ipc.new_file(file, kept.schema) as writer:
        writer.write_table(kept)
