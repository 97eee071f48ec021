"""What c2v asks of a cloud's object storage, and what its failures mean.

Each cloud is one subclass of `Store` over its fsspec driver, and one line of `STORES`. The drivers
connect, find credentials and read. They have no common way to list page by page, to tell a missing
bucket from an empty folder or to write on a condition, so each subclass makes those requests.
In fsspec, `_name` is the coroutine of the public method `name`, and is meant to be called.
"""

import asyncio
import errno
import os
import pkgutil
import time
from abc import ABC, abstractmethod
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from clipset.errors import StorageError

if TYPE_CHECKING:
    from clipset.store.storage.object_path import ObjectPath

STORES = {
    "s3": "clipset.store.storage.s3:S3Store",
    "gs": "clipset.store.storage.gcs:GoogleStore",
    "az": "clipset.store.storage.azure_blob:AzureStore",
}
"""By URL scheme, which is also the name of the extra that brings the driver."""

# Long enough for a server to restart, which should not end a run of days.
OUTAGE_S = 300.0
# A server that has never answered is more likely a wrong address than an outage.
FIRST_ANSWER_S = 2.0
_PAUSE_S = 1.0
ABSENT = ""
"""The version of an object that does not exist."""

_ONE_OBJECT: dict[int | str, tuple[int, str]] = {
    404: (errno.ENOENT, "No such file"),
    416: (errno.EIO, "Ends early"),
    **dict.fromkeys(("InvalidObjectState", "BlobArchived"), (errno.EIO, "Archived; restore it")),
    **dict.fromkeys(
        (412, "ConditionalRequestConflict", "BlobAlreadyExists"),
        (errno.EEXIST, "Changed by another writer"),
    ),
}


class Status(NamedTuple):
    st_size: int
    version: str
    """Changes with the contents."""
    age_s: float = 0.0
    """Known only from `Store.head`. By the server's clock alone, so others need not agree."""


Page = tuple[list[tuple[str, Status | None]], str | None]
"""Keys, of which a folder's ends in a slash and has no status, and the next page's token."""


class OutageError(StorageError):
    """The server is away or overloaded, and may be back."""


class Store(ABC):
    prefixes: tuple[str, ...]
    """Of the variables that set it up."""
    portable: tuple[str, ...]
    """The variables that, unlike profiles, files and roles, mean the same on every machine."""
    keys_hint: str
    address_hint: str
    is_patient = True
    """Whether `request` waits out an outage."""
    driver: Any
    _has_answered = False
    _down_since: float | None = None

    async def read(self, path: "ObjectPath", start: int | None, end: int | None) -> bytes:
        # Without concurrency it does not first ask for the size.
        return await self.driver._cat_file(str(path), start=start, end=end, max_concurrency=1)

    async def delete(self, path: "ObjectPath") -> None:
        await self.driver._rm_file(str(path))

    @abstractmethod
    async def head(self, path: "ObjectPath") -> Status: ...

    @abstractmethod
    async def page(self, folder: "ObjectPath", is_deep: bool, size: int, token: str | None) -> Page:
        """Part of a listing, in the order of the keys."""

    @abstractmethod
    async def put(self, path: "ObjectPath", content: IO[bytes], if_version: str | None) -> None:
        """The object appears whole or not at all. The server itself checks `if_version`."""

    @property
    @abstractmethod
    def server(self) -> str:
        """Its address, for messages."""

    @abstractmethod
    def refusal(self, error: Exception, operation: str) -> tuple[int, str] | str | None:
        """The server's HTTP status and code, what is wrong with the settings, or no answer."""

    async def read_ranges(self, path: "ObjectPath", ranges: list[tuple[int, int]]) -> list[bytes]:
        return await asyncio.gather(*(self.read(path, start, end) for start, end in ranges))

    def request(self, operation: str, path: "ObjectPath", *arguments: Any) -> Any:
        """Run one of the methods above, again if need be.

        A fault of the one object at `path` is an `OSError`, and any other a `StorageError`.
        """
        from fsspec.asyn import sync

        failing_since = None
        while True:
            try:
                result = sync(self.driver.loop, getattr(self, operation), path, *arguments)
            except Exception as error:
                fault = self._explain(error, operation, path)
                if not isinstance(fault, OutageError):
                    self._has_answered |= isinstance(fault, OSError)
                    raise fault from None  # The drivers' messages can quote keys and signatures.
                # Other requests may get through meanwhile, as reads do on a server that is full.
                failing_since = failing_since or self._down_since or time.monotonic()
                self._down_since = self._down_since or failing_since
                patience_s = OUTAGE_S if self._has_answered else FIRST_ANSWER_S
                if not self.is_patient or time.monotonic() - failing_since >= patience_s:
                    raise fault from None
                time.sleep(_PAUSE_S)
            else:
                self._has_answered, self._down_since = True, None
                return result

    def _explain(self, error: Exception, operation: str, path: "ObjectPath") -> Exception:
        if isinstance(refusal := self.refusal(error, operation), str):
            return StorageError(f"{path}: {refusal}")
        server = self.server.partition("://")[2].partition("/")[0].rpartition("@")[2]
        if refusal is None:
            return OutageError(
                f"{path}: no answer from {server} ({type(error).__name__}); "
                f"check {self.address_hint} and the network"
            )
        status, code = refusal
        if code in ("NoSuchBucket", "ContainerNotFound"):
            return StorageError(f"{path}: {server} has no such bucket")
        if fault := _ONE_OBJECT.get(code) or _ONE_OBJECT.get(status):
            return OSError(*fault, str(path))
        # Wrong keys have other codes. One object can have another owner or encryption key.
        if code == "AccessDenied" and operation.startswith("read"):
            return PermissionError(errno.EACCES, "Access denied to these keys", str(path))
        if status in (401, 403):
            return StorageError(
                f"{path}: {server} refuses access ({code}); "
                f"check {self.keys_hint}, and what they are allowed"
            )
        kind = OutageError if status in (429, 500, 502, 503, 504) else StorageError
        return kind(f"{path}: {server} failed with {code}")


def store_type(scheme: str) -> type[Store]:
    return pkgutil.resolve_name(STORES[scheme])


def store_of(path: "ObjectPath") -> Store:
    """This process's connection, under the present settings."""
    kind = store_type(path.scheme)
    settings = tuple((key, os.environ[key]) for key in os.environ if key.startswith(kind.prefixes))
    try:
        return _connection(kind, os.getpid(), settings)
    except ImportError:
        raise StorageError(
            f"{path}: install c2v or its reader with the extra [{path.scheme}]"
        ) from None
    except Exception as error:
        raise StorageError(
            f"{path}: no usable credentials ({type(error).__name__}); "
            f"set {kind.keys_hint} on every node"
        ) from None


# A forked child needs its own client. It must also keep its parent's, as this cache does:
# closing that one would take the parent's sockets out of the event queue that they share.
@cache
def _connection(kind: type[Store], _process: int, _settings: object) -> Store:
    return kind()


def age_s(modified: datetime, date_header: str) -> float:
    return (parsedate_to_datetime(date_header) - modified).total_seconds()
