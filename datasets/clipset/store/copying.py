"""Copying a shard with some rows changed or left out, as plain bytes wherever that can be done."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clipset.store.folder import DatasetFolder
from clipset.store.footer import MARK, Splice, without_rows
from clipset.store.index import INDEX
from clipset.store.rewriting import Labels, relabelled, write_rows_to
from clipset.store.shards import open_shard
from clipset.store.storage import Location
from clipset.store.storage.copying import copy_range, read_range

Edits = Mapping[int, Labels | None]
"""New labels by a row's number in its shard, or None to leave it out."""

_TRAILER_BYTES = 4 + len(MARK)


def copy_shard(
    source: Location, index: pa.Table, edits: Edits, dataset: DatasetFolder, path: Location
) -> pa.Table:
    """Write what is left of `source` to `path`, which may be the same. The lock must be held.

    `index` has the source's rows. Returns the copy's, or none where they must be read from it.
    """
    kept = [row for row in range(len(index)) if edits.get(row, {}) is not None]
    is_own = pc.all(pc.list_value_length(index["extents"]).cast(pa.bool_())).as_py()
    if not edits:
        copy_file(source, dataset, path)
        return _moved(index, path, np.zeros(len(index), int)) if is_own else INDEX.empty_table()
    if is_own and not any(edits.values()) and (splice := _splice(source, edits)):
        with dataset.writing(path) as file:
            _copy(source, [(0, len(MARK)), *splice.ranges], file)
            file.write(splice.ending)
        starts, ends = np.transpose(splice.ranges)
        return _moved(index.take(kept), path, len(MARK) + np.cumsum(ends - starts) - ends)
    with open_shard(source) as shard:
        rows = (relabelled(shard.row(row), edits.get(row) or {}) for row in kept)
        write_rows_to(dataset, path, rows)
    return INDEX.empty_table()


def copy_file(source: Location, dataset: DatasetFolder, path: Location) -> None:
    with dataset.writing(path) as file:
        copy_range(source, 0, source.stat().st_size, file)


def by_shard(index: pa.Table) -> Iterator[tuple[str, int, pa.Table]]:
    """Each shard's name, the position of its first row in the index, and its rows."""
    starts = np.flatnonzero(index["row"].to_numpy() == 0).tolist()
    for start, end in zip(starts, [*starts[1:], len(index)], strict=False):
        yield index["shard"][start].as_py(), start, index.slice(start, end - start)


def _splice(source: Location, edits: Edits) -> Splice | None:
    end = source.stat().st_size - _TRAILER_BYTES
    size = int.from_bytes(read_range(source, end, end + 4), "little")
    footer = read_range(source, max(0, end - size), end)
    with suppress(ValueError):
        return without_rows(footer, end - size, {row for row in edits if edits[row] is None})
    return None


def _copy(source: Location, ranges: Iterable[tuple[int, int]], file: IO[bytes]) -> None:
    joined: list[list[int]] = []
    for start, end in ranges:
        if joined and joined[-1][1] == start:
            joined[-1][1] = end
        else:
            joined.append([start, end])
    for start, end in joined:
        copy_range(source, start, end, file)


def _moved(index: pa.Table, path: Location, shifts: np.ndarray) -> pa.Table:
    """These rows, as all those of `path`. Offsets stand at the even places of their extents."""
    extents = index["extents"].combine_chunks().flatten().to_numpy().reshape(len(index), -1).copy()
    extents[:, ::2] += shifts[:, None]
    columns = {
        "shard": [path.name] * len(index),
        "row": np.arange(len(index), dtype=np.int32),
        "extents": pa.FixedSizeListArray.from_arrays(extents.ravel(), extents.shape[1]),
    }
    return pa.table({name: index[name] for name in INDEX.names} | columns).cast(INDEX)
