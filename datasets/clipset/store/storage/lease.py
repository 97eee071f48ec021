"""One writer at a time where there are no locks: an object that its holder keeps rewriting."""

import math
import secrets
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from clipset.errors import InputError, StorageError
from clipset.store.storage.object_path import ObjectPath
from clipset.store.storage.store import ABSENT, Status

RENEW_S = 5.0
# A holder that has missed this many renewals counts as dead.
MISSED_RENEWALS = 6


class Lease:
    def __init__(self, folder: ObjectPath, file: ObjectPath) -> None:
        self._folder, self._file = folder, file
        self._name, self._turn = secrets.token_hex(16).encode(), threading.Lock()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Refuses while the holder lives, and waits for the lease of a dead one to run out."""
        self._acquire()
        try:
            with repeating(self.renew, RENEW_S):
                yield
        finally:
            with suppress(StorageError, OSError):  # It runs out by itself.
                if self._is_ours():
                    self._file.unlink()

    def renew(self, unless_within_s: float = -math.inf) -> None:
        """Raises if another run has had the folder since, as it may after a long pause."""
        with self._turn:
            seen = self._look()
            if not (
                seen and self._is_ours() and (seen.age_s < unless_within_s or self._replace(seen))
            ):
                raise StorageError(f"{self._folder}: another run has taken it over; this one stops")

    def confirm(self) -> None:
        """`renew` before a change, but only if it is overdue: Google allows one write a second."""
        self.renew(unless_within_s=2 * RENEW_S)

    def _acquire(self) -> None:
        # A missing bucket looks like a missing lease, and some servers would then create it.
        self._folder.is_dir()
        lifetime_s, started = RENEW_S * MISSED_RENEWALS, time.monotonic()
        first = seen = self._look()
        has_told = False
        while seen and first and seen.version == first.version and seen.age_s < lifetime_s:
            if not has_told and time.monotonic() - started > 2 * RENEW_S:
                print(f"{self._folder}: waiting for the lock of a killed run", file=sys.stderr)
                has_told = True
            time.sleep(RENEW_S / 5)
            seen = self._look()
        if (seen and seen.age_s < lifetime_s) or not self._replace(seen):
            raise InputError(f"{self._folder}: another run is writing to it")

    def _replace(self, seen: Status | None) -> bool:
        """Write our name, unless someone has written since we looked."""
        content = self._name + secrets.token_hex(16).encode()  # On S3 the version is its hash.
        try:
            self._file.write_bytes(content, if_version=seen.version if seen else ABSENT)
        except (FileExistsError, FileNotFoundError):
            # The rival may be our own request, sent again after its reply was lost.
            return self._is_ours()
        return True

    def _look(self) -> Status | None:
        with suppress(FileNotFoundError):
            return self._file.stat()
        return None

    def _is_ours(self) -> bool:
        with suppress(FileNotFoundError):
            return self._file.read_bytes().startswith(self._name)
        return False


@contextmanager
def repeating(action: Callable[[], None], period_s: float) -> Iterator[None]:
    """Run `action` in a thread. Its faults are left for the block's next write to meet."""
    has_ended = threading.Event()

    def repeat() -> None:
        while not has_ended.wait(period_s):
            with suppress(StorageError, OSError):
                action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()
