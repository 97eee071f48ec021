"""Plain text for a terminal or a log."""

from collections.abc import Sequence
from numbers import Integral, Real


def printable(text: str) -> str:
    """`text` on one line, without the control codes by which a file name could steer a terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def counted(count: int, noun: str) -> str:
    """Such as "1 clip" or "80,000 clips"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 10) -> str:
    """Such as "a, b" or "a, b and 7 more"."""
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def clips_in_words(names: Sequence[str], most: int = 10) -> str:
    """Such as "2 clips (hall, tour_16)"."""
    return f"{counted(len(names), 'clip')} ({printable(listed(names, most))})"


def format_table(rows: Sequence[Sequence[object]]) -> str:
    """The first column is aligned left and the others right. None is an empty cell."""
    cells = [[_format_cell(value) for value in row] for row in rows]
    first, *others = (max(map(len, column)) for column in zip(*cells, strict=True))
    lines = ("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], others)]) for row in cells)
    return "\n".join(line.rstrip() for line in lines)


def _format_cell(value: object) -> str:
    if isinstance(value, Real):
        is_whole = isinstance(value, Integral) or abs(float(value)) >= 999.5
        return f"{float(value):,.0f}" if is_whole else f"{float(value):.3g}"
    return "" if value is None else printable(str(value))
