"""What the rows of 0.2.0 lack: worked out once from the stored clips, and kept in a cache."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pyarrow as pa
from rich.console import Console
from rich.progress import track

from clipset.errors import StorageError
from clipset.store.clip import Clip
from clipset.store.collection import ClipSet
from clipset.store.folder import DatasetFolder
from clipset.support.pools import map_ahead

_CACHE = pa.schema([("key", pa.binary()), ("value", pa.binary())])
_MAX_THREADS = 16


def backfill(
    clips: ClipSet,
    cache_name: str,
    rows: dict[bytes, int],
    work_out: Callable[[Clip], bytes | None],
) -> dict[bytes, bytes]:
    """A value for the key of each of these rows. What is found is kept after an interruption.

    A row for which `work_out` gives None has no value, and is tried again the next time.
    """
    known = _read_cache(clips.dataset, cache_name) if rows else {}
    if not (lacking := {key: row for key, row in rows.items() if key not in known}):
        return known
    threads, console = min(_MAX_THREADS, os.cpu_count() or 1), Console(stderr=True)
    shown = track(lacking, "Reading older clips, once", console=console, transient=True)
    try:
        with ThreadPoolExecutor(threads) as pool:
            found = map_ahead(
                pool, work_out, map(clips.__getitem__, lacking.values()), ahead=threads
            )
            known.update((k, v) for k, v in zip(shown, found, strict=True) if v is not None)
    finally:
        _write_cache(clips.dataset, cache_name, known)
    return known


def _read_cache(dataset: DatasetFolder, name: str) -> dict[bytes, bytes]:
    with suppress(OSError, KeyError, pa.ArrowException):  # The shards are the truth.
        saved = pa.ipc.open_file(pa.py_buffer((dataset.meta / name).read_bytes())).read_all()
        return dict(zip(saved["key"].to_pylist(), saved["value"].to_pylist(), strict=True))
    return {}


def _write_cache(dataset: DatasetFolder, name: str, known: dict[bytes, bytes]) -> None:
    with suppress(OSError, StorageError):  # A dataset that cannot be written to is still curated.
        dataset.meta.mkdir(exist_ok=True)
        with dataset.writing(dataset.meta / name) as file, pa.ipc.new_file(file, _CACHE) as ipc:
            ipc.write_table(pa.table([list(known), list(known.values())], _CACHE))
