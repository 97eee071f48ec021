"""Reading one large cell of a shard straight from its bytes.

A Parquet library parses the footer, which describes every row, and then copies the whole cell.
Training picks a few frames from any of thousands of shards, so the index keeps each cell's place.
In a shard that another program has rewritten, cells have no such place, and pyarrow reads them.
"""

import zlib
from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import fdcomp
from clipset.store.pages import cell_values
from clipset.store.schema import BLOBS, SCHEMA, SUMMARY
from clipset.store.shards import Shard, ShardError, naming_damage, open_shard
from clipset.store.storage import Location, file_state
from clipset.store.storage.excerpt import Excerpt

Key = tuple[str, str]
"""A row's id and digest. A new annotation under the same id has another digest."""

CELLS = tuple(name for name in SCHEMA.names if name not in (*SUMMARY.names, "format_version"))
# An fdc file has a header at its start, and an index and a footer at its end.
_EDGE_BYTES, _INDEX_BYTES_A_FRAME = 1024, 8


def find_extents(shard: Shard) -> list[list[int]] | None:
    """For each row, the offset and size of each of its `CELLS`. None unless c2v laid it out."""
    if not shard.has_own_pages or shard.schema_arrow.names[: len(SCHEMA)] != SCHEMA.names:
        return None
    # `shard.schema` would tie the footer, which is large, into a cycle that only `gc` frees.
    columns = pq.ParquetSchema(shard.metadata)
    # A further column may have a dot in its name, so the first leaf of a name counts.
    leaves = {each.path.partition(".")[0]: leaf for leaf, each in [*enumerate(columns)][::-1]}
    extents = []
    for group in map(shard.metadata.row_group, range(shard.num_row_groups)):
        chunks = [group.column(leaves[name]) for name in CELLS]
        # Asking for the codec would abort the process where a damaged footer has an unknown one.
        is_packed = any(
            c.total_compressed_size != c.total_uncompressed_size or c.has_dictionary_page
            for c in chunks
        )
        if is_packed or group.num_rows != 1:
            return None
        extents.append([n for c in chunks for n in (c.data_page_offset, c.total_compressed_size)])
    return extents


class Cells:
    """The cells of one row. The small ones lie together, and take one request.

    After those of `find_extents`, the index has the row's start and the checksum of its summary.
    """

    def __init__(self, shard: Location, extents: Sequence[int]) -> None:
        self._shard, self._extents = shard, extents

    def read(self, name: str) -> memoryview:
        """The bytes of a blob or string, or a list's numbers end to end; empty for a null."""
        offset, size = extent(self._extents, name)
        with naming_damage(self._shard):
            if name not in BLOBS:
                page = memoryview(self._small)[offset - self._extents[0] :][:size]
            else:
                page = self._fetch(offset, size)
            return cell_values(page, name)

    def read_frames(self, name: str, frames: Sequence[int], frame_count: int) -> memoryview:
        """An fdcomp file, of which only these frames may have been read."""
        offset, size = extent(self._extents, name)
        with naming_damage(self._shard):
            page = Excerpt(self._shard, offset, size)
            if page.is_best_read_whole(len(frames) / frame_count):
                return self.read(name)
            index_start = size - _EDGE_BYTES - _INDEX_BYTES_A_FRAME * frame_count
            page.fetch([(0, _EDGE_BYTES), (index_start, size)])
            blob = cell_values(page.view, name, check=False)
            ranges, start = fdcomp.byte_ranges(blob, frames), size - len(blob)
            if ranges is None:  # Only fdc has frames that are read and checked by themselves.
                return self.read(name)
            page.fetch((start + first, start + end) for first, end in ranges)
        return blob

    @cached_property
    def _small(self) -> bytes:
        first, (end, _) = self._extents[0], extent(self._extents, BLOBS[0])
        start, checksum = self._extents[2 * len(CELLS) :] or (first, 0)  # 0.2.0 saved neither.
        row = self._fetch(start, end - start)
        # Clips of one length have small cells of one size, so another's would pass as whole.
        if zlib.crc32(row[: first - start]) != checksum:
            raise ValueError("a row is not the one that the index describes")
        return bytes(row[first - start :])

    def _fetch(self, offset: int, size: int) -> memoryview:
        excerpt = Excerpt(self._shard, offset, size)
        excerpt.fetch([(0, size)])
        return excerpt.view


class RewrittenCells:
    """The cells of one row of a shard that another program has rewritten."""

    def __init__(self, shard: Location, key: Key) -> None:
        self._shard, self._key = shard, key

    def read(self, name: str) -> memoryview:
        with naming_damage(self._shard):
            state = file_state(self._shard)
            if (place := _places(self._shard, state).get(self._key)) is None:
                raise ShardError(f"{self._shard}: no longer holds the clip {self._key[0]}")
            cell = _row_group(self._shard, state, place[0])(name)[place[1]]
        if not cell.is_valid:
            return memoryview(b"")
        if not pa.types.is_list(cell.type):
            return memoryview(cell.as_buffer().to_pybytes())
        is_nested = pa.types.is_list(cell.type.value_type)
        return memoryview(
            (cell.values.flatten() if is_nested else cell.values).to_numpy().tobytes()
        )

    def read_frames(self, name: str, frames: Sequence[int], frame_count: int) -> memoryview:
        return self.read(name)


def keys_of(rows: pa.Table) -> list[Key]:
    digests = pc.struct_field(rows["origin"], "digest")
    return list(zip(rows["id"].to_pylist(), digests.to_pylist(), strict=True))


@lru_cache(64)
def _places(path: Location, _state: object) -> dict[Key, tuple[int, int]]:
    """Each row's group, and its number there."""
    with open_shard(path) as shard:
        groups = (shard.columns(["id", "origin"], n) for n in range(shard.num_row_groups))
        return {key: (n, i) for n, rows in enumerate(groups) for i, key in enumerate(keys_of(rows))}


# A group may be a whole shard. Keeping the last one lets its clips be read in turn.
@lru_cache(1)
def _row_group(path: Location, _state: object, group: int) -> Callable[[str], pa.ChunkedArray]:
    return cache(lambda name: open_shard(path).columns([name], group)[name])


def extent(extents: Sequence[int], name: str) -> tuple[int, int]:
    """The offset and size of one of a row's cells."""
    position = 2 * CELLS.index(name)
    return extents[position], extents[position + 1]
