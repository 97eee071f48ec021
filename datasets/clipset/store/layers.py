"""Reading layers: values and arrays by clip, in plain Parquet beside the shards.

A layer's small values lie in files of their own, so that those of all clips load at once.
"""

import io
import re
import secrets
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import fdcomp
from clipset.errors import InputError
from clipset.store.attached import AttachedColumns
from clipset.store.folder import DatasetFolder
from clipset.store.layer_key import LayerKey
from clipset.store.removals import RemovedClipError
from clipset.store.shards import naming_damage
from clipset.store.side_files import read_whole
from clipset.store.storage import Location, files_in
from clipset.store.storage.fetching import read_ahead

Axes = Literal["clip", "frame", "map"]
"""What an array describes: the whole clip, each frame, or each frame's pixels."""

FOLDER = "layers"
KEY_COLUMNS = list(LayerKey._fields)
AXES_KEY, VERSION_KEY = b"c2v.axes", b"c2v.layer_version"
NAME = re.compile(r"[a-z][a-z0-9_]{0,59}")
_NPY_MAGIC = b"\x93NUMPY"


class CodedMaps(bytes):
    """A layer's result that is an fdcomp file of maps, whose frames decode by themselves."""


class StoredLayer:
    """One layer, as it was when it was first read."""

    def __init__(self, folder: Location) -> None:
        self.values_folder, self.arrays_folder = folder / "values", folder / "arrays"
        self.files = files_in(self.values_folder, ".parquet")
        tables = list(read_ahead(read_whole, self.files, folder))
        with naming_damage(self.values_folder):
            self.table = pa.concat_tables(tables or [pa.table({})], promote_options="permissive")
        self.table = self.table.combine_chunks()
        self.entries: list[tuple[LayerKey, str, int]] = []
        """Each one's key, and its file's name and row."""
        for file, table in zip(self.files, tables, strict=True):
            if table.column_names[: len(KEY_COLUMNS)] != KEY_COLUMNS:
                raise InputError(
                    f"{file}: lacks a layer's keys; delete {folder}, and make it again"
                )
            keys = map(LayerKey, *(table[name].to_pylist() for name in KEY_COLUMNS))
            self.entries += [(key, file.name, row) for row, key in enumerate(keys)]
        self.positions = {key: position for position, (key, *_) in enumerate(self.entries)}
        self.has_arrays = {file.name for file in files_in(self.arrays_folder, ".parquet")}

    @property
    def version(self) -> str | None:
        """None while it is empty."""
        metadata = self.table.schema.metadata or {}
        return metadata.get(VERSION_KEY, b"").decode() if self.files else None

    def values(self, keys: list[LayerKey]) -> pa.Table:
        """The small values of these rows, or nulls for a row that lacks them."""
        positions = pa.array(map(self.positions.get, keys), pa.int64())
        return self.table.drop_columns(KEY_COLUMNS).take(positions)

    def value(self, key: LayerKey, name: str) -> Any:
        return self.table[name][self.positions[key]].as_py()

    def arrays(self, key: LayerKey) -> dict[str, tuple[np.ndarray, Axes]]:
        return {
            name: (np.load(io.BytesIO(b)) if b.startswith(_NPY_MAGIC) else fdcomp.loads(b), axes)
            for name, (b, axes) in self.blobs(key).items()
        }

    def blobs(self, key: LayerKey) -> dict[str, tuple[bytes, Axes]]:
        """The arrays as they are stored."""
        _, name, row = self.entries[self.positions[key]]
        if name not in self.has_arrays:
            return {}
        with naming_damage(path := self.arrays_folder / name), path.open("rb") as file:
            parquet = pq.ParquetFile(file, page_checksum_verification=True)
            cells = parquet.read_row_group(row, use_threads=False)
            if cells["id"].null_count:
                raise RemovedClipError(f"{path}: the clip {key.id} has been removed")
            cells = cells.drop_columns(KEY_COLUMNS)
            return {
                field.name: (cell[0].as_py(), field.metadata[AXES_KEY].decode())
                for field, cell in zip(cells.schema, cells.columns, strict=True)
                if cell[0].is_valid
            }


class Layers:
    """The layers and columns of one opened dataset. Each is read when it is first asked for."""

    def __init__(self, folder: Location, token: str | None = None) -> None:
        self.folder, self._token = folder, token or secrets.token_hex(8)
        self._read: dict[str, StoredLayer] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        # Every clip refers to it, and a worker that is sent many must not read it for each.
        return _shared, (self.folder, self._token)

    @cached_property
    def attached(self) -> AttachedColumns:
        return AttachedColumns(DatasetFolder(self.folder.parent))

    def with_fresh_columns(self) -> "Layers":
        fresh = Layers(self.folder)
        fresh._read = self._read
        return fresh

    def names(self) -> list[str]:
        try:
            names = sorted(filter(NAME.fullmatch, (each.name for each in self.folder.iterdir())))
        except FileNotFoundError:
            return []
        return [name for name in names if files_in(self.folder / name / "values", ".parquet")]

    def __getitem__(self, name: str) -> StoredLayer:
        if not (name in self._read and self._read[name].files):
            if name not in (names := self.names()):
                known = ", ".join(names) or "none"
                raise InputError(
                    f"{self.folder.parent}: has no layer named {name} (it has {known})"
                )
            self._read[name] = StoredLayer(self.folder / name)
        return self._read[name]

    def get(self, name: str) -> StoredLayer:
        """An empty one, where the dataset has no such layer."""
        if name not in self._read:
            self._read[name] = StoredLayer(self.folder / name)
        return self._read[name]


@lru_cache(4)
def _shared(folder: Location, token: str) -> Layers:
    return Layers(folder, token)
