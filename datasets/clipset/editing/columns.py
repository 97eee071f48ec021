"""Writing the user's own columns. Each change appears whole, and a job may run meanwhile."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from clipset.curation.columns import taken_names
from clipset.errors import InputError
from clipset.store.attached import change_columns, rows_for
from clipset.store.collection import ClipSet
from clipset.store.removals import RemovedClipError, read_removals


def set_columns(
    clips: ClipSet, table: pa.Table | Mapping[str, Sequence[Any]], replace: bool = False
) -> None:
    """Store the values of `table`, whose column `id` names some of the `clips`, each once.

    A null clears a value. Other clips keep theirs, unless `replace` starts these columns anew.
    """
    given = _checked(clips, pa.table(table))

    def updated(stored: pa.Table) -> pa.Table:
        _refuse_removed(clips, given["id"].to_pylist())
        ids = pc.unique(pa.chunked_array([*stored["id"].chunks, *given["id"].chunks], pa.string()))
        ids = ids.sort()
        old, new, is_given = rows_for(stored, ids), rows_for(given, ids), pc.is_in(ids, given["id"])
        columns = dict(zip(old.column_names, old.columns, strict=True))
        spelling = {name.lower(): name for name in columns}  # SQL ignores case.
        for name, values in zip(new.column_names, new.columns, strict=True):
            name = spelling.get(name.lower(), name)
            if name in columns and not replace:
                values = _overlaid(name, columns[name], values, is_given)
            columns[name] = values
        return pa.table({"id": ids} | columns)

    change_columns(clips.dataset, updated)
    clips.reread_columns()


def drop_columns(clips: ClipSet, names: Iterable[str]) -> None:
    unwanted = list(dict.fromkeys(names))

    def without(stored: pa.Table) -> pa.Table:
        attached = stored.column_names[1:]
        if missing := [name for name in unwanted if name not in attached]:
            raise InputError(
                f"{clips.dataset.root}: has no attached column named {missing[0]} "
                f"(it has {', '.join(attached) or 'none'})"
            )
        return stored.drop_columns(unwanted)

    change_columns(clips.dataset, without)
    clips.reread_columns()


def _refuse_removed(clips: ClipSet, ids: list[str]) -> None:
    """They may have been removed since `clips` was opened."""
    wanted = set(ids)
    for each in read_removals(clips.dataset):
        if each.id in wanted and clips[each.id].digest == each.digest:
            raise RemovedClipError(f"{clips.dataset.root}: the clip {each.id} has been removed")


def _checked(clips: ClipSet, table: pa.Table) -> pa.Table:
    """With `id` first, and each column in its plainest type."""
    ids, taken, seen = table["id"].cast(pa.string()), taken_names(clips), set()
    if unknown := [clip_id for clip_id in ids.to_pylist() if clip_id not in clips]:
        raise InputError(f"{clips.dataset.root}: has no clip {unknown[0]}")
    if pc.count_distinct(ids).as_py() < len(ids):
        raise InputError("the table has several rows for one clip")
    columns = {"id": ids}
    for name, values in zip(table.column_names, table.columns, strict=True):
        if name == "id":
            continue
        if name.lower() in taken:
            raise InputError(f"c2v has a column or layer named {name} already; rename yours")
        if not name.strip() or name.lower() in seen:
            raise InputError(f"each column needs a name of its own, which {name!r} is not")
        seen.add(name.lower())
        columns[name] = _plain(name, values)
    return pa.table(columns)


def _plain(name: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
    if (kind := _plain_type(values.type)) is None:
        raise InputError(f"the column {name} holds {values.type}, not numbers, text or lists")
    try:
        values = values.cast(kind)
    except pa.ArrowInvalid:  # Hashes of 64 bits, without a sign.
        values = values.cast(pa.string())
    # SQL takes NaN to be greater than every number.
    return pc.if_else(pc.is_nan(values), None, values) if kind == pa.float64() else values


def _plain_type(kind: pa.DataType) -> pa.DataType | None:
    is_a = pa.types
    if is_a.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if is_a.is_list(kind) or is_a.is_large_list(kind) or is_a.is_fixed_size_list(kind):
        return (inner := _plain_type(kind.value_type)) and pa.list_(inner)
    if is_a.is_integer(kind):
        return pa.int64()
    if is_a.is_floating(kind) or is_a.is_decimal(kind):
        return pa.float64()
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        return pa.string()
    return kind if is_a.is_boolean(kind) or is_a.is_temporal(kind) or is_a.is_null(kind) else None


def _overlaid(
    name: str, old: pa.ChunkedArray, new: pa.ChunkedArray, is_given: pa.Array
) -> pa.ChunkedArray:
    is_all_new = not pc.any(pc.and_not(old.is_valid(), is_given)).as_py()
    if is_all_new and not pa.types.is_null(new.type):
        return new
    try:
        both = [pa.table({name: old}), pa.table({name: new})]
        values = pa.concat_tables(both, promote_options="permissive")[name]
    except pa.ArrowException:
        raise InputError(
            f"the column {name} holds {old.type}, and the new values are {new.type}; "
            "--replace starts it anew"
        ) from None
    return pc.if_else(is_given, values[len(old) :], values[: len(old)])
