"""The motion labels of a dataset as columns, with directions even for the rows of 0.2.0."""

import hashlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clipset.curation.backfill import backfill
from clipset.errors import InputError
from clipset.moves import DIRECTIONS, MOTIONS, STILL
from clipset.store.clip import Clip
from clipset.store.collection import ClipSet

MOTION_COLUMNS = ("motion", "directions", *MOTIONS, *DIRECTIONS)
_LABELS = pa.list_(pa.string())


def motion_columns(clips: ClipSet) -> dict[str, Any]:
    """The lists `motion` and `directions`, and whether each clip has each of their labels."""
    stored = clips.table["motion"].combine_chunks()
    motion, directions = _only(stored, MOTIONS), _only(stored, DIRECTIONS)
    is_old = (_lengths(directions) == 0) & (_lengths(motion) > 0) & ~_holds(motion, STILL)
    if is_old.any():
        directions = _completed(clips, directions, np.flatnonzero(is_old).tolist())
    return (
        {"motion": motion, "directions": directions}
        | {label: _holds(motion, label) for label in MOTIONS}
        | {label: _holds(directions, label) for label in DIRECTIONS}
    )


def _completed(clips: ClipSet, directions: pa.ListArray, rows: list[int]) -> pa.ListArray:
    # Hashed, so that the cache names no clip that has been removed.
    keys = {hashlib.sha256(repr(clips.row_keys[row]).encode()).digest(): row for row in rows}
    found = backfill(clips, "directions.arrow", keys, _directions)
    lists = directions.to_pylist()
    for key, row in keys.items():
        lists[row] = found.get(key, b"").decode().split()
    return pa.array(lists, _LABELS)


def _directions(clip: Clip) -> bytes | None:
    try:
        return " ".join(clip.directions).encode()
    except InputError:  # A damaged clip must not stop the report that names it, or its removal.
        return None


def _only(lists: pa.ListArray, labels: tuple[str, ...]) -> pa.ListArray:
    values = lists.flatten()
    is_kept = pc.is_in(values, pa.array(labels))
    counts = np.bincount(pc.list_parent_indices(lists).filter(is_kept), minlength=len(lists))
    return pa.ListArray.from_arrays(np.append(0, counts.cumsum()), values.filter(is_kept), _LABELS)


def _lengths(lists: pa.ListArray) -> np.ndarray:
    return lists.value_lengths().to_numpy()


def _holds(lists: pa.ListArray, label: str) -> np.ndarray:
    holds = np.zeros(len(lists), bool)
    holds[pc.list_parent_indices(lists).filter(pc.equal(lists.flatten(), label)).to_numpy()] = True
    return holds
