"""Keeping an export inside its own folder, and off the user's files."""

import hashlib
import re
import shutil
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from clipset.errors import InputError

MAX_NAME_CHARACTERS = 56  # With four bytes each, a hash and a suffix, under a file name's 255.
STAGING = "unfinished.export"  # No clip's name has a dot.


def file_names(ids: Sequence[str], ascii_only: bool = False) -> dict[str, str]:
    """For each id a name of letters, digits, _ and -, distinct even where case is ignored."""
    unsafe = re.compile(r"[^\w-]|^-|^$", re.ASCII if ascii_only else 0)
    plain = {key: unsafe.sub("_", key[-MAX_NAME_CHARACTERS:]) for key in ids}
    counts = Counter(map(_folded, plain.values()))
    return {
        key: name if counts[_folded(name)] == 1 else f"{name}+{_hash(key)}"
        for key, name in plain.items()
    }


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """A place to write, whose files move into `folder` if the block ends well."""
    folder.mkdir(parents=True, exist_ok=True)
    if (present := next(folder.iterdir(), None)) is not None:
        raise InputError(f"{folder}: already holds {present.name}; name a new or empty folder")
    staging = folder / STAGING
    staging.mkdir()
    try:
        yield staging
        entries = list(staging.iterdir())
        if taken := next((each for each in entries if (folder / each.name).exists()), None):
            raise InputError(f"{folder / taken.name}: appeared during the export, and is kept")
        for entry in entries:
            entry.rename(folder / entry.name)
    finally:
        shutil.rmtree(staging)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name.casefold())


def _hash(clip_id: str) -> str:
    return hashlib.sha256(clip_id.encode()).hexdigest()[:12]
