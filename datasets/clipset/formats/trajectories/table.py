"""The numbers in a trajectory's text, from among titles, headers, comments and further columns."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from clipset.errors import PoseFileError
from clipset.formats import pose_file as posefile
from clipset.formats.trajectories.header import (
    Columns,
    UnclearHeaderError,
    is_units_row,
    read_header,
    speaks_of_columns,
)
from clipset.store.storage import Location

TUM = Columns(pose=tuple(range(1, 8)), time=((0, None),))
KITTI = Columns(pose=tuple(range(12)))
_BY_WIDTH = {len(columns.used): columns for columns in (TUM, KITTI)}
# A spreadsheet's error value must not hide its row, nor EuRoC's `#timestamp` in a later cell.
_COMMENT = re.compile(r"(?!(?<=[,;])#time)#(?!N/A|NAME\?|(?:DIV/0|NULL|NUM|REF|VALUE)!).*")
_WORD_WITH_UNIT = re.compile(r"[^\s,;\"\[(]+(?:\s*[\[(][^\])]*[\])])?|[\[(][^\])]*[\])]")
# What only groups the names, as in `% time | position (x y z) | quaternion (x y z w)`.
_GROUPING = re.compile(
    r"^\s*(?:%|//)|\||\b(?:position|translation|quaternion|orientation|rotation):?(?=[\s\[(])"
    r"|[\[(]((?:[^\s,\])]+[\s,]+){2,}[^\])]*)[\])]",
    re.I,
)
# A title may hold a date or a count, and a damaged row still has this many numbers.
_NUMBERS_IN_A_ROW = 5


@dataclass(frozen=True)
class Table:
    columns: Columns
    values: Float[np.ndarray, "row used_column"]
    """In the order of `columns.used`."""
    places: list[str]


@dataclass(frozen=True)
class _Line:
    place: str
    text: str
    cells: list[str]
    is_comment: bool = False

    @property
    def filled(self) -> list[str]:
        return list(filter(None, self.cells))


def read_table(
    path: Location, text: str, max_rows: int | None = None, by_frame: bool = False
) -> Table | None:
    """None for a RealEstate10K pose file, which has its own reader."""
    notes, rows = _notes_and_rows(path, text, max_rows)
    if not rows:
        raise PoseFileError(f"{path}: holds no poses")
    if header := _find_header(notes, rows):
        columns, width = header
        if by_frame and columns.frame_beside_time is not None:
            columns = replace(columns, time=(), frame=columns.frame_beside_time)
        cells = [_under_header(row, width) for row in rows]
    else:
        width = len(rows[0].filled)
        if width == posefile.COLUMNS:
            return None
        _refuse_unread_header(notes, rows[0])
        if width not in _BY_WIDTH:
            raise PoseFileError(
                f"{rows[0].place}: found {width} fields; without a header that names them TUM has "
                f"8, KITTI 12 and RealEstate10K {posefile.COLUMNS}, with decimal points"
            )
        columns, cells = _BY_WIDTH[width], [_exactly(row, width) for row in rows]
    used, places = columns.used, [row.place for row in rows]
    values = [_numbers(each, used, place) for each, place in zip(cells, places, strict=True)]
    return Table(columns, np.array(values), places)


def _notes_and_rows(
    path: Location, content: str, max_rows: int | None
) -> tuple[list[_Line], list[_Line]]:
    """Notes are the comments, and whatever stands above the first row of numbers."""
    notes: list[_Line] = []
    rows: list[_Line] = []
    above: set[tuple[str, bool]] = set()
    has_index = False
    # Not stripped, since a tab at either end of a line marks an empty cell.
    for number, whole in enumerate(content.split("\n"), 1):
        if len(rows) == max_rows:
            break
        place, text = f"{path}, line {number}", _COMMENT.sub("", whole)
        if is_comment := text != whole and not text.strip(' \t"'):
            text = whole.replace('"', "").lstrip("# \t").partition("#")[0]
        line = _Line(place, text, _cells(text, place), is_comment)
        if not line.filled or (text, is_comment) in above:  # Joined files repeat their header.
            continue
        if not rows and line.filled == [str(count) for count in range(max(7, len(line.filled)))]:
            has_index = text[0] != "0" and not is_comment  # pandas numbers unnamed columns.
        elif is_comment or not (rows or _is_row(line.filled)):
            notes.append(line)
            above.add((text, is_comment))
        else:
            rows.append(_Line(place, text, line.cells[1:]) if has_index else line)
    return notes, rows


def _cells(text: str, place: str) -> list[str]:
    has_decimal_commas = "." not in text and (";" in text or re.search(r"\d\t", text))
    if has_decimal_commas:
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    text = text.rstrip("; ") if "," in text else text  # MATLAB ends a row with a semicolon.
    separator = next((mark for mark in ";,\t" if mark in text), None)
    if separator is None:
        return text.replace('"', " ").split()
    try:
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise PoseFileError(f"{place}: {error}") from None
    return [part for cell in cells for part in _parts(cell.strip())]


def _parts(cell: str) -> list[str]:
    """The TUM benchmark's own tools take commas and spaces in one line."""
    parts = cell.split()
    return parts if len(parts) > 1 and all(map(_is_number, parts)) else [cell]


def _is_number(cell: str) -> bool:
    with suppress(ValueError):
        float(cell)
        return True
    return False


def _is_row(cells: list[str]) -> bool:
    """Whether a line is meant as a pose, however malformed."""
    numeric = sum(bool(re.match(r"\W*\d", cell)) for cell in cells)
    has_time = _is_number(cells[0]) and len(cells) >= len(TUM.used)
    return numeric >= _NUMBERS_IN_A_ROW or has_time or all(map(_is_number, cells))


def _find_header(notes: list[_Line], rows: list[_Line]) -> tuple[Columns, int] | None:
    """The columns, and how many there are."""
    found = None
    for note, below in zip(notes, [*notes[1:], None], strict=False):
        units = below.cells if below and is_units_row(below.cells) else []
        units = [cell for cell in units if not cell.endswith(":")]
        if header := _as_header(note, units, rows):
            if found and header[0].used != found[0].used:
                raise PoseFileError(f"{note.place}: names other columns than an earlier header")
            found = found or header
    return found


def _as_header(note: _Line, units: list[str], rows: list[_Line]) -> tuple[Columns, int] | None:
    for names in _readings(note, rows):
        with suppress(UnclearHeaderError, PoseFileError):
            width = max((place for place, name in enumerate(names, 1) if name), default=0)
            _under_header(rows[0], width)
            return read_header(names, units), width
    return None


def _readings(note: _Line, rows: list[_Line]) -> Iterator[list[str]]:
    """The lists of names that a line may mean, the plainest first."""
    plain = _GROUPING.sub(r" \1 ", note.text)
    words = _WORD_WITH_UNIT.findall(plain)
    if re.search(r"[;,\t]", note.text):
        yield note.cells
    yield words
    if note.text.startswith(" ") and all(row.cells[0] == str(n) for n, row in enumerate(rows)):
        yield ["", *words]  # pandas' index, between spaces.
    if not note.is_comment:
        return
    with suppress(UnclearHeaderError):  # The names may stand in a sentence.
        used = read_header(words, []).used
        yield words[min(used) : max(used) + 1]
    yield _WORD_WITH_UNIT.findall(plain.rpartition(":")[2])
    if len(words) == len(TUM.pose):
        yield ["time", *words]


def _refuse_unread_header(notes: list[_Line], row: _Line) -> None:
    width = len(row.filled)
    for note in notes:
        is_table_row = re.search(r"[;,\t]", note.text) and len(note.filled) == width
        is_remark = _is_row(note.filled) or (note.is_comment and re.search(r"\s\d", note.text))
        if (is_table_row and not is_remark) or speaks_of_columns(note.text, width):
            names = next(_readings(note, [row]))
            units = [below.cells for below in notes if is_units_row(below.cells)]
            try:
                read_header(names, units[0] if units else [])
                cause = f"it has {len(names)} names, and the first row {width} fields"
            except UnclearHeaderError as error:
                cause = str(error)
            raise PoseFileError(
                f"{note.place}: this header is not understood, as {cause}; "
                "name the columns time, x, y, z, qx, qy, qz and qw, in the rows' order"
            )


def _under_header(row: _Line, width: int) -> list[str]:
    is_aligned = len(row.cells) >= width and not any(row.cells[width:])
    return row.cells if is_aligned else _exactly(row, width)


def _exactly(row: _Line, width: int) -> list[str]:
    if len(cells := row.filled) != width:
        raise PoseFileError(f"{row.place}: expected {width} numbers, found {len(cells)}")
    return cells


def _numbers(cells: list[str], columns: list[int], place: str) -> list[float]:
    try:
        return [float(cells[column]) for column in columns]
    except ValueError as error:
        raise PoseFileError(f"{place}: {error}; a comment starts with #") from None
