"""Which clips may be trained on, and which are held out for evaluation."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool

from clipset.collection import ClipSet, open_clips
from clipset.subsets import read_subset

Clips = str | Path | ClipSet
"""An output folder, or what `clipset.open` gives."""

_HELD_OUT_FOLDERS = ["test", "val", "validation"]


def as_clip_set(clips: Clips) -> ClipSet:
    return clips if isinstance(clips, ClipSet) else open_clips(clips)


def has_id(clips: ClipSet, ids: list[str]) -> Bool[np.ndarray, "clip"]:
    return np.asarray(pc.is_in(clips.table["id"], pa.array(ids, pa.string())), bool)


def sides(clips: ClipSet) -> tuple[Bool[np.ndarray, "clip"], Bool[np.ndarray, "clip"]]:
    """The clips for training, and those for evaluation. An undivided set serves for either."""
    if clips.subset is None:
        is_held_out = np.asarray(pc.is_in(clips.table["split"], pa.array(_HELD_OUT_FOLDERS)), bool)
    else:
        name = clips.subset.partition("/")[0]
        is_held_out = has_id(clips, read_subset(clips.output, f"{name}/test"))
    if is_held_out.all() or not is_held_out.any():
        return np.ones(len(clips), bool), np.ones(len(clips), bool)
    return ~is_held_out, is_held_out
