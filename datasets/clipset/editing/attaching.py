"""`c2v attach`: from a user's table to columns of the dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from clipset.curation.columns import taken_names
from clipset.editing.columns import set_columns
from clipset.errors import InputError
from clipset.store.collection import ClipSet, open_some_clips
from clipset.store.lookup import clips_meant
from clipset.store.storage import Location, ObjectPath
from clipset.support.names import as_id
from clipset.support.tables import Table, read_table
from clipset.support.terminal import counted, format_table, listed, printable


@dataclass(frozen=True)
class Attachment:
    """What `attach` did. It prints as the command's summary."""

    columns: pa.Table
    """The values that were stored, with a row for each clip that the table names."""
    total: int
    """How many clips the dataset holds."""
    unknown: list[str]
    """The table's ids that name no clip."""

    def __str__(self) -> str:
        rows = [
            (name, str(values.type), len(values) - values.null_count)
            for name, values in zip(self.columns.column_names, self.columns.columns, strict=True)
        ]
        share = f"{len(self.columns):,} of {counted(self.total, 'clip')}"
        lines = [f"Attached {counted(len(rows), 'column')} to {share}.", ""]
        lines.append(format_table([("Column", "Type", "Values"), *rows]))
        if self.unknown:
            left_out = f"Left out {counted(len(self.unknown), 'id')} that the dataset lacks"
            lines += ["", printable(f"{left_out}: {listed(self.unknown)}")]
        return "\n".join(lines)


def attach(
    dataset: str | Location,
    table: str | Location | pa.Table | Mapping[str, Sequence[Any]],
    *,
    columns: Sequence[str] = (),
    prefix: str = "",
    replace: bool = False,
) -> Attachment:
    """Add a table's columns to the clips that its column `id` names. No shard changes.

    `table` is a CSV, JSON Lines or Parquet file, or anything that `pyarrow.table` takes.
    The other arguments are the options of `c2v attach`.

    Example:
        clipset.attach("dataset", {"id": ["walk", "kitchen"], "quality": [4, 2]})
    """
    clips = open_some_clips(dataset)
    if isinstance(table, str | Path | ObjectPath):
        given = read_table(table, ["id"])
    else:
        given = Table(Path("table"), pa.table(table))
    values = _chosen_columns(given, clips, columns, prefix)
    rows, unknown = _rows_by_clip(given, values, clips)
    if not rows:
        example = f", such as {unknown[0]}," if unknown else ""
        raise InputError(
            f"{given.path}: none of its ids{example} names a clip, as {clips.ids[0]} does"
        )
    values = values.take(list(rows.values()))
    try:
        set_columns(clips, values.add_column(0, "id", pa.array(rows)), replace)
    except InputError as error:
        raise InputError(f"{given.path}: {error}") from None
    return Attachment(values, len(clips), unknown)


def _chosen_columns(given: Table, clips: ClipSet, wanted: Sequence[str], prefix: str) -> pa.Table:
    present = [name for name in given.columns.column_names if name != "id"]
    if len(present) == given.columns.num_columns or not present:
        raise InputError(f"{given.path}: needs a column named id, and at least one other")
    if missing := [name for name in wanted if name not in present]:
        raise InputError(f"{given.path}: has no column {missing[0]} (it has {listed(present)})")
    names, taken = list(dict.fromkeys(wanted or present)), taken_names(clips)
    if clashing := [prefix + name for name in names if (prefix + name).lower() in taken]:
        raise InputError(
            f"{given.path}: c2v has its own {listed(clashing)}; "
            "choose other columns with --columns, or rename them all with --prefix"
        )
    return given.columns.select(names).rename_columns([prefix + name for name in names])


def _rows_by_clip(
    given: Table, values: pa.Table, clips: ClipSet
) -> tuple[dict[str, int], list[str]]:
    """The row for each clip that has one, and the ids that name none."""
    names = [None if each is None else str(each) for each in given.values("id")]
    meant = clips_meant(clips, filter(None, names))
    own: dict[str, int] = {}
    of_video: dict[str, int] = {}
    for row, name in enumerate(names):
        if not name:
            raise InputError(f"{given.place(row)}: has no id")
        for clip_id in meant[name]:
            first = (own if as_id(name) == clip_id else of_video).setdefault(clip_id, row)
            if first != row and not values.slice(first, 1).equals(values.slice(row, 1)):
                raise InputError(f"{given.place(row)}: gives {clip_id} other values than before")
    return of_video | own, [name for name, ids in meant.items() if not ids]
