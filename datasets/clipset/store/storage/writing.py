"""The one writer of a folder, on a disk or in a bucket: its lock, its files and its logs."""

import os
import secrets
import tempfile
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO

from clipset.store.storage import Location, files_in
from clipset.store.storage.files import naming_failure, publish, sole_writer
from clipset.store.storage.lease import Lease, repeating
from clipset.store.storage.object_path import ObjectPath

# A killed run loses no more of a log than of its open shard.
FLUSH_S = 20.0


def locking(folder: Location, name: str) -> AbstractContextManager[None]:
    """Keep other runs out of `folder` by its file `name`, or refuse if one is in it."""
    if isinstance(folder, Path):
        return sole_writer(folder, folder / name)
    return _BucketWriter(folder, folder / name).writing()


@contextmanager
def replacing(path: Location, scratch: Location) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` when the block ends well, and else vanishes.

    On a disk, a killed process leaves it in the folder `scratch` as a `.partial`.
    """
    if isinstance(path, ObjectPath):
        # It has no name, so not even a killed process leaves it behind.
        with naming_failure(tempfile.gettempdir()), tempfile.TemporaryFile() as file:
            yield file
            file.flush()
            _prepare_to_change(path)
            path.write_bytes(file)
        return
    partial = Path(str(scratch), f"{secrets.token_hex(8)}.partial")
    try:
        with naming_failure(path):
            with partial.open("wb") as file:
                yield file
            publish(partial, path)
    finally:
        with suppress(OSError):  # On a read-only disk this fails too, and says less.
            partial.unlink()


def clear_partials(scratch: Location) -> None:
    """Delete what killed writers left of their files. The lock must be held."""
    for abandoned in files_in(scratch, ".partial"):
        abandoned.unlink(missing_ok=True)


def remove(path: Location, keep_in: Location | None = None) -> None:
    """Delete a file if it is there, or move it to the folder `keep_in`."""
    _prepare_to_change(path)
    if isinstance(path, Path) and isinstance(keep_in, Path):
        keep_in.mkdir(exist_ok=True)
        path.replace(keep_in / path.name)
    elif path.is_file():
        if keep_in is not None:
            (keep_in / path.name).write_bytes(path.read_bytes())
        path.unlink()


def append(log: Location, line: bytes) -> None:
    """Add the whole line, or nothing. The lock must be held."""
    if isinstance(log, ObjectPath):
        writer = _writer_of(log)
        assert writer is not None, "the lock is not held"
        return writer.append(log, line)
    size = log.stat().st_size if log.exists() else 0
    try:
        with naming_failure(log), log.open("ab") as file:
            file.write(line)
    except OSError:
        with suppress(OSError):
            os.truncate(log, size)
        raise


def read_log(log: Location) -> bytes:
    """With all that this process has appended."""
    if writer := _writer_of(log):
        writer.flush()
    return log.read_bytes()


def _prepare_to_change(path: Location) -> None:
    if writer := _writer_of(path):
        writer.lease.confirm()
        writer.forget(path)


def _writer_of(path: Location) -> "_BucketWriter | None":
    if isinstance(path, Path):
        return None
    return next((each for folder, each in _writers.items() if path.is_relative_to(folder)), None)


_writers: dict[ObjectPath, "_BucketWriter"] = {}


class _BucketWriter:
    """Logs are kept in memory and uploaded whole, so they are the same files as on a disk."""

    def __init__(self, folder: ObjectPath, lock_file: ObjectPath) -> None:
        self._folder, self.lease = folder, Lease(folder, lock_file)
        self._logs: dict[ObjectPath, bytearray] = {}
        self._unsaved: set[ObjectPath] = set()
        self._editing, self._flushing = threading.Lock(), threading.Lock()

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self.lease.held():
            _writers[self._folder] = self
            try:
                with repeating(self.flush, FLUSH_S):
                    yield
            finally:
                del _writers[self._folder]
                self.flush()

    def append(self, log: ObjectPath, line: bytes) -> None:
        with self._editing:
            if log not in self._logs:
                saved = b""
                with suppress(FileNotFoundError):
                    saved = log.read_bytes()
                self._logs[log] = bytearray(saved)
            self._logs[log] += line
            self._unsaved.add(log)

    def flush(self) -> None:
        with self._flushing:
            with self._editing:
                contents = {log: bytes(self._logs[log]) for log in self._unsaved}
            for log, content in contents.items():
                self.lease.confirm()
                log.write_bytes(content)
                with self._editing:
                    if len(self._logs[log]) == len(content):
                        self._unsaved.remove(log)

    def forget(self, log: Location) -> None:
        """Drop what is known of a file that is about to be replaced."""
        if isinstance(log, ObjectPath) and log in self._logs:
            with self._flushing, self._editing:
                del self._logs[log]
                self._unsaved.discard(log)
