"""Reading from a bucket in few requests, or in many at once. Local files are read as they are."""

import io
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from clipset.store.storage import Location, ObjectPath

Item = TypeVar("Item")
Result = TypeVar("Result")

# Every worker of a node may hold a copy at once. A larger file is read from the server each time.
MAX_COPY_BYTES = 2 << 30
_REQUEST_BYTES = 16 << 20
# A small request is nearly all waiting.
_REQUESTS_AT_ONCE = 16


@dataclass(frozen=True)
class FetchedFile:
    """Has its original's name, and one position: read it through one open file at a time."""

    original: ObjectPath
    descriptor: int

    def __str__(self) -> str:
        return str(self.original)

    def open(self, mode: str = "rb") -> io.BufferedReader:
        os.lseek(self.descriptor, 0, os.SEEK_SET)
        return io.BufferedReader(io.FileIO(self.descriptor, mode, closefd=False))


@contextmanager
def fetched(path: Location) -> Iterator[Location | FetchedFile]:
    """For a file that is about to be read through several times."""
    if not isinstance(path, ObjectPath) or path.stat().st_size > MAX_COPY_BYTES:
        yield path
        return
    # It has no name, so a killed worker leaves nothing behind.
    with tempfile.TemporaryFile() as copy, path.open("rb", 0) as original:
        shutil.copyfileobj(original, copy, _REQUEST_BYTES)
        copy.flush()
        yield FetchedFile(path, copy.fileno())


def read_ahead(
    read: Callable[[Item], Result], items: Sequence[Item], place: Location
) -> Iterator[Result]:
    """`map(read, items)`, several at a time if `place` is in a bucket."""
    if not isinstance(place, ObjectPath):
        yield from map(read, items)
        return
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
        for start in range(0, len(items), _REQUESTS_AT_ONCE):
            yield from threads.map(read, items[start : start + _REQUESTS_AT_ONCE])
