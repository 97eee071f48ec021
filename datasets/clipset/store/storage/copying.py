"""Copying part of a file or an object into an open file."""

import os
from contextlib import suppress
from pathlib import Path
from typing import IO

from clipset.errors import InputError
from clipset.store.storage import Location

_PIECE_BYTES = 32 << 20


def copy_range(source: Location, start: int, end: int, file: IO[bytes]) -> None:
    if isinstance(source, Path) and hasattr(os, "copy_file_range"):
        start = _copy_in_kernel(source, start, end, file)
    for offset in range(start, end, _PIECE_BYTES):
        file.write(read_range(source, offset, min(offset + _PIECE_BYTES, end)))


def read_range(source: Location, start: int, end: int) -> bytes:
    if isinstance(source, Path):
        with source.open("rb") as file:
            file.seek(start)
            content = file.read(end - start)
    else:
        (content,) = source.read_ranges([(start, end)])
    if len(content) != end - start:
        raise InputError(f"{source}: ends early")
    return content


def _copy_in_kernel(source: Path, start: int, end: int, file: IO[bytes]) -> int:
    """Returns how far it got: some file systems refuse, and plain writing tells any other fault."""
    file.flush()
    with source.open("rb") as original, suppress(OSError):
        descriptors = original.fileno(), file.fileno()
        while count := os.copy_file_range(*descriptors, min(_PIECE_BYTES, end - start), start):
            start += count
            # So that the disk writes this piece while the next is copied.
            written = os.lseek(file.fileno(), 0, os.SEEK_CUR)
            os.posix_fadvise(file.fileno(), written - count, count, os.POSIX_FADV_DONTNEED)
    file.seek(0, os.SEEK_END)
    return start
