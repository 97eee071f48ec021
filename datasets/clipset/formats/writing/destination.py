"""Keeping an export inside its own folder, and off the user's files."""

import hashlib
import json
import os
import re
import shutil
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from clipset.errors import InputError
from clipset.store.folder import DatasetFolder
from clipset.store.layers import FOLDER
from clipset.store.storage import is_url, is_within
from clipset.store.storage.files import sole_writer
from clipset.store.storage.writing import replacing

MAX_NAME_CHARACTERS = 56  # With four bytes each, a hash and a suffix, under a file name's 255.
STAGING = "unfinished.export"  # No clip's name has a dot.
_LOCK, _FILES, _MOVING = "lock", "files", "moving.json"


def file_names(ids: Sequence[str], ascii_only: bool = False) -> dict[str, str]:
    """For each id a name of letters, digits, _ and -, distinct even where case is ignored."""
    unsafe = re.compile(r"[^\w-]|^-|^$", re.ASCII if ascii_only else 0)
    plain = {key: unsafe.sub("_", key[-MAX_NAME_CHARACTERS:]) for key in ids}
    counts = Counter(map(_folded, plain.values()))
    return {
        key: name if counts[_folded(name)] == 1 else f"{name}+{_hash(key)}"
        for key, name in plain.items()
    }


def checked_folder(folder: str | Path, dataset: DatasetFolder) -> Path:
    """Where the clips of `dataset` are to be written."""
    if is_url(folder):
        raise InputError("the folder must be a local path, not a URL")
    for own in (dataset.shards, dataset.root / FOLDER):
        if is_within(Path(folder), own):
            raise InputError(f"{folder}: other files among the {own.name} would mislead readers")
    return Path(folder)


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """A place to write, whose files move into `folder` if the block ends well.

    Whatever a killed run left there is cleared away first.
    """
    staging = folder / STAGING
    if not staging.is_dir() or staging.is_symlink():
        folder.mkdir(parents=True, exist_ok=True)
        _require_empty(folder)
        staging.mkdir()
    with ExitStack() as unlocked, sole_writer(folder, staging / _LOCK):
        try:
            _undo(staging)
            _require_empty(folder, but=STAGING)
            (staging / _FILES).mkdir()
            yield staging / _FILES
            _move_out(staging)
        finally:
            _undo(staging)
            (staging / _LOCK).unlink()
            unlocked.callback(staging.rmdir)  # NFS keeps a file for as long as it is open.


def _require_empty(folder: Path, but: str = "") -> None:
    if present := next((each for each in folder.iterdir() if each.name != but), None):
        raise InputError(f"{folder}: already holds {present.name}; name a new or empty folder")


def _move_out(staging: Path) -> None:
    folder, names = staging.parent, sorted(each.name for each in (staging / _FILES).iterdir())
    if taken := next((name for name in names if os.path.lexists(folder / name)), None):
        raise InputError(f"{folder / taken}: appeared during the export, and is kept")
    with replacing(staging / _MOVING, staging) as file:
        file.write(json.dumps(names).encode())
    for name in names:
        (staging / _FILES / name).rename(folder / name)
    (staging / _MOVING).unlink()


def _undo(staging: Path) -> None:
    """Take back the files of a move that did not end, and delete all that was written."""
    if (moving := staging / _MOVING).exists():
        for name in {*json.loads(moving.read_bytes())} & {e.name for e in staging.parent.iterdir()}:
            if not (staging / _FILES / name).exists():
                (staging.parent / name).rename(staging / _FILES / name)
        moving.unlink()
    for entry in (each for each in staging.iterdir() if each.name != _LOCK):
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name.casefold())


def _hash(clip_id: str) -> str:
    return hashlib.sha256(clip_id.encode()).hexdigest()[:12]
