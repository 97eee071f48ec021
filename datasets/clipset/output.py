"""Where things lie in an output folder, and how they get there whole."""

import json
import os
import re
import secrets
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

from clipset.errors import InputError
from clipset.files import naming_failure, publish, sole_writer
from clipset.storage import Location, S3Path, files_in
from clipset.storage.s3_writer import S3Writer, writer_of

_LOCK = "meta/lock"
_SHARD_NAME = re.compile(r"(.*?)(?:-r(\d+))?\.parquet", re.DOTALL)


class ShardName(NamedTuple):
    """A shard is never changed, but a higher revision of the same stem takes its place."""

    stem: str
    revision: int

    @classmethod
    def parse(cls, name: str) -> "ShardName":
        parts = _SHARD_NAME.fullmatch(name)
        assert parts is not None
        return cls(parts[1], int(parts[2] or 0))

    @property
    def successor(self) -> str:
        return f"{self.stem}-r{self.revision + 1}.parquet"


@dataclass(frozen=True)
class Output:
    root: Location

    @property
    def shards(self) -> Location:
        return self.root / "shards"

    @property
    def meta(self) -> Location:
        return self.root / "meta"

    @property
    def settings(self) -> Location:
        return self.meta / "settings.json"

    @property
    def rejections(self) -> Location:
        return self.meta / "rejected.jsonl"

    @property
    def restamped(self) -> Location:
        return self.meta / "restamped.jsonl"

    @property
    def captions(self) -> Location:
        """Where 0.2.0 and earlier kept the captions that they made after a clip was written."""
        return self.meta / "captions.jsonl"

    @property
    def pending(self) -> Location:
        """Rows that are to take the places of others. No reader sees them until they have."""
        return self.meta / "pending"

    @property
    def pending_captions(self) -> Location:
        return self.meta / "pending-captions.jsonl"

    @property
    def replaced(self) -> Location:
        return self.meta / "replaced"

    @property
    def subsets(self) -> Location:
        return self.meta / "subsets"

    @property
    def index(self) -> Location:
        return self.meta / "index.arrow"

    @property
    def damaged(self) -> Location:
        return self.meta / "damaged"

    def exists(self) -> bool:
        # On S3 there is no folder of shards before there is a shard.
        return self.shards.is_dir() or (isinstance(self.root, S3Path) and self.index.is_file())

    def shard_files(self) -> list[Location]:
        """The latest revision of each, oldest shard first."""
        return [revisions[-1] for revisions in self.shard_revisions()]

    def shard_revisions(self) -> list[list[Location]]:
        """Several where a writer was killed, or a backup was made without deleting."""
        files = (file for file in files_in(self.shards, ".parquet") if file.name[0] != "_")
        by_stem = defaultdict(list)
        for name, file in sorted((ShardName.parse(file.name), file) for file in files):
            by_stem[name.stem].append(file)
        return list(by_stem.values())

    def shard_names(self) -> list[str]:
        return [file.name for file in self.shard_files()]

    @contextmanager
    def writing(self, path: Location) -> Iterator[IO[bytes]]:
        """A file that takes the place of `path` when the block ends well, and else vanishes."""
        if isinstance(path, S3Path):
            # It has no name, so not even a killed process leaves it behind.
            with naming_failure(tempfile.gettempdir()), tempfile.TemporaryFile() as file:
                yield file
                file.flush()
                if writer := writer_of(path):
                    writer.lease.renew()
                    writer.forget(path)
                path.write_bytes(file)
            return
        partial = self.meta / f"{secrets.token_hex(8)}.partial"
        assert isinstance(partial, Path)
        try:
            with naming_failure(path):
                with partial.open("wb") as file:
                    yield file
                publish(partial, path)
        finally:
            with suppress(OSError):  # On a read-only disk this fails too, and says less.
                partial.unlink()

    def write(self, path: Location, text: str) -> None:
        with self.writing(path) as file:
            file.write(text.encode())

    def remove_shard(self, name: str, keep_in: Location | None = None) -> None:
        """Delete it, or move it to another folder of the output. The lock must be held."""
        shard = self.shards / name
        if writer := writer_of(shard):
            writer.lease.renew()
        if isinstance(shard, Path) and isinstance(keep_in, Path):
            keep_in.mkdir(exist_ok=True)
            shard.replace(keep_in / name)
            return
        if keep_in is not None:
            (keep_in / name).write_bytes(shard.read_bytes())
        shard.unlink()

    def remove_log(self, log: Location) -> None:
        """The lock must be held."""
        if isinstance(log, S3Path) and (writer := writer_of(log)):
            writer.forget(log)
        if log.is_file():
            log.unlink()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Create the folders and be their only writer. The lock ends with the process."""
        self.shards.mkdir(parents=True, exist_ok=True)
        if isinstance(self.root, S3Path):
            lock = S3Writer(self.root, self.root / _LOCK).writing()
        else:
            lock = sole_writer(self.root, self.root / _LOCK)
        with lock:
            for abandoned in files_in(self.meta, ".partial"):
                abandoned.unlink()
            yield


def read_records(path: Location) -> list[dict[str, Any]]:
    """The records of a JSON Lines log, less any part of one that a killed writer left."""
    if writer := writer_of(path):
        writer.flush()
    try:
        lines = re.split(rb"\r\n?|\n", path.read_bytes())
    except FileNotFoundError:
        return []
    records = []
    for number, line in enumerate(lines, 1):
        try:
            records.append(json.loads(line))
        except ValueError as error:
            if line.strip() and number < len(lines):
                raise InputError(f"{path}, line {number}: not JSON ({error})") from None
    return records


def write_records(output: Output, path: Location, records: Iterable[dict[str, Any]]) -> None:
    """Start a log anew. Do so before appending, since that drops a partial last line."""
    output.write(path, "".join(json.dumps(record) + "\n" for record in records))


def append_record(path: Location, record: dict[str, Any]) -> None:
    """Add a whole line, or nothing. The output's lock must be held."""
    line = json.dumps(record).encode() + b"\n"
    if isinstance(path, S3Path):
        writer = writer_of(path)
        assert writer is not None, "the lock is not held"
        writer.append(path, line)
        return
    size = path.stat().st_size if path.exists() else 0
    try:
        with naming_failure(path), path.open("ab") as log:
            log.write(line)
    except OSError:
        with suppress(OSError):
            os.truncate(path, size)
        raise
