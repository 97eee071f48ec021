"""Reading a clip whose shard has been rewritten since its dataset was opened."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache

from clipset.store.cells import Cells, Key, RewrittenCells, keys_of
from clipset.store.folder import DatasetFolder, ShardName
from clipset.store.index import index_shard
from clipset.store.removals import RemovedClipError, read_removals
from clipset.store.shards import ShardError
from clipset.store.storage import Location, file_state, files_in

_SHARDS_REMEMBERED = 1 << 14


class FollowedCells:
    """The cells of one row, wherever it has gone: in its shard, to a later one or to replaced/."""

    def __init__(self, shard: Location, clip_id: str, digest: str, extents: Sequence[int]) -> None:
        self._key = clip_id, digest
        self._move_to(shard, extents)

    def read(self, name: str) -> memoryview:
        return self._following(lambda cells: cells.read(name))

    def read_frames(self, name: str, frames: Sequence[int], frame_count: int) -> memoryview:
        return self._following(lambda cells: cells.read_frames(name, frames, frame_count))

    def _following(self, read: Callable[[Cells | RewrittenCells], memoryview]) -> memoryview:
        while True:
            try:
                return read(self._cells)
            except ShardError:
                if (state := file_state(self.shard)) is not None:
                    # Another program may have rewritten it under the same name.
                    if (extents := _rows_at(self.shard, state).get(self._key, [])) == self._extents:
                        raise
                    self._move_to(self.shard, extents)
                    continue
            if self._key not in _rows_of(self.shard):  # What is remembered may be out of date.
                self._refuse_removed()
                _rows_of.cache_clear()
                _listing.cache_clear()
            if (place := _rows_of(self.shard).get(self._key)) is None:
                raise ShardError(f"{self.shard}: is gone, and with it the clip {self._key[0]}")
            # An object from a listing would go on saying that it is there.
            self._move_to(place[0].parent / place[0].name, place[1])

    def _refuse_removed(self) -> None:
        dataset = DatasetFolder(self.shard.parent.parent)
        states = file_state(dataset.pending_removal), file_state(dataset.removed)
        if self._key in _removed_keys(dataset, states):
            raise RemovedClipError(f"{dataset.root}: the clip {self._key[0]} has been removed")

    def _move_to(self, shard: Location, extents: Sequence[int]) -> None:
        self.shard, self._extents = shard, extents
        self._cells = Cells(shard, extents) if extents else RewrittenCells(shard, self._key)


@lru_cache(8)
def _removed_keys(dataset: DatasetFolder, _states: object) -> set[Key]:
    return {each.key for each in read_removals(dataset)}


@lru_cache(_SHARDS_REMEMBERED)
def _rows_of(gone: Location) -> dict[Key, tuple[Location, Sequence[int]]]:
    """Where the rows of a deleted shard are now."""
    root, old = gone.parent.parent, ShardName.parse(gone.name)
    files = _heirs(root, old)
    while True:
        try:
            return {key: (file, row) for file in files for key, row in _rows_in(file).items()}
        except ShardError:
            _listing.cache_clear()
            if (now := _heirs(root, old)) == files:
                raise
            files = now


def _heirs(root: Location, old: ShardName) -> list[Location]:
    """Newest first."""
    return [file for name, file in sorted(_listing(root)[old.stem], reverse=True) if name >= old]


@lru_cache(8)
def _listing(root: Location) -> dict[str, list[tuple[ShardName, Location]]]:
    """By stem. The shards are listed first, since a replaced row is saved before it goes."""
    dataset, by_stem = DatasetFolder(root), defaultdict(list)
    for file in (*dataset.shard_files(), *files_in(dataset.replaced, ".parquet")):
        name = ShardName.parse(file.name)
        by_stem[name.stem].append((name, file))
    return by_stem


@lru_cache(64)
def _rows_at(file: Location, _state: object) -> dict[Key, Sequence[int]]:
    return _rows_in(file)


def _rows_in(file: Location) -> dict[Key, Sequence[int]]:
    index = index_shard(file)
    return dict(zip(keys_of(index), index["extents"].to_pylist(), strict=True))
