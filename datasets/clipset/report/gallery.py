"""Which clips the report draws, and their pictures."""

import base64

import cv2
import numpy as np
import pyarrow.compute as pc

from clipset.errors import InputError
from clipset.pictures import draw_clip
from clipset.report.columns import Column
from clipset.store.clip import Clip
from clipset.store.collection import ClipSet

_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 80]
_RANDOM_SHARE = 0.15
# A bad end gets this many pictures for each one that a harmless end or a flag gets.
_BAD_END_WEIGHT = 4


def worth_seeing(clips: ClipSet, columns: list[Column], count: int) -> list[int]:
    """The rows that sorting brings to the top, above all the worst, and some at random."""
    if count >= len(clips) or not count:
        return list(range(len(clips)))[:count]
    turns: list[tuple[int, int]] = []

    def queue(rows: np.ndarray, every: int) -> None:
        turns.extend((place * every, row) for place, row in enumerate(rows[:count].tolist()))

    for column in (each for each in columns if each.is_number):
        numbers = column.numbers
        for end, keys in {"high": -numbers, "low": numbers}.items():
            if column.bad_end in (end, None):
                queue(_least(keys, count), 1 if column.bad_end else _BAD_END_WEIGHT)
    flags = clips.table["flags"].combine_chunks()
    for flag in pc.unique(flags.flatten()):
        flagged = pc.list_parent_indices(flags).filter(pc.equal(flags.flatten(), flag))
        queue(flagged.to_numpy(), _BAD_END_WEIGHT)
    turns.sort(key=lambda turn: turn[0])
    ends = list(dict.fromkeys(row for _, row in turns))[: round(count * (1 - _RANDOM_SHARE))]
    shuffled = np.random.default_rng(0).permutation(len(clips))[:count].tolist()
    return sorted(list(dict.fromkeys([*ends, *shuffled]))[:count])


def picture(clip: Clip) -> dict[str, str]:
    try:
        drawn = draw_clip(clip)
    except InputError as error:  # Finding damage is what a report is for.
        return {"error": str(error)}
    return {
        "jpeg": base64.b64encode(cv2.imencode(".jpg", drawn[..., ::-1], _JPEG)[1].data).decode()
    }


def _least(keys: np.ndarray, count: int) -> np.ndarray:
    """In the page's order, and without the rows that share the other end's value."""
    rows = np.flatnonzero(keys < np.nanmax(keys))
    if len(rows) > count:
        rows = rows[keys[rows] <= np.partition(keys[rows], count)[count]]
    return rows[np.argsort(keys[rows], kind="stable")]
