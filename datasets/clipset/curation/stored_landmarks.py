"""Landmarks for the rows that 0.2.0 wrote without them, found once in the stored videos."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rich.console import Console
from rich.progress import track

from clipset.curation.frames import measure_frames
from clipset.curation.signatures import LANDMARK_FRAMES, SIGNATURE, evenly_spaced, landmarks_of
from clipset.store.clip import Clip
from clipset.store.collection import ClipSet
from clipset.store.folder import DatasetFolder
from clipset.support.pools import map_ahead

_CACHE_NAME = "signatures.arrow"
_CACHE = pa.schema([("signature", pa.binary())])
_HASH_BYTES = SIGNATURE["hashes"].itemsize
_MAX_THREADS = 16


def with_landmarks(clips: ClipSet) -> pa.Table:
    """`clips.table`, in which every signature is whole."""
    column = clips.table["signature"]
    short = np.flatnonzero(pc.binary_length(column).to_numpy() == _HASH_BYTES).tolist()
    if not short:
        return clips.table
    # Known by their hashes, which outlast a new id or shard.
    signatures, whole = column.to_pylist(), _read_cache(clips.dataset)
    if lacking := {signatures[row]: row for row in short if signatures[row] not in whole}:
        _complete(clips, lacking, whole)
    completed = pa.array([whole.get(each, each) for each in signatures], column.type)
    return clips.table.set_column(
        clips.table.column_names.index("signature"), "signature", completed
    )


def _complete(clips: ClipSet, rows: dict[bytes, int], whole: dict[bytes, bytes]) -> None:
    """Add these rows' signatures to `whole`, and save it even after an interruption."""
    threads, console = min(_MAX_THREADS, os.cpu_count() or 1), Console(stderr=True)
    shown = track(rows, "Reading older clips, once", console=console, transient=True)
    try:
        with ThreadPoolExecutor(threads) as pool:
            found = map_ahead(
                pool, _landmarks, (clips[row] for row in rows.values()), ahead=threads
            )
            for hashes, landmarks in zip(shown, found, strict=True):
                whole[hashes] = hashes + landmarks
    finally:
        _write_cache(clips.dataset, list(whole.values()))


def _landmarks(clip: Clip) -> bytes:
    frames = clip.frames(evenly_spaced(len(clip), LANDMARK_FRAMES))
    return landmarks_of(measure_frames(frames, np.zeros((len(frames), 1, 1)))).tobytes()


def _read_cache(dataset: DatasetFolder) -> dict[bytes, bytes]:
    with suppress(OSError, pa.ArrowException):  # The videos are the truth.
        saved = pa.ipc.open_file(pa.py_buffer((dataset.meta / _CACHE_NAME).read_bytes())).read_all()
        return {each[:_HASH_BYTES]: each for each in saved["signature"].to_pylist()}
    return {}


def _write_cache(dataset: DatasetFolder, signatures: list[bytes]) -> None:
    with suppress(OSError):  # A dataset that cannot be written to is still curated.
        dataset.meta.mkdir(exist_ok=True)
        with (
            dataset.writing(dataset.meta / _CACHE_NAME) as file,
            pa.ipc.new_file(file, _CACHE) as ipc,
        ):
            ipc.write_table(pa.table([signatures], _CACHE))
