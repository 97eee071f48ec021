"""Finding damaged shards, and setting them aside without losing their sound rows."""

from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from clipset.store.cells import find_extents
from clipset.store.folder import DatasetFolder
from clipset.store.index import cached_index
from clipset.store.rewriting import write_successor
from clipset.store.salvage import FoundRow, sound_rows
from clipset.store.schema import SCHEMA
from clipset.store.shards import NewerShardError, ShardError, naming_damage, open_shard
from clipset.store.storage import Location


class Damage(NamedTuple):
    shard: str
    cause: str
    rows_kept: int
    rows_lost: int | None
    """None where neither its footer nor the index says how many it had."""


def set_aside_damaged(dataset: DatasetFolder) -> list[Damage]:
    """Read every shard whole, and move each damaged one to meta/damaged.

    Its sound rows go to a new shard, so that a run redoes only the others. The lock must be held.
    """
    index, found = cached_index(dataset), []
    for *earlier, path in dataset.shard_revisions():
        content = path.read_bytes()  # A file that cannot be read now is not thereby damaged.
        sound = list(sound_rows(content))
        if (fault := _fault(path, content, sound)) is None:
            continue
        had = len(index.filter(pc.equal(index["shard"], path.name)))
        with suppress(ShardError):
            had = had or open_shard(path, content).metadata.num_rows
        if earlier:  # A backup that was cut off may still hold the lost rows, as they were before.
            saved = [each.row["id"] for each in sound]
            older = sound_rows(earlier[-1].read_bytes())
            sound += [each for each in older if each.row["id"] not in saved]
        if sound:
            write_successor(dataset, path, _with_added_columns(sound, path, content))
        dataset.remove_shard(path.name, keep_in=dataset.damaged)
        cause = str(fault).removeprefix(f"{path}: ")
        found.append(
            Damage(path.name, cause, len(sound), max(0, had - len(sound)) if had else None)
        )
    return found


def _with_added_columns(sound: list[FoundRow], path: Location, content: bytes) -> list[pa.Table]:
    """The rows with the user's own values, or with nulls where those are damaged."""
    rows, by_id = [each.row for each in sound], {}
    with suppress(ShardError):  # Only the footer names the columns.
        shard = open_shard(path, content)
        for field in shard.added_fields:
            for group in range(shard.num_row_groups):
                with suppress(ShardError), naming_damage(path):
                    found = shard.columns(["id", field.name], group)
                    by_id[found["id"][0].as_py(), field.name] = found[field.name][:1]
            null = pa.nulls(1, field.type)
            cells = [by_id.get((row["id"][0].as_py(), field.name), null) for row in rows]
            field = field.with_nullable(True)
            rows = [row.append_column(field, cell) for row, cell in zip(rows, cells, strict=True)]
    return rows


def _fault(path: Location, content: bytes, sound: list[FoundRow]) -> ShardError | None:
    """No checksum covers a page's header or the footer, so two ways of reading must agree."""
    try:
        shard = open_shard(path, content)
        with naming_damage(path):
            count = shard.group_starts[-1]
            is_found = [
                _equal(shard.row(number), sound[number : number + 1]) for number in range(count)
            ]
            # Only now: on some damaged footers pyarrow's reader raises, but this aborts.
            extents = find_extents(shard)
            if extents is None and not (sound and count == shard.num_row_groups):
                return None  # Another program wrote it, and only pyarrow can judge it.
            if not all(is_found) or extents != [each.extents for each in sound]:
                raise ValueError("its rows do not agree with its footer")
    except NewerShardError:
        raise
    except ShardError as fault:
        return fault
    return None


def _equal(row: pa.Table, found: list[FoundRow]) -> bool:
    # A score may be NaN, which equals nothing.
    names = [name for name in SCHEMA.names if name != "scores"]
    return any(row.select(names).equals(each.row.select(names)) for each in found)
