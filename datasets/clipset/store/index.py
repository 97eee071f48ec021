"""The small columns of every shard in one table, cached so that a dataset opens at once."""

import contextlib
import json
import zlib
from collections.abc import Callable, Mapping
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from clipset.store.cells import find_extents
from clipset.store.folder import DatasetFolder
from clipset.store.pages import HEADER_BYTES
from clipset.store.schema import SUMMARY
from clipset.store.shards import ShardError, naming_damage, open_shard
from clipset.store.storage import Location, file_state
from clipset.store.storage.excerpt import Excerpt
from clipset.store.storage.fetching import read_ahead

INDEX = pa.schema(
    [
        *SUMMARY,
        ("shard", pa.string()),
        ("row", pa.int32()),
        ("bytes", pa.int64()),
        ("extents", pa.list_(pa.int64())),
    ]
)
Stamps = Mapping[str, int | str]
"""By a shard's name, what shows that it has changed."""
_STAMPS_KEY = b"c2v.shard_sizes"
_FOOTER_GUESS_BYTES = 256 << 10  # Enough for a shard of about fifty rows.


def read_index(dataset: DatasetFolder) -> pa.Table:
    """Every row of every shard, oldest first. Shards that the cache lacks are read."""
    return _read(dataset)[0]


def update_index(dataset: DatasetFolder) -> pa.Table:
    """`read_index`, which also saves it. The dataset's lock must be held."""
    index, unsaved = _read(dataset)
    if unsaved is not None:
        save_index(dataset, index, unsaved)
    return index


def extend_index(dataset: DatasetFolder, known: list[pa.Table]) -> pa.Table:
    """`update_index`, which need not read the shards whose rows are `known`, in their order."""
    index, files = pa.concat_tables([INDEX.empty_table(), *known]), dataset.shard_files()
    names = set(pc.unique(index["shard"]).to_pylist())
    index = _completed(index, names, files, index_shard)
    save_index(dataset, index, _stamps(files, index))
    return index


def save_index(dataset: DatasetFolder, index: pa.Table, stamps: Stamps) -> None:
    schema = INDEX.with_metadata({_STAMPS_KEY: json.dumps(stamps)})
    with dataset.writing(dataset.index) as file, pa.ipc.new_file(file, schema) as writer:
        writer.write_table(index)


def cached_index(dataset: DatasetFolder) -> pa.Table:
    """The index as it was last saved; empty if it is missing or unfit."""
    with contextlib.suppress(OSError, pa.ArrowException):  # The shards are the truth.
        found = pa.ipc.open_file(pa.py_buffer(dataset.index.read_bytes())).read_all()
        if found.schema == INDEX:
            return found
    return INDEX.empty_table()


def _read(dataset: DatasetFolder) -> tuple[pa.Table, Stamps | None]:
    """The index, and the shards' stamps unless the cache is up to date."""
    cached, files = cached_index(dataset), dataset.shard_files()
    saved, index_once = _saved_stamps(cached), cache(index_shard)
    # A writer may replace shards meanwhile, so a result counts once the listing stays the same.
    while True:
        try:
            if (stamps := _stamps(files, cached)) == saved:
                return cached, None
            # A shard that was cut short after it was indexed is read again, which names it.
            known = {name for name, stamp in (saved or {}).items() if stamps.get(name) == stamp}
            index = _completed(cached, known, files, index_once)
            stamps |= _stamps([file for file in files if file.name not in known], index)
        except (ShardError, FileNotFoundError):
            if (now := dataset.shard_files()) == files:
                raise
        else:
            if (now := dataset.shard_files()) == files:
                return index, stamps
        files = now


def _stamps(files: list[Location], index: pa.Table) -> dict[str, int | str]:
    """A size survives copying. But whoever has rewritten a shard may do so again, to that size."""
    has_no_extents = pc.equal(pc.list_value_length(index["extents"]), 0)
    rewritten = set(index["shard"].filter(has_no_extents).to_pylist())
    return {
        file.name: str(file_state(file)) if file.name in rewritten else file.stat().st_size
        for file in files
    }


def _saved_stamps(cached: pa.Table) -> Stamps | None:
    with contextlib.suppress(KeyError, ValueError):
        return json.loads((cached.schema.metadata or {})[_STAMPS_KEY])
    return None


def _completed(
    cached: pa.Table, known: set[str], files: list[Location], read: Callable[[Location], pa.Table]
) -> pa.Table:
    is_known = pc.is_in(cached["shard"], pa.array(known, pa.string()))
    cached = cached if pc.all(is_known).as_py() else cached.filter(is_known)  # That is a copy.
    lacking = [file for file in files if file.name not in known]
    fresh = read_ahead(read, lacking, lacking[0]) if lacking else ()
    index = pa.concat_tables([cached, *fresh]).combine_chunks()
    is_in_order = not known or not lacking or max(known) < lacking[0].name
    return index if is_in_order else index.sort_by("shard")


def index_shard(path: Location) -> pa.Table:
    """The extents are empty where another program has rewritten the shard."""
    with naming_damage(path):
        excerpt = _fetch_footer(path)
        shard = open_shard(path, excerpt.view)
        groups = [shard.metadata.row_group(number) for number in range(shard.num_row_groups)]
        if extents := find_extents(shard):
            starts = [group.column(0).data_page_offset for group in groups]
            excerpt.fetch((start, row[0]) for start, row in zip(starts, extents, strict=True))
            summary = shard.columns(SUMMARY.names)
            for start, row in zip(starts, extents, strict=True):
                row += start, zlib.crc32(excerpt.view[start : row[0]])
        else:
            summary = open_shard(path).columns([*SUMMARY.names, "format_version"])
            summary, extents = summary.select(SUMMARY.names), [[]] * shard.group_starts[-1]
        sizes = [g.total_byte_size // g.num_rows for g in groups for _ in range(g.num_rows)]
        places = [[path.name] * len(sizes), list(range(len(sizes))), sizes, extents]
        # Each row comes as a chunk of its own, which takes many times its size.
        return pa.table([*summary.columns, *places], schema=INDEX).combine_chunks()


def _fetch_footer(path: Location) -> Excerpt:
    size = path.stat().st_size
    excerpt = Excerpt(path, 0, size)
    excerpt.fetch([(0, HEADER_BYTES), (size - _FOOTER_GUESS_BYTES, size)])
    footer_size = int.from_bytes(excerpt.view[-8:-4], "little")
    if excerpt.view[-4:] == b"PAR1":
        excerpt.fetch([(size - 8 - footer_size, size - _FOOTER_GUESS_BYTES)])
    return excerpt
