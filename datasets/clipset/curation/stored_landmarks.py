"""Landmarks for the rows that 0.2.0 wrote without them, found once in the stored videos."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clipset.curation.backfill import backfill
from clipset.curation.frames import measure_frames
from clipset.curation.signatures import LANDMARK_FRAMES, SIGNATURE, evenly_spaced, landmarks_of
from clipset.store.clip import Clip
from clipset.store.collection import ClipSet

_HASH_BYTES = SIGNATURE["hashes"].itemsize


def with_landmarks(clips: ClipSet) -> pa.Table:
    """`clips.table`, in which every signature is whole."""
    column = clips.table["signature"]
    short = np.flatnonzero(pc.binary_length(column).to_numpy() == _HASH_BYTES).tolist()
    if not short:
        return clips.table
    # Known by their hashes, which outlast a new id or shard.
    signatures = column.to_pylist()
    found = backfill(clips, "signatures.arrow", {signatures[row]: row for row in short}, _landmarks)
    completed = pa.array([each + found.get(each, b"") for each in signatures], column.type)
    return clips.table.set_column(
        clips.table.column_names.index("signature"), "signature", completed
    )


def _landmarks(clip: Clip) -> bytes:
    frames = clip.frames(evenly_spaced(len(clip), LANDMARK_FRAMES))
    return landmarks_of(measure_frames(frames, np.zeros((len(frames), 1, 1)))).tobytes()
