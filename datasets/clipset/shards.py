"""Writing and opening shards: Parquet files with one clip a row, and one row a row group."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from clipset.errors import InputError
from clipset.output import Output, publish
from clipset.schema import FORMAT_VERSION, MAX_BLOB_BYTES, SCHEMA, VERSION_KEY

SHARD_BYTES = 512 << 20
# With the runner's polling, a killed run loses under a minute of finished work.
SHARD_AGE_S = 50.0


class ShardError(InputError):
    """A shard is damaged, or is not one that this version can read."""


class ShardWriter:
    """Adds rows to an output whose lock is held. They appear when their shard is closed."""

    def __init__(
        self, output: Output, max_bytes: int = SHARD_BYTES, max_age_s: float = SHARD_AGE_S
    ) -> None:
        self._output, self._max_bytes, self._max_age_s = output, max_bytes, max_age_s
        numbers = (name.partition("-")[0] for name in output.shard_names())
        self._number = max((int(number) for number in numbers if number.isdecimal()), default=-1)
        self._writer: pq.ParquetWriter | None = None
        self._partial, self._bytes, self._opened = Path(), 0, 0.0

    def add(self, row: pa.Table) -> None:
        if self._writer is None:
            self._partial, self._bytes = self._output.new_partial(), 0
            self._opened = time.monotonic()
            self._writer = pq.ParquetWriter(
                self._partial,
                SCHEMA,
                compression="none",
                use_dictionary=False,
                write_statistics=["id", "split"],
                write_page_checksum=True,
                # `clipset.cells` needs each cell in one page of this version.
                data_page_version="2.0",
                data_page_size=MAX_BLOB_BYTES,
            )
        try:
            self._writer.write_table(row, row_group_size=1)
        except OSError:
            self._writer = None  # Half a row group is in the file, so it must never be published.
            raise
        self._bytes += row.nbytes
        self.roll_if_due()

    def roll_if_due(self) -> None:
        if self._bytes >= self._max_bytes or time.monotonic() - self._opened >= self._max_age_s:
            self.roll()

    def roll(self) -> None:
        """Close the open shard, if any, and make it visible."""
        writer, self._writer = self._writer, None
        if writer is not None:
            writer.close()
            self._number += 1
            # The random part lets shards of several outputs share a folder.
            name = f"{self._number:07d}-{secrets.token_hex(4)}.parquet"
            publish(self._partial, self._output.shards / name)


def open_shard(path: Path) -> pq.ParquetFile:
    with naming_damage(path):
        shard = pq.ParquetFile(path, pre_buffer=False, page_checksum_verification=True)
    version = (shard.metadata.metadata or {}).get(VERSION_KEY)
    if version is None:
        raise ShardError(f"{path}: not a c2v shard")
    if version != str(FORMAT_VERSION).encode():
        raise ShardError(f"{path}: has format version {version.decode()}; upgrade c2v to read it")
    if missing := set(SCHEMA.names) - set(shard.schema_arrow.names):
        raise ShardError(f"{path}: lacks the columns {', '.join(sorted(missing))}")
    return shard


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except ShardError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise ShardError(f"{path}: damaged or unreadable shard ({error})") from error
