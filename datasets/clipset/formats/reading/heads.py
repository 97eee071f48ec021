"""What the first lines of a text file tell: whether it holds poses, and of which video."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from clipset.formats.pose_file import COLUMNS, starts_with_numbers
from clipset.formats.trajectories import why_no_trajectory
from clipset.store.storage import Location
from clipset.support.names import is_link, video_name

HEAD_BYTES = 2048
# A trajectory's rows may follow pages of comments.
_TRAJECTORY_HEAD_BYTES = 32 << 10


class Head(NamedTuple):
    """Tells pose files, even broken ones, from notes, captions, lists and logs."""

    is_pose_file: bool = False
    """In RealEstate10K's form."""
    video_name: str | None = None
    is_trajectory: bool = False
    """In another form."""
    doubt: str | None = None
    """Why it is neither, if someone may have meant it as one."""


def judge_head(text: Location) -> Head:
    with text.open("rb", 0) as file:
        start = file.read(HEAD_BYTES)
        lines = _first_lines(start)
        has_link = bool(lines) and is_link(lines[0])
        rows = [
            re.split(r'[\s,;"]+', line.strip('"')) for line in lines if starts_with_numbers(line)
        ]
        pose_file = Head(True, video_name(lines[0]) if lines else None)
        if any(len(row) == COLUMNS and (has_link or _ends_in_pose(row)) for row in rows):
            return pose_file
        if len(start) == HEAD_BYTES:
            start += file.read(_TRAJECTORY_HEAD_BYTES)
    if (doubt := why_no_trajectory(text, _decoded(start))) is None:
        return Head(is_trajectory=True)
    if any(len(row) > 4 if has_link else len(row) > 16 and _ends_in_pose(row) for row in rows):
        return pose_file
    return Head(doubt=doubt if rows or not lines else None)


def first_line(pose_file: Location) -> str:
    with pose_file.open("rb", 0) as file:
        return next(iter(_first_lines(file.read(HEAD_BYTES))), "")


def _ends_in_pose(row: list[str]) -> bool:
    with suppress(ValueError), np.errstate(all="ignore"):
        rotation = np.array(list(filter(None, row))[-12:], float).reshape(3, 4)[:, :3]
        return bool(abs(rotation @ rotation.T - np.eye(3)).max() < 0.1)
    return False


def _first_lines(start: bytes) -> list[str]:
    return list(filter(None, map(str.strip, _decoded(start).split("\n"))))[:4]


def _decoded(start: bytes) -> str:
    # Without its zero bytes UTF-16 is recognised too, and so is refused by name later.
    text = start.decode("utf-8-sig", errors="replace").replace("\0", "").lstrip("\ufffd")
    return text.replace("\r\n", "\n").replace("\r", "\n")
