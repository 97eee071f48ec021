"""Writing to a local disk: each file whole or not at all, and one run to a folder."""

import errno
import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from clipset.errors import InputError


@contextmanager
def writing_whole(path: Path) -> Iterator[Path]:
    """A hidden path to write to, which takes the place of `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        yield partial
        publish(partial, path)
    finally:
        with suppress(OSError):  # On a read-only disk this fails too, and says less.
            partial.unlink()


def publish(partial: Path, path: Path) -> None:
    """Rename a file once it is on the disk, so that a power cut cannot leave half of it."""
    with partial.open("rb") as file:
        os.fsync(file.fileno())
    partial.replace(path)


@contextmanager
def sole_writer(folder: Path, lock_file: Path) -> Iterator[None]:
    """Keep other runs out of `folder`, or refuse if one is in it."""
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    with lock_file.open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{folder}: another run is writing to it") from None
        yield


@contextmanager
def naming_failure(path: Path | str) -> Iterator[None]:
    """The error of a full disk names no file, and that of a read-only one a passing name."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES):
            raise
        raise OSError(error.errno, os.strerror(error.errno), str(path)) from None
