"""The rows of a manifest: a table that lists inputs, with what is known about each."""

import json
import os
import posixpath
import re
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

from clipset.errors import InputError
from clipset.formats.reading.source import SPLITS, Source
from clipset.store.storage import Location, ObjectPath, is_url, locate
from clipset.support.names import as_id
from clipset.support.tables import MISSING, PATH_COLUMNS, read_table
from clipset.support.text import one_line

_KNOWN = ("id", "caption", "split", "start", "end")
_SPLIT_NAMES = {name: name for name in (*SPLITS, "valid", "dev", "eval")}
_SPLIT_NAMES |= {"training": "train", "testing": "test"}
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+(?:[.,]\d*)?(?:e[-+]?\d+)?|[.,]\d+) ?s?", re.I)


@dataclass(frozen=True, slots=True)
class Entry:
    place: str
    """Its row, for a message."""
    path: Location
    id: str | None
    caption: str | None
    split: str | None
    start: float | None
    end: float | None
    columns: dict[str, object]

    def applied_to(self, source: Source, is_alone: bool) -> Source:
        """One of the sources that its path holds, with what the row says."""
        source = replace(
            source,
            start=self.start,
            end=self.end,
            caption=self.caption,
            split=self.split,
            columns=self.columns,
        )
        if self.id:
            return replace(source, id=self.id if is_alone else f"{self.id}/{source.id}")
        if source.span:
            end = "end" if self.end is None else f"{self.end:.10g}"
            return replace(source, id=f"{source.id}_{self.start or 0:.10g}-{end}")
        return source


def read_manifest(file: Location) -> list[Entry]:
    """Its rows. A mistake in any of them refuses the whole, before work is spent."""
    table = read_table(file, PATH_COLUMNS, _KNOWN)
    names = table.columns.column_names
    key = next(name for name in PATH_COLUMNS if name in names)
    further = (name for name in names if name and name not in (key, *_KNOWN))
    others = {name: _storable(table.values(name)) for name in further}
    entries = []
    for row, cells in enumerate(zip(*map(table.values, (key, *_KNOWN)), strict=True)):
        path, clip_id, caption, split, start, end = cells
        try:
            if path is None:
                raise InputError(f"its {key} is empty")
            start, end = _seconds(start), _seconds(end)
            if end is not None and end <= (start or 0):
                raise InputError(f"its end, {end:g} s, is not after its start")
            split = _split(split)
            columns = {name: values[row] for name, values in others.items()}
            labels = (
                clip_id and as_id(clip_id),
                caption and one_line(caption),
                split,
                start,
                end,
                columns,
            )
            entries.append(Entry(table.place(row), _resolved(path, file.parent), *labels))
        except InputError as error:
            raise InputError(f"{table.place(row)}: {error}") from None
    if not entries:
        raise InputError(f"{file}: has no rows")
    return entries


def _storable(cells: list[object]) -> list[object]:
    """A column of objects or bytes becomes JSON text, since a dataset's columns hold neither."""

    def is_plain(cell: object) -> bool:
        if isinstance(cell, list):
            return all(map(is_plain, cell))
        return not isinstance(cell, dict | tuple | bytes)

    if is_plain(cells):
        return cells
    return [None if c is None else json.dumps(c, ensure_ascii=False, default=str) for c in cells]


def _split(cell: str | None) -> str | None:
    """All but train is held out, so a slip of the pen must not pass."""
    if cell is None or cell.lower() in MISSING:
        return None
    if cell.lower() not in _SPLIT_NAMES:
        raise InputError(
            f"the split {cell[:40]!r} is not train, val or test; rename the column to keep others"
        )
    return _SPLIT_NAMES[cell.lower()]


def _seconds(cell: str | None) -> float | None:
    if cell is None or cell.lower() in MISSING:
        return None
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        raise InputError(f"the comma in the time {cell} is ambiguous; write a point or nothing")
    if not (time := _TIME.fullmatch(cell)):
        raise InputError(f"{cell[:40]!r} is no time; write seconds, as in 83.5, or 1:23.5")
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in time.groups("0"))
    return round(3600 * hours + 60 * minutes + seconds, 6)


def _resolved(written: str, folder: Location) -> Location:
    if is_url(written):
        return locate(written)
    written = os.path.expanduser(written.replace("\\", "/"))  # noqa: PTH111 (that one can raise)
    if isinstance(folder, ObjectPath) and not written.startswith("/"):
        key = posixpath.normpath(f"/{folder.key}/{written}").lstrip("/")
        return ObjectPath(folder.scheme, folder.bucket, key)
    path = Path(os.path.normpath(posixpath.join(str(folder), written)))
    if written.isascii():
        return path
    # macOS decomposes accents.
    forms = (unicodedata.normalize("NFC", str(path)), unicodedata.normalize("NFD", str(path)))
    return next(filter(os.path.exists, [path, *map(Path, forms)]), path)
