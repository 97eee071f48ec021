"""Where things lie in a dataset, and how they get there whole."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

from clipset.errors import InputError
from clipset.store.storage import Location, files_in
from clipset.store.storage.writing import (
    append,
    clear_partials,
    locking,
    read_log,
    remove,
    replacing,
)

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
class DatasetFolder:
    root: Location

    @property
    def shards(self) -> Location:
        return self.root / "shards"

    @property
    def meta(self) -> Location:
        return self.root / "meta"

    @property
    def columns(self) -> Location:
        return self.root / "columns" / "attached.parquet"

    @property
    def settings(self) -> Location:
        return self.meta / "settings.json"

    @property
    def layer_models(self) -> Location:
        return self.meta / "layer-models.json"

    @property
    def inputs_in_metres(self) -> Location:
        return self.meta / "inputs_in_metres.jsonl"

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
    def removed(self) -> Location:
        return self.meta / "removed.jsonl"

    @property
    def pending_removal(self) -> Location:
        return self.meta / "pending-removal.jsonl"

    @property
    def merged(self) -> Location:
        return self.meta / "merged.json"

    @property
    def pending_merge(self) -> Location:
        """It is there while the folder is only part of a dataset."""
        return self.meta / "pending-merge"

    @property
    def landmarks(self) -> Location:
        return self.meta / "signatures.arrow"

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
        # In a bucket there is no folder of shards before there is a shard.
        return self.shards.is_dir() or (not isinstance(self.root, Path) and self.index.is_file())

    def refuse_unfinished(self) -> None:
        if self.pending_merge.is_file():
            raise InputError(
                f"{self.root}: its c2v merge has not ended; if it was killed, rerun it"
            )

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

    def writing(self, path: Location) -> AbstractContextManager[IO[bytes]]:
        """A file that takes the place of `path` when the block ends well, and else vanishes."""
        return replacing(path, self.meta)

    def write(self, path: Location, text: str) -> None:
        with self.writing(path) as file:
            file.write(text.encode())

    def remove_shard(self, name: str, keep_in: Location | None = None) -> None:
        """Delete it, or move it to another folder of the dataset. The lock must be held."""
        remove(self.shards / name, keep_in)

    def remove_log(self, log: Location) -> None:
        """The lock must be held."""
        remove(log)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Create the folders and be their only writer. The lock ends with the process."""
        self.shards.mkdir(parents=True, exist_ok=True)
        with self.bare_lock():
            self.refuse_unfinished()
            yield

    @contextmanager
    def bare_lock(self) -> Iterator[None]:
        """`locked`, for a folder that is not a dataset yet."""
        with locking(self.root, _LOCK):
            clear_partials(self.meta)
            yield


def read_records(path: Location) -> list[dict[str, Any]]:
    """The records of a JSON Lines log, less any part of one that a killed writer left."""
    try:
        lines = re.split(rb"\r\n?|\n", read_log(path))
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


def write_records(
    dataset: DatasetFolder, path: Location, records: Iterable[dict[str, Any]]
) -> None:
    """Start a log anew. Do so before appending, since that drops a partial last line."""
    dataset.write(path, "".join(json.dumps(record) + "\n" for record in records))


def append_record(path: Location, record: dict[str, Any]) -> None:
    """Add a whole line, or nothing. The dataset's lock must be held."""
    append(path, json.dumps(record).encode() + b"\n")
