"""The small columns of every shard in one table, cached so that an output opens at once."""

import contextlib
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from clipset.cells import find_extents
from clipset.output import Output
from clipset.schema import SUMMARY
from clipset.shards import ShardError, naming_damage, open_shard
from clipset.storage import Location, S3Path
from clipset.storage.excerpt import Excerpt

INDEX = pa.schema(
    [
        *SUMMARY,
        ("shard", pa.string()),
        ("row", pa.int32()),
        ("bytes", pa.int64()),
        ("extents", pa.list_(pa.int64())),
    ]
)
_SIZES_KEY = b"c2v.shard_sizes"
_S3_SHARDS_AT_ONCE = 8
_FOOTER_GUESS_BYTES = 256 << 10  # Enough for a shard of about fifty rows.


def read_index(output: Output) -> pa.Table:
    """Every row of every shard, oldest first. Shards that the cache lacks are read."""
    return _read(output)[0]


def update_index(output: Output) -> pa.Table:
    """`read_index`, which also saves it. The output's lock must be held."""
    index, unsaved_sizes = _read(output)
    if unsaved_sizes is not None:
        save_index(output, index, unsaved_sizes)
    return index


def save_index(output: Output, index: pa.Table, shard_sizes: dict[str, int]) -> None:
    schema = INDEX.with_metadata({_SIZES_KEY: json.dumps(shard_sizes)})
    with output.writing(output.index) as file, pa.ipc.new_file(file, schema) as writer:
        writer.write_table(index)


def cached_index(output: Output) -> pa.Table:
    """The index as it was last saved; empty if it is missing or unfit."""
    with contextlib.suppress(OSError, pa.ArrowException):  # The shards are the truth.
        found = pa.ipc.open_file(pa.py_buffer(output.index.read_bytes())).read_all()
        if found.schema == INDEX:
            return found
    return INDEX.empty_table()


def _read(output: Output) -> tuple[pa.Table, dict[str, int] | None]:
    """The index, and the shards' sizes unless the cache is up to date."""
    cached, files = cached_index(output), output.shard_files()
    saved_sizes, index_once = _saved_sizes(cached), cache(index_shard)
    # A writer may replace shards meanwhile, so a result counts once the listing stays the same.
    while True:
        try:
            sizes = {file.name: file.stat().st_size for file in files}
            if sizes == saved_sizes:
                return cached, None
            # A shard that was cut short after it was indexed is read again, which names it.
            known = {name for name, size in (saved_sizes or {}).items() if sizes.get(name) == size}
            index = _completed(cached, known, files, index_once)
        except (ShardError, FileNotFoundError):
            if (now := output.shard_files()) == files:
                raise
        else:
            if (now := output.shard_files()) == files:
                return index, sizes
        files = now


def _saved_sizes(cached: pa.Table) -> dict[str, int] | None:
    with contextlib.suppress(KeyError, ValueError):
        return json.loads((cached.schema.metadata or {})[_SIZES_KEY])
    return None


def _completed(
    cached: pa.Table, known: set[str], files: list[Location], read: Callable[[Location], pa.Table]
) -> pa.Table:
    cached = cached.filter(pc.is_in(cached["shard"], pa.array(known, pa.string())))
    lacking = [file for file in files if file.name not in known]
    with ThreadPoolExecutor(_S3_SHARDS_AT_ONCE) as threads:
        is_remote = any(isinstance(file, S3Path) for file in lacking)
        fresh = list((threads.map if is_remote else map)(read, lacking))
    index = pa.concat_tables([cached, *fresh]).combine_chunks()
    is_in_order = not known or not lacking or max(known) < lacking[0].name
    return index if is_in_order else index.sort_by("shard")


def index_shard(path: Location) -> pa.Table:
    with naming_damage(path), _open_summaries(path) as shard:
        extents = find_extents(shard, path, range(shard.num_row_groups))
        summary = shard.read(SUMMARY.names, use_threads=False)
        rows = range(len(summary))
        sizes = [shard.metadata.row_group(row).total_byte_size for row in rows]
    places = [[path.name] * len(rows), list(rows), sizes, extents]
    # Each row comes as a chunk of its own, which takes many times its size.
    return pa.table([*summary.columns, *places], schema=INDEX).combine_chunks()


def _open_summaries(path: Location) -> pq.ParquetFile:
    """On S3, a shard of which only the footer and each row's small columns have been fetched."""
    if not isinstance(path, S3Path):
        return open_shard(path)
    size = path.stat().st_size
    excerpt = Excerpt(path, 0, size)
    excerpt.fetch([(size - _FOOTER_GUESS_BYTES, size)])
    footer_size = int.from_bytes(excerpt.view[-8:-4], "little")
    if excerpt.view[-4:] == b"PAR1":
        excerpt.fetch([(size - 8 - footer_size, size - _FOOTER_GUESS_BYTES)])
    shard = open_shard(path, excerpt.view)
    excerpt.fetch(
        (shard.metadata.row_group(row).column(0).data_page_offset, extents[0])
        for row, extents in enumerate(find_extents(shard, path, range(shard.num_row_groups)))
    )
    return shard
