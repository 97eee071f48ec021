"""The order of a video's frames, where each is a file with a number in its name."""

import re
from collections.abc import Iterable
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

WHOLE = re.compile(r"\d+")
DECIMAL = re.compile(r"\d+(?:\.\d+)?")


def in_frame_order(files: Iterable[Path]) -> list[Path]:
    """Sorted by number. Raises ValueError where the names leave the order in doubt."""
    ordered = sorted(files, key=lambda file: (_numbers(file, DECIMAL), file.name))
    for earlier, later in pairwise(ordered):
        names = f"{earlier.name} and {later.name}"
        if DECIMAL.split(earlier.stem) != DECIMAL.split(later.stem):
            raise ValueError(f"{names} differ in more than a number; move away what is no frame")
        if _numbers(earlier, DECIMAL) == _numbers(later, DECIMAL):
            raise ValueError(f"{names} have the same number")
        # A bare 0.25 is a time, but take0.25 may be frame 25 of take 0.
        is_time = DECIMAL.fullmatch(later.stem)
        if not is_time and _numbers(earlier, WHOLE) > _numbers(later, WHOLE):
            raise ValueError(f"{names} could be in either order; pad their numbers with zeros")
    return ordered


def _numbers(file: Path, pattern: re.Pattern[str]) -> list[Decimal]:
    return [Decimal(number) for number in pattern.findall(file.stem)]
