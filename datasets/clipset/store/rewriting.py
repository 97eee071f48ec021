"""Changing stored rows. Every reader sees a shard either before or after, and nothing between."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import Any

import pyarrow as pa

from clipset.store.attached import follow_ids
from clipset.store.folder import DatasetFolder, ShardName
from clipset.store.layer_entries import LayerEntries
from clipset.store.layer_key import layer_keys
from clipset.store.schema import SCHEMA
from clipset.store.shards import open_shard, writing_shard
from clipset.store.storage import Location
from clipset.support.names import without_secrets

Labels = dict[str, Any]
"""New values by column. Those under "provenance" are added to the row's own."""
Change = Labels | Callable[[], pa.Table] | None
"""New labels for a row, what reads the row that takes its place, or None to drop it."""


def rewrite(dataset: DatasetFolder, index: pa.Table, changes: Mapping[int, Change]) -> None:
    """Change the rows at these positions of `index`. The dataset's lock must be held."""
    # Layers first: after an interruption the next writer finds the same rows to rename.
    if renamed := {p: c["id"] for p, c in changes.items() if isinstance(c, dict) and "id" in c}:
        keys = layer_keys(index.take(list(renamed)))
        LayerEntries(dataset).change_ids(dict(zip(keys, renamed.values(), strict=True)))
    _move_columns(dataset, index, renamed | {p: None for p, c in changes.items() if c is None})
    by_shard: dict[str, dict[int, Change]] = defaultdict(dict)
    for position, change in changes.items():
        by_shard[index["shard"][position].as_py()][index["row"][position].as_py()] = change
    for name in sorted(by_shard):
        _rewrite_shard(dataset, dataset.shards / name, by_shard[name])


def write_successor(dataset: DatasetFolder, shard: Location, rows: Iterable[pa.Table]) -> None:
    write_rows_to(dataset, dataset.shards / ShardName.parse(shard.name).successor, rows)


def relabelled(row: pa.Table, labels: Labels) -> pa.Table:
    for name, value in labels.items():
        if name == "provenance":
            value = json.dumps(json.loads(row[name][0].as_py()) | value)
        field = SCHEMA.field(name)
        row = row.set_column(row.schema.get_field_index(name), field, pa.array([value], field.type))
    return row


def _move_columns(dataset: DatasetFolder, index: pa.Table, new_ids: dict[int, str | None]) -> None:
    """Attached values follow their clips, unless another row keeps the id."""
    ids = index["id"].to_pylist() if new_ids else []
    kept = {clip_id for position, clip_id in enumerate(ids) if position not in new_ids}
    follow_ids(dataset, {ids[p]: new_id for p, new_id in new_ids.items() if ids[p] not in kept})


def _rewrite_shard(dataset: DatasetFolder, path: Location, changes: dict[int, Change]) -> None:
    with open_shard(path) as shard:
        added = shard.added_fields

        def changed(number: int) -> pa.Table:
            if not callable(change := changes.get(number) or {}):
                return relabelled(shard.row(number), change)
            row = change()
            for field in added:  # The user's own values stay with the clip.
                row = row.append_column(field, shard.row(number)[field.name])
            return row

        # Open readers know a row by its id, and still need it. So may whoever regrets the change.
        if retired := sorted(n for n, c in changes.items() if not isinstance(c, dict) or "id" in c):
            write_rows_to(
                dataset, dataset.replaced / path.name, map(_public, map(shard.row, retired))
            )
        kept = [n for n in range(shard.metadata.num_rows) if changes.get(n, {}) is not None]
        try:
            if kept:
                write_successor(dataset, path, map(changed, kept))
        finally:  # Also after Ctrl-C, or other programs would read both.
            if not kept or (dataset.shards / ShardName.parse(path.name).successor).is_file():
                dataset.remove_shard(path.name)


def _public(row: pa.Table) -> pa.Table:
    link = row["source_url"][0].as_py()
    return relabelled(row, {"source_url": link and without_secrets(link)})


def write_rows_to(dataset: DatasetFolder, path: Location, rows: Iterable[pa.Table]) -> None:
    rest = iter(rows)
    first = next(rest)
    with writing_shard(dataset, path, first.schema) as writer:
        for row in chain([first], rest):
            writer.write_table(row)
