"""Reading the tables that people bring: CSV as spreadsheets save it, JSON Lines and Parquet."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from clipset.errors import InputError
from clipset.store.storage import Location, locate, path_or_file
from clipset.support.names import TABLE_SUFFIXES, stem_and_suffix
from clipset.support.text import numbered_lines, read_text

# A million rows with a paragraph each.
MAX_BYTES = 1 << 30
PATH_COLUMNS = ("path", "file_path", "video_path", "file_name", "filename", "file", "video")
_HEADER_WITHIN_LINES = 20
# As programs print numbers. So 007, 1e5 and twenty digits in a row are names.
_WHOLE = re.compile(r"-?(0|[1-9]\d{0,17})", re.ASCII)
_REAL = re.compile(r"-?((0|[1-9]\d{0,17})(\.\d+)?|\.\d+)([eE][-+]\d+)?|-?inf", re.ASCII)
_WITH_COMMA = re.compile(r"-?\d*,\d+([eE][-+]\d+)?", re.ASCII)
_WITH_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}", re.ASCII)
MISSING = frozenset({"nan", "na", "n/a", "#n/a", "null", "none"})

_Columns = list[tuple[str, Any]]


@dataclass(frozen=True)
class Table:
    path: Location
    columns: pa.Table
    lines: Sequence[int] | None = None
    """In a text file, the line on which each row starts."""

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        return f"{self.path}, " + (f"line {self.lines[row]}" if self.lines else f"row {row + 1}")

    def values(self, name: str) -> list[Any]:
        """A column's cells: None for an empty one, and for all of a column that is not there."""
        is_there = name in self.columns.column_names
        return self.columns[name].to_pylist() if is_there else [None] * len(self.columns)


def read_table(path: str | Location, keys: Sequence[str], text: Collection[str] = ()) -> Table:
    """A table that has at least one of the columns `keys`.

    Those and the columns in `text` are always strings, and are found whatever the case of their
    names. Any other column of a CSV file holds numbers or booleans if all of its cells do.
    """
    file = locate(path)
    if (suffix := stem_and_suffix(file.name)[1]) not in TABLE_SUFFIXES:
        raise InputError(f"{file}: not a table; save it as .csv, .jsonl or .parquet")
    is_csv, decimal_mark, lines = suffix in (".csv", ".tsv"), ".", None
    try:
        if is_csv:
            columns, lines, decimal_mark = _read_csv(file, keys)
        elif suffix == ".parquet":
            stored = pq.ParquetFile(path_or_file(file)).read()
            columns = list(zip(stored.column_names, stored.columns, strict=True))
        else:
            columns, lines = _read_json_lines(file)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{file}: {getattr(error, 'strerror', None) or error}") from None
    known = {*keys, *text}
    arrays: dict[str, pa.Array | pa.ChunkedArray] = {}
    for written, cells in columns:
        name = written.strip().lower() if written.strip().lower() in known else written.strip()
        if name.lower() in map(str.lower, arrays):
            raise InputError(f"{file}: has two columns named {name}")
        try:
            if name in known:
                arrays[name] = _as_text(cells)
            else:
                arrays[name] = _typed(cells, decimal_mark) if is_csv else _as_array(cells)
        except (pa.ArrowException, ValueError, OverflowError) as error:
            raise InputError(f"{file}: the column {name} cannot be read: {error}") from None
    if not arrays.keys() & keys:
        raise _no_key(file, keys)
    return Table(file, pa.table(arrays), lines)


def _no_key(file: Location, keys: Sequence[str]) -> InputError:
    others = f" (or {', '.join(keys[1:])})" if keys[1:] else ""
    return InputError(f"{file}: needs a column named {keys[0]}{others}")


def _read_csv(file: Location, keys: Sequence[str]) -> tuple[_Columns, list[int], str]:
    """The header is the first line that names a key, and its separator is the file's."""
    text = io.StringIO(read_text(file, MAX_BYTES))
    for above in range(_HEADER_WITHIN_LINES):  # noqa: B007 (counts the lines passed)
        start, line = text.tell(), text.readline()
        if any(cell.strip(' "\n').lower() in keys for cell in re.split("[,;\t]", line)):
            break
    else:
        raise _no_key(file, keys)
    marks = Counter(re.findall("[,;\t]", re.sub('"[^"]*"', "", line)))
    separator = max(",;\t", key=marks.__getitem__)
    text.seek(start)
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    rows, lines, number = [], [], above + 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                rows.append(cells)
                lines.append(number)
            number = above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{file}, line {number}: its quotes do not pair up ({error})") from None
    header = rows[0]
    width = max(place for place, name in enumerate(header, 1) if name) if any(header) else 0
    for row, number in zip(rows, lines, strict=True):
        if any(row[width:]):
            raise InputError(
                f"{file}, line {number}: has more cells than the header has names; "
                f"put quotes around a cell that holds {separator!r}"
            )
        row += [""] * (width - len(row))
    # A first column without a name is the row number that pandas and R write.
    named = [(name, place) for place, name in enumerate(header) if name]
    columns = [(name, [row[place] or None for row in rows[1:]]) for name, place in named]
    cells_of_all = (cell for row in rows for cell in row)
    has_commas = separator == ";" and any(map(_WITH_COMMA.fullmatch, cells_of_all))
    return columns, lines[1:], "," if has_commas else "."


def _read_json_lines(file: Location) -> tuple[_Columns, list[int]]:
    rows, lines = [], numbered_lines(read_text(file, MAX_BYTES))
    for number, line in lines:
        try:
            rows.append(json.loads(line))
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise InputError(f"{file}, line {number}: not JSON ({cause})") from None
        if not isinstance(rows[-1], dict):
            raise InputError(f'{file}, line {number}: expected {{"column": value, ...}}')
    names = dict.fromkeys(name for row in rows for name in row)
    return [(name, [row.get(name) for row in rows]) for name in names], [n for n, _ in lines]


def _as_array(cells: Any) -> pa.Array | pa.ChunkedArray:
    return cells if isinstance(cells, pa.ChunkedArray) else pa.array(cells)


def _as_text(cells: Any) -> pa.Array:
    values = cells.to_pylist() if isinstance(cells, pa.ChunkedArray) else cells
    return pa.array(map(_cell_text, values), pa.string())


def _cell_text(value: object) -> str | None:
    if isinstance(value, list):  # Of several captions the first counts.
        value = value[0] if value else None
    if isinstance(value, dict | list | bytes):
        raise ValueError(f"{str(value)[:40]} is not text")
    if isinstance(value, float):  # A column of whole numbers with a gap is saved as floats.
        value = None if value != value else int(value) if value.is_integer() else value
    return None if value is None else str(value).strip() or None


def _typed(cells: list[str | None], decimal_mark: str) -> pa.Array:
    filled = {cell for cell in cells if cell and cell.lower() not in MISSING}
    if decimal_mark == "," and any(map(_WITH_THOUSANDS.fullmatch, filled)):
        return pa.array(cells, pa.string())  # Among decimal commas, 1.200 may be 1200.
    values: dict[str | None, object]
    if filled and all(cell.lower() in ("true", "false") for cell in filled):
        values = {cell: cell.lower() == "true" for cell in filled}
    elif filled and all(map(_WHOLE.fullmatch, filled)):
        values = {cell: int(cell) for cell in filled}
    elif filled and all(_REAL.fullmatch(cell.replace(decimal_mark, ".")) for cell in filled):
        values = {cell: float(cell.replace(decimal_mark, ".")) for cell in filled}
    else:
        return pa.array(cells, pa.string())
    return pa.array([values.get(cell) for cell in cells])
