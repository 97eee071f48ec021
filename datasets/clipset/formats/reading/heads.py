"""What the first lines of a text file tell: whether it holds poses, and of which video."""

import re
from typing import NamedTuple

from clipset.formats.pose_file import starts_with_numbers
from clipset.store.storage import Location
from clipset.support.names import is_link, video_name

HEAD_BYTES = 2048


class Head(NamedTuple):
    """Tells pose files, even broken ones, from notes, captions, lists and other trajectories."""

    may_be_poses: bool
    """Enough for a file that has pixels of its own name."""
    is_poses: bool
    video_name: str | None


def read_head(text: Location) -> Head:
    lines = _first_lines(text)
    if not lines:
        return Head(True, False, None)
    has_link, video = is_link(lines[0]), video_name(lines[0])
    for line in filter(starts_with_numbers, lines):
        if has_link or len(re.split(r"[\s,;]+", line)) > 16:
            return Head(True, True, video)
    return Head(has_link or any(map(starts_with_numbers, lines)), False, video)


def first_line(pose_file: Location) -> str:
    return next(iter(_first_lines(pose_file)), "")


def _first_lines(text: Location) -> list[str]:
    with text.open("rb", 0) as file:
        head = file.read(HEAD_BYTES).decode("utf-8-sig", errors="replace")
    # Without its zero bytes UTF-16 is recognised too, and so is refused by name later.
    lines = head.replace("\0", "").lstrip("\ufffd").replace("\r", "\n").split("\n")
    return list(filter(None, map(str.strip, lines)))[:4]
