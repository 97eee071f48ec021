"""Keeping layers true to the rows: entries follow a new id, or are erased.

The dataset's lock must be held. Files keep their names and their rows' places, for open readers.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

import pyarrow as pa
import pyarrow.parquet as pq

from clipset.store.folder import DatasetFolder
from clipset.store.layer_key import LayerKey
from clipset.store.layers import FOLDER, Layers
from clipset.store.shards import naming_damage
from clipset.store.side_files import WRITING, open_whole
from clipset.store.storage import Location, files_in
from clipset.store.storage.writing import remove

NewIds = Mapping[int, str | None]
"""By an entry's row in its file. None erases the entry."""


class LayerEntries:
    """Those that all layers held when this was made."""

    def __init__(self, dataset: DatasetFolder) -> None:
        self._dataset, layers = dataset, Layers(dataset.root / FOLDER)
        self._layers = [layers.get(name) for name in layers.names()]

    def __iter__(self) -> Iterator[LayerKey]:
        return (key for layer in self._layers for key in layer.positions if key.id is not None)

    def erase_namesakes(self, keys: Iterable[LayerKey]) -> None:
        """Erase the entries that have the id and the digest of one of these."""
        found = (each for key in keys for each in self._namesakes.pop((key.id, key.digest), ()))
        self.change_ids(dict.fromkeys(found))

    @cached_property
    def _namesakes(self) -> dict[tuple[str, str], list[LayerKey]]:
        by_name = defaultdict(list)
        for key in self:
            by_name[key.id, key.digest].append(key)
        return by_name

    def change_ids(self, new_ids: Mapping[LayerKey, str | None]) -> None:
        """An entry whose id becomes None keeps its row, with nothing in it."""
        for layer in self._layers:
            by_file: dict[str, dict[int, str | None]] = defaultdict(dict)
            if held := {key for key in new_ids if layer.positions.pop(key, None) is not None}:
                for key, name, row in layer.entries:  # A key may be there more than once.
                    if key in held:
                        by_file[name][row] = new_ids[key]
            for name, changes in by_file.items():
                # Values last, since they are the record of what a layer holds.
                folders = [layer.arrays_folder] * (name in layer.has_arrays) + [layer.values_folder]
                for path in (folder / name for folder in folders):
                    copy_entries(path, self._dataset, path, changes)


def delete_unlisted_arrays(dataset: DatasetFolder) -> None:
    """Those that a killed writer left without their values, so that no reader knows of them."""
    for layer in (each for each in files_in(dataset.root / FOLDER, "") if not each.is_file()):
        listed = {file.name for file in files_in(layer / "values", ".parquet")}
        for file in files_in(layer / "arrays", ".parquet"):
            if file.name not in listed:
                remove(file)


def copy_entries(source: Location, dataset: DatasetFolder, path: Location, ids: NewIds) -> None:
    """Write a file of a layer anew, in which these rows are changed."""
    old = open_whole(source)
    with (
        dataset.writing(path) as file,
        pq.ParquetWriter(file, old.schema_arrow, **WRITING) as writer,
    ):
        first = 0
        for number in range(old.num_row_groups):
            with naming_damage(source):
                group = old.read_row_group(number, use_threads=False)
            rows = range(first, first := first + len(group))
            writer.write_table(_changed(group, rows, ids) if any(n in ids for n in rows) else group)


def _changed(group: pa.Table, rows: range, new_ids: NewIds) -> pa.Table:
    ids = [new_ids.get(*pair) for pair in zip(rows, group["id"].to_pylist(), strict=True)]
    kept = pa.array([None if each is None else n for n, each in enumerate(ids)], pa.int64())
    return group.set_column(0, "id", pa.array(ids, pa.string())).take(kept)
