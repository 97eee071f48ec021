"""Keeping layers true to the rows: entries follow a new id, and lapse with a new annotation.

The dataset's lock must be held. Files keep their names and their rows' places, for open readers.
"""

from collections import defaultdict
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.parquet as pq

from clipset.store.folder import DatasetFolder
from clipset.store.layers import FOLDER, Key, Layers
from clipset.store.shards import naming_damage
from clipset.store.side_files import WRITING, open_whole
from clipset.store.storage import Location


class LayerKeys:
    """The entries that all layers held when this was made."""

    def __init__(self, dataset: DatasetFolder) -> None:
        self._dataset, layers = dataset, Layers(dataset.root / FOLDER)
        self._places: dict[Key, list[tuple[Location, int]]] = defaultdict(list)
        for layer in map(layers.__getitem__, layers.names()):
            for key, name, row in layer.entries:
                # Values last, since they are the record of what a layer holds.
                folders = [layer.arrays_folder] * (name in layer.has_arrays) + [layer.values_folder]
                self._places[key] += [(folder / name, row) for folder in folders]

    def change_ids(self, new_ids: Mapping[Key, str | None]) -> None:
        """An entry whose id becomes None belongs to no clip any more."""
        by_file: dict[Location, dict[int, str | None]] = defaultdict(dict)
        for key, new_id in new_ids.items():
            for path, row in self._places.pop(key, ()):
                by_file[path][row] = new_id
        for path, changes in by_file.items():
            self._rewrite(path, changes)

    def _rewrite(self, path: Location, changes: dict[int, str | None]) -> None:
        old = open_whole(path)
        with (
            self._dataset.writing(path) as file,
            pq.ParquetWriter(file, old.schema_arrow, **WRITING) as writer,
        ):
            first = 0
            for number in range(old.num_row_groups):
                with naming_damage(path):
                    group = old.read_row_group(number, use_threads=False)
                ids = [changes.get(*pair) for pair in enumerate(group["id"].to_pylist(), first)]
                writer.write_table(group.set_column(0, "id", pa.array(ids, pa.string())))
                first += len(group)
