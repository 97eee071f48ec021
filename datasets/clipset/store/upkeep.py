"""Bringing the shards up to date, so that any Parquet reader sees what `clipset` does."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache, partial

import pyarrow as pa
import pyarrow.compute as pc

from clipset.store.collection import ClipSet
from clipset.store.erasing import erase
from clipset.store.folder import DatasetFolder, read_records
from clipset.store.index import index_shard, update_index
from clipset.store.mending import find_mends, later_captions
from clipset.store.removals import read_unfinished
from clipset.store.rewriting import Change, rewrite
from clipset.store.shards import ShardWriter, open_shard
from clipset.store.storage import Location, files_in
from clipset.store.storage.writing import remove
from clipset.support.terminal import counted, printable

_OPEN_SHARDS = 8


def tidy(dataset: DatasetFolder, say: Callable[[str], None] = lambda _: None) -> pa.Table:
    """Finish what writers left undone, and return the index. The dataset's lock must be held.

    It may be interrupted anywhere: the next call goes on from there.
    """
    index = update_index(dataset)  # First, since it proves that the latest revisions are whole.
    removals = read_unfinished(dataset).removals
    for *outdated, _ in dataset.shard_revisions():
        for shard in outdated:
            dataset.remove_shard(shard.name, keep_in=None if removals else dataset.replaced)
    if removals:
        say(f"Finishing the removal of {counted(len(removals), 'clip')}.")
        index = erase(dataset, index, removals)
    captions = [*later_captions(dataset), *read_records(dataset.pending_captions)]
    mends = find_mends(index, captions)
    for clash in mends.clashes:
        say(printable(f"{clash.description}. The first is now {clash.new_id}."))
    if changes := {**mends.labels, **dict.fromkeys(mends.repeats)}:
        rewrite(dataset, index, changes)
        index = update_index(dataset)
    for log in (dataset.captions, dataset.pending_captions):
        dataset.remove_log(log)
    if pending := files_in(dataset.pending, ".parquet"):
        _put_in_place(dataset, index, pending)
        index = update_index(dataset)
    return index


def changed_clips(clips: ClipSet, changes: Mapping[int, Change]) -> ClipSet:
    """The clips after changing those at these positions. The dataset's lock must be held."""
    if not changes:
        return clips
    rewrite(clips.dataset, clips.table, changes)
    return ClipSet.from_index(clips.dataset, update_index(clips.dataset))


@contextmanager
def afterwards(finish: Callable[[], object]) -> Iterator[None]:
    """Finish however the block ends. If both fail, the block's error is the one that counts."""
    try:
        yield
    except BaseException:
        with suppress(Exception):
            finish()
        raise
    finish()


def _put_in_place(dataset: DatasetFolder, index: pa.Table, pending: list[Location]) -> None:
    """Each pending row goes where the row with its id is, so no id is ever there twice."""
    positions = {clip_id: position for position, clip_id in enumerate(index["id"].to_pylist())}
    digests = pc.struct_field(index["origin"], "digest").to_pylist()
    opened, writer = lru_cache(_OPEN_SHARDS)(open_shard), ShardWriter(dataset)

    def read(path: Location, number: int) -> pa.Table:
        return opened(path).row(number)

    changes: dict[int, Change] = {}
    for path in pending:
        for row in index_shard(path).select(["id", "origin", "row"]).to_pylist():
            if (position := positions.get(row["id"])) is None:
                writer.add(read(path, row["row"]))
            elif digests[position] != row["origin"]["digest"]:
                changes[position] = partial(read, path, row["row"])
    writer.roll()
    rewrite(dataset, index, changes)
    for path in pending:
        remove(path)
