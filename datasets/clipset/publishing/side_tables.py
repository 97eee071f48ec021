"""The layers and attached columns of the published clips, and of no others."""

import io
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from clipset.publishing.screening import Screen, public_model
from clipset.store.collection import ClipSet
from clipset.store.folder import DatasetFolder
from clipset.store.layer_key import LayerKey
from clipset.store.layer_writer import Entry, LayerWriter
from clipset.store.layers import FOLDER, KEY_COLUMNS, Layers, StoredLayer
from clipset.store.own_layers import LABELS, MASK_LAYERS, is_foreign
from clipset.store.shards import ShardError, naming_damage, open_shard
from clipset.store.side_files import WRITING
from clipset.support.privacy import is_private


def write_columns(clips: ClipSet, target: DatasetFolder, screen: Screen) -> None:
    table = screen.columns(clips.columns, "the column")
    if table.num_columns:
        target.columns.parent.mkdir()
        with target.writing(target.columns) as file:
            pq.write_table(table.add_column(0, "id", clips.table["id"]), file, **WRITING)


def note_added_columns(clips: ClipSet, screen: Screen) -> None:
    """Those that another program has put into some shards. All published shards have one schema."""
    for name in clips.table["shard"].unique().to_pylist():
        with open_shard(clips.dataset.shards / name) as shard:
            for field in shard.added_fields:
                screen.note("it was added to a shard; c2v attach adds it to stay", field.name)


def write_layers(
    clips: ClipSet, new_keys: Mapping[LayerKey, LayerKey], target: DatasetFolder, screen: Screen
) -> None:
    """`new_keys` gives the key of each published row by that of its original."""
    layers = Layers(clips.dataset.root / FOLDER)
    for name in layers.names():
        writer = LayerWriter(target, name, public_model(layers[name].version or ""))
        for entry in _entries(name, layers[name], new_keys, screen):
            writer.add(entry)
        writer.flush()


def _entries(
    name: str, layer: StoredLayer, new_keys: Mapping[LayerKey, LayerKey], screen: Screen
) -> Iterator[Entry]:
    held = sorted((layer.positions[key], key) for key in new_keys if key in layer.positions)
    values = screen.columns(layer.values([key for _, key in held]), f"the layer {name}'s")
    is_masks = name in MASK_LAYERS and not is_foreign(name, layer)
    by_file = defaultdict(list)
    for number, (position, key) in enumerate(held):
        _, file, row = layer.entries[position]
        by_file[file].append((row, new_keys[key], values.slice(number, 1)))
    for file, entries in by_file.items():
        rows = [row for row, *_ in entries]
        for (_, key, own), arrays in zip(entries, _arrays(layer, file, rows), strict=True):
            for column in arrays.column_names:
                what = f"the layer {name}'s {column}"
                if not screen.pixels and not (is_masks and column == LABELS):
                    screen.note_picture(what)
                elif not (_is_private(arrays[column][0].as_py()) and screen.withholds(what)):
                    continue
                arrays = arrays.drop_columns(column)
            yield Entry(_keyed(key, own), _keyed(key, arrays))


def _arrays(layer: StoredLayer, name: str, rows: list[int]) -> Iterator[pa.Table]:
    """The file is opened once, since its footer describes every row."""
    if name not in layer.has_arrays:
        yield from [pa.table({})] * len(rows)
        return
    with naming_damage(path := layer.arrays_folder / name), path.open("rb") as file:
        parquet = pq.ParquetFile(file, page_checksum_verification=True)
        for row in rows:
            cells = parquet.read_row_group(row, use_threads=False)
            if cells["id"].null_count:
                raise ShardError(f"{path}: a clip was removed meanwhile; publish again")
            yield cells.drop_columns(KEY_COLUMNS)


def _is_private(blob: bytes | None) -> bool:
    """A layer's array may hold a text for each frame."""
    if blob is None or not blob.startswith(np.lib.format.MAGIC_PREFIX):
        return False
    array = np.load(io.BytesIO(blob))
    return array.dtype.kind in "US" and is_private(pa.array(array.ravel()))


def _keyed(key: LayerKey, row: pa.Table) -> pa.Table:
    fields = [*(pa.field(name, pa.string()) for name in KEY_COLUMNS), *row.schema]
    return pa.table([*([each] for each in key), *row.columns], pa.schema(fields))
