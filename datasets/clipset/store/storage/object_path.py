"""An object or a folder in a bucket, with the methods of `pathlib.Path`."""

import errno
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import IO, Any

from clipset.store.storage.store import Status, store_of

# What one request costs in waiting would carry about this much.
_READ_AHEAD_BYTES = 1 << 20
PAGE_KEYS = 1000  # The most that every cloud lists in one reply.


@dataclass(frozen=True, order=True, slots=True)
class ObjectPath:
    """It is no `os.PathLike`, so code that needs a local file fails instead of making `s3:/`."""

    scheme: str
    bucket: str
    key: str = ""
    listed: Status | None = field(default=None, compare=False, repr=False)
    """What the listing that found it said."""

    def __str__(self) -> str:
        return f"{self.scheme}://{self.bucket}/{self.key}".removesuffix("/")

    def __truediv__(self, name: str | PurePosixPath) -> "ObjectPath":
        return self._at(f"{self.prefix}{name}") if name else self

    @property
    def name(self) -> str:
        return self.parts[-1]

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parts(self) -> tuple[str, ...]:
        return (f"{self.scheme}://", self.bucket, *(self.key.split("/") if self.key else ()))

    @property
    def parent(self) -> "ObjectPath":
        return self._at(self.key.rpartition("/")[0])

    @property
    def prefix(self) -> str:
        """What the keys below it start with."""
        return f"{self.key}/" if self.key else ""

    def is_relative_to(self, other: object) -> bool:
        return isinstance(other, ObjectPath) and self.parts[: len(other.parts)] == other.parts

    def relative_to(self, other: object) -> PurePosixPath:
        if not (isinstance(other, ObjectPath) and self.is_relative_to(other)):
            raise ValueError(f"{self} is not below {other}")
        return PurePosixPath(*self.parts[len(other.parts) :])

    def absolute(self) -> "ObjectPath":
        return self

    resolve = absolute

    def stat(self) -> Status:
        """As of the listing that found it, or else as of now."""
        return self.listed or self._request("head")

    def is_file(self) -> bool:
        try:
            return bool(self.key) and bool(self.stat())
        except FileNotFoundError:
            return False

    def is_dir(self) -> bool:
        """Whether it is a bucket, or has anything below it."""
        return next(self._keys(True, 1), None) is not None or not self.key

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    def iterdir(self) -> Iterator["ObjectPath"]:
        """Its files and folders; none if it does not exist."""
        return self._entries(is_deep=False)

    def files_below(self) -> Iterator["ObjectPath"]:
        """At any depth, a thousand to a request."""
        return self._entries(is_deep=True)

    def read_bytes(self) -> bytes:
        return self._request("read", None, None)

    def read_ranges(self, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
        """The bytes from each start to its end, or to the file's, all requested at once."""
        return self._request("read_ranges", ranges) if ranges else []

    def open(self, mode: str = "rb", buffering: int = _READ_AHEAD_BYTES) -> io.BufferedReader:
        """A seekable file that fetches `buffering` bytes at a time, or as many as are read."""
        if mode != "rb":
            raise ValueError(f"{self}: opens only as 'rb'; write it whole with write_bytes")
        return io.BufferedReader(_RangeReader(self), buffering or 1)

    def write_bytes(self, content: bytes | IO[bytes], if_version: str | None = None) -> None:
        """Whole or not at all. Another version than `if_version` raises an `OSError`."""
        body = io.BytesIO(content) if isinstance(content, bytes) else content
        self._request("put", body, if_version)

    def mkdir(self, parents: bool = False, exist_ok: bool = False) -> None:
        """Nothing to do: a folder is there once something lies in it."""

    def unlink(self, missing_ok: bool = True) -> None:
        """Not every cloud says whether it was there."""
        with suppress(FileNotFoundError):
            self._request("delete")

    def _at(self, key: str, listed: Status | None = None) -> "ObjectPath":
        return ObjectPath(self.scheme, self.bucket, key, listed)

    def _request(self, operation: str, *arguments: Any) -> Any:
        return store_of(self).request(operation, self, *arguments)

    def _entries(self, is_deep: bool) -> Iterator["ObjectPath"]:
        for key, status in self._keys(is_deep, PAGE_KEYS):
            if not (status and key.endswith("/")):  # Some tools mark a folder by an empty object.
                yield self._at(key.removesuffix("/"), status)

    def _keys(self, is_deep: bool, page_size: int) -> Iterator[tuple[str, Status | None]]:
        token = None
        while True:
            keys, token = self._request("page", is_deep, page_size, token)
            yield from keys
            if not token:
                return


class _RangeReader(io.RawIOBase):
    """The files of fsspec would raise an outage as an `OSError`, which reads as a bad file."""

    def __init__(self, path: ObjectPath) -> None:
        self.name, self._path = str(path), path
        self._size, self._position = path.stat().st_size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, "Seek before the start", self.name)
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        piece = self._read(len(buffer))
        buffer[: len(piece)] = piece
        return len(piece)

    def readall(self) -> bytes:
        return self._read(self._size)

    def _read(self, count: int) -> bytes:
        end = min(self._position + count, self._size)
        if end <= self._position:
            return b""
        (piece,) = self._path.read_ranges([(self._position, end)])
        self._position += len(piece)
        return piece
