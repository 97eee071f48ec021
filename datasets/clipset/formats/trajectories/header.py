"""What the names in a trajectory's header say about its columns."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import zip_longest

SECONDS = (
    dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0)
    | dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3)
    | dict.fromkeys(("us", "µs", "μs", "usec", "micros", "microseconds"), 1e-6)
    | dict.fromkeys(("ns", "nsec", "nsecs", "nanos", "nanosec", "nanoseconds"), 1e-9)
)
METRES = {"mm": 1e-3, "cm": 1e-2, "km": 1e3, "ft": 0.3048} | dict.fromkeys(
    ("m", "metre", "metres", "meter", "meters"), 1.0
)
UNITS = SECONDS | METRES

# These match a name's words, joined by spaces. Of several patterns, the first that fits decides.
_CLOCKS = "unix|utc|epoch|gps|tow"
_TIME = (
    r".*header stamp",
    r"t|ts|(time ?)?stamps?|times?|",
    rf".*\b(time|(time)?stamp)\b.*|(({_CLOCKS}) ?)+",
)
_FRAME = (r"frame( ?(id|idx|index|no|number))?", r"i|n|id|idx|index|seq|step|no|unnamed 0")
_POSITION = r"|[tpc]|p \w+ \w+|(.* )?(pos|position|trans|translation|loc|location|cent(er|re))"
_MAP_AXES = {"easting": "x", "east": "x", "northing": "y", "north": "y"} | dict.fromkeys(
    ("up", "height", "altitude", "elevation"), "z"
)
_BRACKETED = re.compile(r"[\[(]([^\])]*)[\])]")
_STATES_AN_ORDER = re.compile(r"wxyz|\b(q?w|scalar|real)( part)?[ -]first", re.I)
_QUATERNION_PART = re.compile(r"\w*(quat|ori|rot)\w*|q_?\w|[wxyz](_?q)?", re.I)


class UnclearHeaderError(ValueError):
    """Says what the names leave open."""


@dataclass(frozen=True)
class Columns:
    """Where each part of a pose stands in a row."""

    pose: tuple[int, ...]
    """Position and quaternion x y z w, or a 3x4 matrix row by row."""
    time: tuple[tuple[int, float | None], ...] = ()
    """Columns that add up to the time, each with its unit in seconds if that is stated."""
    frame: int | None = None
    """Only where there is no time."""
    metres_per_unit: float | None = None
    frame_beside_time: int | None = None

    @property
    def used(self) -> list[int]:
        clock = [column for column, _ in self.time] if self.frame is None else [self.frame]
        return [*clock, *self.pose]


@dataclass(frozen=True)
class _Name:
    column: int
    text: str
    words: list[str]
    unit: str


def read_header(names: list[str], units: list[str]) -> Columns:
    """`units` are the cells of the row below the names, if there is one."""
    pairs = zip_longest(names, units[: len(names)], fillvalue="")
    parsed = [_parse(column, *pair) for column, pair in enumerate(pairs)]
    pose, position = _pose(parsed)
    others = [name for name in parsed if name not in pose]
    if len(lengths := {METRES[name.unit] for name in position if name.unit in METRES}) > 1:
        raise UnclearHeaderError("the position's columns are in different units")
    time = _time(others)
    frame = None if time else _frame(others)
    beside = next((name.column for name in _best(others, _FRAME[:1])), None)
    places = tuple(name.column for name in pose)
    return Columns(places, time, frame, min(lengths, default=None), beside)


def is_units_row(cells: list[str]) -> bool:
    units = [_unit(cell) for cell in cells]
    return sum(unit in UNITS for unit in units) > sum(map(bool, units)) / 2


def speaks_of_columns(line: str, column_count: int) -> bool:
    """Whether a title or comment may give the columns an order, and so cannot be passed over."""
    parts = list(filter(_QUATERNION_PART.fullmatch, re.findall(r"\w+", line)))
    names = re.findall(r"[^\W\d]\w*", _BRACKETED.sub("", line))
    is_as_wide = len(names) == column_count and _lists_components(names, 3)
    return is_as_wide or _lists_components(parts, 4) or bool(_STATES_AN_ORDER.search(line))


def _lists_components(words: list[str], count: int) -> bool:
    """Whether so many words in a row differ in one letter only, as `q0 q1 q2 q3` do."""
    runs = (words[start : start + count] for start in range(len(words) - count + 1))
    return any(
        [n for letters in zip_longest(*run) if (n := len(set(letters))) > 1] == [count]
        for run in runs
    )


def _unit(text: str) -> str:
    return re.sub(rf"\b({_CLOCKS})\b", "", text.lower()).strip("[]()- ")


def _parse(column: int, text: str, unit: str) -> _Name:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|\[(?=\d\])", " ", text)
    if bracketed := _BRACKETED.search(spaced):
        unit, spaced = bracketed[1], _BRACKETED.sub("", spaced)
    words = re.findall(r"[^\W_]+", spaced.lower())
    if words and words[-1] in UNITS:
        unit = words.pop()
    return _Name(column, text, words, _unit(unit))


def _pose(names: list[_Name]) -> tuple[list[_Name], list[_Name]]:
    """The pose's columns, and those of its position."""
    vectors = _vectors(names)
    positions = [axes for stem, axes in vectors if len(axes) == 3 and re.fullmatch(_POSITION, stem)]
    quaternions = [axes for _, axes in vectors if len(axes) == 4]
    if len(positions) == len(quaternions) == 1:
        return positions[0] + quaternions[0], positions[0]
    if _is_laid_out_as_tum(names):
        return names[1:8], names[1:4]
    if len(positions) > 1 or len(quaternions) > 1:
        raise UnclearHeaderError("it names more than one pose")
    if len(names) == 12 and all(name.text.lower().startswith("t") for name in names[3::4]):
        positions = [names[3::4]]  # As in KITTI, however they are numbered.
    matrix = _matrix(names)
    position = positions[0] if positions else [matrix.get((row, 3)) for row in range(3)]
    cells = [matrix.get((r, c)) if c < 3 else position[r] for r in range(3) for c in range(4)]
    if len(pose := [cell for cell in cells if cell]) < len(cells):
        raise UnclearHeaderError("it does not name a position's x y z and a quaternion's x y z w")
    return pose, pose[3::4]


def _stem_and_axis(name: _Name) -> tuple[str, str]:
    """The axis is `-` where the name has none."""
    words = [_MAP_AXES.get(word, word) for word in name.words]
    axis = "-"
    if alone := [place for place, word in enumerate(words) if word in ("x", "y", "z", "w")]:
        axis = words.pop(alone[-1])
    elif words and words[-1][-1] in "xyzw":
        axis, words[-1] = words[-1][-1], words[-1][:-1]
    return " ".join(words), axis


def _is_laid_out_as_tum(names: list[_Name]) -> bool:
    """Whether the axes alone show one pose after the first column, whatever else the names say."""
    axes = "".join(_stem_and_axis(name)[1] for name in names)
    if not axes.startswith("xyzxyzw", 1) or "xyzxyzw" in axes[8:]:
        return False
    # Among further columns, the first x y z might be a velocity.
    return len(names) == 8 or bool(re.fullmatch(_POSITION, _stem_and_axis(names[1])[0]))


def _vectors(names: list[_Name]) -> list[tuple[str, list[_Name]]]:
    """Names that differ only in their axis: what they share, and they in the order x y z (w)."""
    by_stem: defaultdict[str, list[tuple[str, _Name]]] = defaultdict(list)
    for name in names:
        stem, axis = _stem_and_axis(name)
        if axis != "-":
            by_stem[stem].append((axis, name))
    return [
        (stem, [dict(axes)[axis] for axis in "xyzw"[: len(axes)]])
        for stem, axes in by_stem.items()
        if "".join(sorted(axis for axis, _ in axes)) in ("xyz", "wxyz")
    ]


def _matrix(names: list[_Name]) -> dict[tuple[int, int], _Name]:
    """Names such as `r11` or `m_0_0`, by row and column from 0."""
    entries = {
        (int(found[1]), int(found[2])): name
        for name in names
        if (found := re.fullmatch(r"[a-z]+([0-4])([0-4])", "".join(name.words)))
    }
    first = min((row for row, _ in entries), default=0)
    return {(row - first, column - first): name for (row, column), name in entries.items()}


def _best(names: list[_Name], patterns: tuple[str, ...]) -> list[_Name]:
    fits = ([n for n in names if re.fullmatch(pattern, " ".join(n.words))] for pattern in patterns)
    return next(filter(None, fits), [])


def _time(names: list[_Name]) -> tuple[tuple[int, float | None], ...]:
    times = _best([name for name in names if name.words or name.unit in SECONDS], _TIME)
    # ROS keeps whole seconds and their nanoseconds apart.
    is_split = [SECONDS.get(name.unit) for name in times] == [1.0, 1e-9] and all(
        re.search(r"secs?$", name.text) for name in times
    )
    if len(times) > 1 and not is_split:
        raise UnclearHeaderError(f"both {times[0].text!r} and {times[1].text!r} may be the time")
    if unknown := [name.unit for name in times if name.unit and name.unit not in SECONDS]:
        raise UnclearHeaderError(f"the time's unit is {unknown[0]!r}, not s, ms, us or ns")
    return tuple((name.column, SECONDS.get(name.unit)) for name in times)


def _frame(names: list[_Name]) -> int | None:
    if frames := _best(names, _FRAME):
        return frames[0].column
    if unknown := [name.text for name in names if name.words]:
        raise UnclearHeaderError(f"it names {unknown[0]!r}, but no time and no frame")
    return 0 if names and names[0].column == 0 else None  # pandas' index has no name.
