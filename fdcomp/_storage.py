"""Bytes in and out: paths, file objects and buffers behind one interface each."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from fdcomp._info import FormatError

File = str | os.PathLike[str] | BinaryIO
Buffer = Any  # anything with the buffer protocol, which has no type before Python 3.12


class Source:
    """Random access to a buffer, without copies, or to a file from its current position on."""

    def __init__(self, data: memoryview | BinaryIO) -> None:
        self._data = data
        if isinstance(data, memoryview):
            self._start, self.size = 0, len(data)
        else:
            self._start = data.tell()
            self.size = data.seek(0, io.SEEK_END) - self._start

    def read(self, offset: int, length: int) -> bytes | memoryview:
        if not 0 <= offset <= self.size - length:
            raise FormatError("the file is truncated")
        if isinstance(self._data, memoryview):
            return self._data[offset : offset + length]
        self._data.seek(self._start + offset)
        return self._data.read(length)


def buffer_source(buffer: Buffer) -> Source:
    return Source(memoryview(buffer).cast("B"))


@contextmanager
def open_source(file: File | Buffer) -> Iterator[Source]:
    """Opens a path, file object or buffer. A FormatError raised meanwhile gains the path."""
    if isinstance(file, str | os.PathLike):
        path = saved_path(file)
        with path.open("rb") as opened:
            try:
                yield Source(opened)
            except FormatError as error:
                raise FormatError(f"{path}: {error}") from None
    elif not hasattr(file, "seekable"):
        yield buffer_source(file)
    elif file.seekable():
        position = file.tell()
        try:
            yield Source(file)
        finally:
            file.seek(position)
    else:
        yield buffer_source(file.read())


@contextmanager
def open_sink(file: File) -> Iterator[BinaryIO]:
    """A file object as it is, or a path that appears whole on success and not at all otherwise."""
    if isinstance(file, io.RawIOBase) and file.writable():  # it may take a part of each write
        buffered = io.BufferedWriter(file)
        try:
            yield buffered
        finally:
            buffered.detach()
        return
    if not isinstance(file, str | os.PathLike):
        yield file
        return
    path = Path(os.path.realpath(with_default_suffix(file)))  # replace a link's target, not it
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {file}: there is no folder {path.parent}")
    if path.exists() and not path.is_file():
        raise FileExistsError(f"cannot write {file}: {path} is not a plain file")
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with partial.open("xb") as opened:
            if path.exists():  # a private file stays private
                partial.chmod(stat.S_IMODE(path.stat().st_mode))
            yield opened
            opened.flush()
            os.fsync(opened.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def saved_path(file: str | os.PathLike[str]) -> Path:
    """The file that saving to this name writes, unless only the bare name is there."""
    suffixed = with_default_suffix(file)
    return Path(file) if Path(file).is_file() and not suffixed.is_file() else suffixed


def with_default_suffix(file: str | os.PathLike[str]) -> Path:
    path = Path(file)
    return path if path.suffix else path.with_name(f"{path.name}.dep")
