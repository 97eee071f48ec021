"""The small columns of every shard in one table, cached so that an output opens at once."""

import contextlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clipset.cells import find_extents
from clipset.output import Output
from clipset.schema import SUMMARY
from clipset.shards import ShardWriter, naming_damage, open_shard

INDEX = pa.schema(
    [
        *SUMMARY,
        ("shard", pa.string()),
        ("row", pa.int32()),
        ("bytes", pa.int64()),
        ("extents", pa.list_(pa.int64())),
    ]
)


def read_index(output: Output) -> pa.Table:
    """Every row of every shard, oldest first. Shards that the cache lacks are read."""
    names = output.shard_names()
    cached = INDEX.empty_table()
    with contextlib.suppress(OSError, pa.ArrowException):  # The shards are the truth.
        found = pa.ipc.open_file(pa.py_buffer(output.index.read_bytes())).read_all()
        if found.schema == INDEX:
            cached = found
    known = set(cached["shard"].unique().to_pylist())
    if known == set(names):  # It was saved in order, and each copy of it takes a while.
        return cached
    cached = cached.filter(pc.is_in(cached["shard"], pa.array(names, pa.string())))
    fresh = [_index_shard(output, name) for name in names if name not in known]
    return pa.concat_tables([cached, *fresh]).combine_chunks().sort_by("shard")


def is_current(index: pa.Table) -> np.ndarray:
    """False for the rows that a later annotation of the same input has replaced."""
    ids = index["id"].to_pylist()
    inputs, digests = (
        pc.struct_field(index["origin"], name).to_pylist() for name in ("input_id", "digest")
    )
    last_row = {clip_id: row for row, clip_id in enumerate(ids)}
    last_digest = dict(zip(inputs, digests, strict=True))
    return np.array(
        [
            last_row[clip_id] == row and last_digest[inputs[row]] == digests[row]
            for row, clip_id in enumerate(ids)
        ],
        bool,
    )


def tidy(output: Output) -> pa.Table:
    """Remove replaced rows from the shards and save the index. The output's lock must be held."""
    index = read_index(output)
    current = is_current(index)
    names, rows, writer = index["shard"].to_numpy(), index["row"].to_numpy(), ShardWriter(output)
    for name in sorted(set(names[~current])):
        path = output.shards / name
        with open_shard(path) as shard:
            for row in rows[current & (names == name)].tolist():
                with naming_damage(path):
                    kept = shard.read_row_group(row)
                writer.add(kept)
        writer.roll()
        path.unlink()
    index = index if current.all() else read_index(output)
    with output.replacing(output.index) as partial, pa.ipc.new_file(str(partial), INDEX) as file:
        file.write_table(index)
    return index


def _index_shard(output: Output, name: str) -> pa.Table:
    path = output.shards / name
    with open_shard(path) as shard, naming_damage(path):
        extents = find_extents(shard, path)
        summary = shard.read(SUMMARY.names, use_threads=False)
        rows = range(len(summary))
        sizes = [shard.metadata.row_group(row).total_byte_size for row in rows]
    places = [[name] * len(rows), list(rows), sizes, extents]
    return pa.table([*summary.columns, *places], schema=INDEX)
