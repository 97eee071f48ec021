"""Adding clips to a layer. The dataset's lock must be held."""

import io
import secrets
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from clipset.errors import InputError
from clipset.store.clip import Clip
from clipset.store.folder import DatasetFolder
from clipset.store.layer_key import LayerKey
from clipset.store.layers import (
    AXES_KEY,
    FOLDER,
    KEY_COLUMNS,
    NAME,
    VERSION_KEY,
    Axes,
    CodedMaps,
    StoredLayer,
)
from clipset.store.shards import SHARD_AGE_S, SHARD_BYTES, SHARD_ROWS
from clipset.store.side_files import WRITING
from clipset.store.storage import Location, files_in
from clipset.store.storage.writing import remove
from clipset.support.tensors import from_tensor


class Entry(NamedTuple):
    """What a layer says of one clip, as a row of each of its two tables."""

    values: pa.Table
    arrays: pa.Table


def make_entry(clip: Clip, results: Mapping[str, Any], axes: Mapping[str, Axes]) -> Entry:
    """`axes` are those of the arrays that follow the frames."""
    return entry_of(clip.layer_key, len(clip), results, axes)


def entry_of(
    row: LayerKey, frame_count: int, results: Mapping[str, Any], axes: Mapping[str, Axes]
) -> Entry:
    """`make_entry`, for a row that need not be stored yet."""
    if not isinstance(results, Mapping) or not all(map(_is_column_name, results)):
        raise InputError(
            "a layer's function must return a dict whose keys are lower-case names, "
            "other than id, digest and annotation"
        )
    key = pa.table({name: [value] for name, value in row._asdict().items()})
    values, arrays = key, key
    for name in sorted({*results, *axes}):
        if isinstance(coded := results.get(name), CodedMaps):
            arrays = _with_blob(arrays, name, coded, "map")
            continue
        value, kind = np.asarray(from_tensor(results.get(name))), axes.get(name, "clip")
        if kind != "clip" and (
            value.shape[:1] != (frame_count,) or value.ndim < 3 * (kind == "map")
        ):
            each = "a map" if kind == "map" else "an entry"
            raise InputError(
                f"{name} needs {each} for each of {frame_count} frames, not {value.shape}"
            )
        if results[name] is not None and value.dtype == object:
            raise InputError(f"{name} is no number, text, list or array")
        if kind == "clip" and (value.ndim == 0 or isinstance(results[name], list | tuple)):
            # NaN becomes null, since SQL takes it to be greater than every number.
            cell = pa.array([value.tolist()], from_pandas=value.ndim == 0)
            values = values.append_column(name, cell)
        else:
            np.save(file := io.BytesIO(), value)
            arrays = _with_blob(arrays, name, file.getvalue(), kind)
    return Entry(values, arrays)


def _with_blob(arrays: pa.Table, name: str, blob: bytes, kind: Axes) -> pa.Table:
    field = pa.field(name, pa.large_binary(), metadata={AXES_KEY: kind})
    return arrays.append_column(field, pa.array([blob], field.type))


class LayerWriter:
    """Entries appear a file at a time, like shards."""

    def __init__(self, dataset: DatasetFolder, name: str, version: str, redo: bool = False) -> None:
        if not NAME.fullmatch(name):
            raise InputError(f"{name!r} cannot name a layer: use lower-case letters, digits and _")
        self._dataset, self._name, self._version = dataset, name, version
        for part in ("values", "arrays") if redo else ():
            for file in files_in(dataset.root / FOLDER / name / part, ".parquet"):
                remove(file)
        self.stored = StoredLayer(dataset.root / FOLDER / name)
        if (made_by := self.stored.version) not in (None, version):
            raise InputError(
                f"{dataset.root}: its layer {name} has the version {made_by!r}, not {version!r}; "
                "--redo makes all of it again"
            )
        self._types = self.stored.table.schema
        self._entries: list[Entry] = []
        self._bytes, self._opened = 0, 0.0

    def add(self, entry: Entry) -> None:
        try:
            types = [self._types, entry.values.schema]
            self._types = pa.unify_schemas(types, promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(f"the values of the layer {self._name} change type: {error}") from None
        if not self._entries:
            self._bytes, self._opened = 0, time.monotonic()
        self._entries.append(entry)
        self._bytes += entry.arrays.nbytes
        is_full = self._bytes >= SHARD_BYTES or len(self._entries) >= SHARD_ROWS
        if is_full or time.monotonic() - self._opened >= SHARD_AGE_S:
            self.flush()

    def flush(self) -> None:
        entries, self._entries = self._entries, []
        if not entries:
            return
        name, tables = f"{secrets.token_hex(8)}.parquet", list(zip(*entries, strict=True))
        arrays = pa.concat_tables(tables[1], promote_options="default")
        if arrays.column_names != KEY_COLUMNS:
            self._write(self.stored.arrays_folder / name, arrays, row_group_size=1)
        # Last, since this file is the record of what is done.
        values = pa.concat_tables(
            [self._types.empty_table(), *tables[0]], promote_options="permissive"
        )
        values = values.replace_schema_metadata({VERSION_KEY: self._version})
        self._write(self.stored.values_folder / name, values)

    def _write(self, path: Location, table: pa.Table, **options: Any) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._dataset.writing(path) as file:
            pq.write_table(table, file, **WRITING, **options)


def _is_column_name(name: object) -> bool:
    return isinstance(name, str) and bool(NAME.fullmatch(name)) and name not in KEY_COLUMNS
