"""The user's own columns by clip id, in one Parquet file beside the shards.

They have a lock of their own, held for a moment, so that they can change while a job runs.
"""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from clipset.errors import InputError
from clipset.store.folder import DatasetFolder
from clipset.store.shards import naming_damage
from clipset.store.side_files import WRITING, read_whole
from clipset.store.storage.writing import clear_partials, locking, remove, replacing

NO_COLUMNS = pa.table({"id": pa.array([], pa.string())})
_LOCK_WAIT_S, _LOCK_POLL_S = 60.0, 0.02


class AttachedColumns:
    """As they were when they were read."""

    def __init__(self, dataset: DatasetFolder) -> None:
        with naming_damage(dataset.columns):
            self.table = read_whole(dataset.columns) if dataset.columns.is_file() else NO_COLUMNS
        """`id`, and then the columns. A clip without any value has no row."""
        self._root = dataset.root

    def of(self, clip_id: str) -> dict[str, Any]:
        return self._row(self.table, clip_id)

    def for_batches(self, clip_id: str, names: Sequence[str]) -> dict[str, Any]:
        """An unknown number or truth value is NaN, and anything else that is unknown is empty."""
        if missing := [name for name in names if name not in self.table.column_names[1:]]:
            known = ", ".join(self.table.column_names[1:]) or "none; c2v attach adds them"
            raise InputError(f"{self._root}: has no column named {missing[0]} (it has {known})")
        row = self._row(self.table.select(["id", *names]), clip_id)
        return {name: _batchable(row[name], self.table[name].type) for name in names}

    def _row(self, table: pa.Table, clip_id: str) -> dict[str, Any]:
        if (position := self._positions.get(clip_id)) is None:
            return dict.fromkeys(table.column_names[1:])
        return table.slice(position, 1).drop_columns("id").to_pylist()[0]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {clip_id: position for position, clip_id in enumerate(self.table["id"].to_pylist())}


def rows_for(table: pa.Table, ids: pa.Array | pa.ChunkedArray) -> pa.Table:
    """The columns of `table` other than `id`, for these ids. One that it lacks has nulls."""
    return table.drop_columns("id").take(pc.index_in(ids, table["id"]))


def change_columns(dataset: DatasetFolder, change: Callable[[pa.Table], pa.Table]) -> None:
    """Replace the whole table at once. The dataset's own lock need not be held."""
    folder, deadline = dataset.columns.parent, time.monotonic() + _LOCK_WAIT_S
    with ExitStack() as held:
        while True:
            try:
                held.enter_context(locking(folder, ".lock"))
                break
            except InputError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(_LOCK_POLL_S)
        clear_partials(folder)
        old = AttachedColumns(dataset).table
        if (new := change(old)).num_columns == 1:
            remove(dataset.columns)
        elif not new.equals(old):
            with replacing(dataset.columns, folder) as file:
                pq.write_table(new, file, **WRITING)


def follow_ids(dataset: DatasetFolder, new_ids: Mapping[str, str | None]) -> None:
    """Give clips' values to their new ids, or delete them where that is None."""

    def renamed(table: pa.Table) -> pa.Table:
        ids = [new_ids.get(each, each) for each in table["id"].to_pylist()]
        table = table.set_column(0, "id", pa.array(ids, pa.string()))
        return table.filter(table["id"].is_valid())

    if new_ids and dataset.columns.parent.is_dir():
        change_columns(dataset, renamed)


def _batchable(value: Any, kind: pa.DataType) -> Any:
    if pa.types.is_list(kind):
        return value or []
    if pa.types.is_string(kind) or pa.types.is_temporal(kind):
        return "" if value is None else str(value)
    return math.nan if value is None else float(value)
