"""Which clips are kept from training, for evaluation."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool

from clipset.store.collection import ClipSet
from clipset.store.subsets import read_subset


def is_held_out(clips: ClipSet) -> Bool[np.ndarray, "clip"]:
    """The test part of a subset; without one, the clips from test and validation folders."""
    if clips.subset is None:
        return np.asarray(pc.not_equal(clips.table["split"].fill_null("train"), "train"), bool)
    return has_id(clips, read_subset(clips.dataset, f"{clips.subset.partition('/')[0]}/test"))


def has_id(clips: ClipSet, ids: list[str]) -> Bool[np.ndarray, "clip"]:
    return np.asarray(pc.is_in(clips.table["id"], pa.array(ids, pa.string())), bool)
