"""Where things lie in an output folder, and how they get there whole."""

import fcntl
import json
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clipset.errors import InputError


@dataclass(frozen=True)
class Output:
    root: Path

    @property
    def shards(self) -> Path:
        return self.root / "shards"

    @property
    def meta(self) -> Path:
        return self.root / "meta"

    @property
    def settings(self) -> Path:
        return self.meta / "settings.json"

    @property
    def rejections(self) -> Path:
        return self.meta / "rejected.jsonl"

    @property
    def restamped(self) -> Path:
        return self.meta / "restamped.jsonl"

    @property
    def captions(self) -> Path:
        return self.meta / "captions.jsonl"

    @property
    def subsets(self) -> Path:
        return self.meta / "subsets"

    @property
    def index(self) -> Path:
        return self.meta / "index.arrow"

    def shard_names(self) -> list[str]:
        """Oldest first."""
        return sorted(path.name for path in self.shards.glob("[!._]*.parquet"))

    def new_partial(self) -> Path:
        """A path to write to, for `publish`."""
        return self.meta / f"{secrets.token_hex(8)}.partial"

    @contextmanager
    def replacing(self, path: Path) -> Iterator[Path]:
        """A path to write to, which then takes the place of `path`."""
        partial = self.new_partial()
        try:
            yield partial
            publish(partial, path)
        finally:
            partial.unlink(missing_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Create the folders and be their only writer. The lock ends with the process."""
        self.shards.mkdir(parents=True, exist_ok=True)
        with sole_writer(self.root, self.meta / "lock"):
            for abandoned in self.meta.glob("*.partial"):
                abandoned.unlink()
            yield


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


def publish(partial: Path, path: Path) -> None:
    """Rename a file once it is on the disk, so that a power cut cannot leave half of it."""
    with partial.open("rb") as file:
        os.fsync(file.fileno())
    partial.replace(path)


def read_records(path: Path) -> list[dict[str, Any]]:
    """The complete lines of a JSON Lines log: a killed writer may have left part of one."""
    records = []
    for number, line in enumerate(path.read_bytes().split(b"\n")[:-1] if path.exists() else [], 1):
        try:
            records.append(json.loads(line))
        except ValueError as error:
            raise InputError(f"{path}, line {number}: not JSON ({error})") from None
    return records


def write_records(output: Output, path: Path, records: Iterable[dict[str, Any]]) -> None:
    """Start a log anew. Do so before appending, since that drops a partial last line."""
    with output.replacing(path) as partial:
        partial.write_text("".join(json.dumps(record) + "\n" for record in records))


def append_record(path: Path, record: dict[str, Any]) -> None:
    with path.open("a") as log:
        log.write(json.dumps(record) + "\n")
