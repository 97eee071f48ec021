"""Reading a clip whose shard has been rewritten since its dataset was opened."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import pyarrow.compute as pc

from clipset.cells import Cells
from clipset.index import index_shard
from clipset.output import Output, ShardName
from clipset.shards import ShardError
from clipset.storage import Location, files_in

Key = tuple[str, str]
"""A row's id and digest. A new annotation under the same id has another digest."""

_SHARDS_REMEMBERED = 1 << 14


class FollowedCells:
    """The cells of one row, wherever it has gone: to a later revision, or to meta/replaced."""

    def __init__(self, shard: Location, clip_id: str, digest: str, extents: Sequence[int]) -> None:
        self.shard, self._key, self._cells = shard, (clip_id, digest), Cells(shard, extents)

    def read(self, name: str) -> memoryview:
        return self._following(partial(Cells.read, name=name))

    def read_frames(self, name: str, frames: Sequence[int], frame_count: int) -> memoryview:
        return self._following(lambda cells: cells.read_frames(name, frames, frame_count))

    def _following(self, read: Callable[[Cells], memoryview]) -> memoryview:
        while True:
            try:
                return read(self._cells)
            except ShardError:
                if self.shard.is_file():
                    raise
            if (place := _rows_of(self.shard).get(self._key)) is None:
                _rows_of.cache_clear()  # The shard may be restored.
                raise ShardError(f"{self.shard}: is gone, and with it the clip {self._key[0]}")
            self.shard, self._cells = place[0], Cells(*place)


@lru_cache(_SHARDS_REMEMBERED)
def _rows_of(gone: Location) -> dict[Key, tuple[Location, Sequence[int]]]:
    """Where the rows of a deleted shard are now."""
    output, old = Output(gone.parent.parent), ShardName.parse(gone.name)
    files = _heirs(output, old)
    while True:
        try:
            return {key: (file, extents) for file in files for key, extents in _rows_in(file)}
        except ShardError:
            if (now := _heirs(output, old)) == files:
                raise
            files = now


def _heirs(output: Output, old: ShardName) -> list[Location]:
    """Newest first. The shards are listed first, since a replaced row is saved before it goes."""
    files = [*output.shard_files(), *files_in(output.replaced, ".parquet")]
    named = ((ShardName.parse(file.name), file) for file in files)
    later = [(name, file) for name, file in named if name.stem == old.stem and name >= old]
    return [file for _, file in sorted(later, reverse=True)]


def _rows_in(file: Location) -> zip:
    index = index_shard(file)
    digests = pc.struct_field(index["origin"], "digest").to_pylist()
    keys = zip(index["id"].to_pylist(), digests, strict=True)
    return zip(keys, index["extents"].to_pylist(), strict=True)
