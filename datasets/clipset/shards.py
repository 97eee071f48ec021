"""Writing and opening shards: Parquet files with one clip a row, and one row a row group."""

import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import pyarrow as pa
import pyarrow.parquet as pq

from clipset.errors import InputError
from clipset.output import Output
from clipset.schema import FORMAT_VERSION, MAX_BLOB_BYTES, SCHEMA, VERSION_KEY
from clipset.storage import Location, S3Path

SHARD_BYTES = 512 << 20
# The footer describes every row, and is held in memory until the shard is closed.
SHARD_ROWS = 1000
# With the runner's polling, a killed run loses under a minute of finished work.
SHARD_AGE_S = 50.0


class ShardError(InputError):
    """A shard is damaged, or is not one that this version can read."""


class NewerShardError(ShardError):
    """A later version wrote it, so nothing need be wrong with it."""


class ShardWriter:
    """Adds rows to an output whose lock is held. They appear when their shard is closed."""

    def __init__(
        self,
        output: Output,
        max_bytes: int = SHARD_BYTES,
        max_age_s: float = SHARD_AGE_S,
        folder: Location | None = None,
    ) -> None:
        self._folder = folder or output.shards
        self._output, self._max_bytes, self._max_age_s = output, max_bytes, max_age_s
        numbers = (name.partition("-")[0] for name in output.shard_names())
        self._number = max((int(number) for number in numbers if number.isdecimal()), default=-1)
        self._writer: pq.ParquetWriter | None = None
        self._closing = ExitStack()
        self._rows, self._bytes, self._opened = 0, 0, 0.0

    def add(self, row: pa.Table) -> None:
        if self._writer is None:
            self._rows, self._bytes, self._opened = 0, 0, time.monotonic()
            self._number += 1
            # The random part lets shards of several outputs share a folder.
            name = f"{self._number:07d}-{secrets.token_hex(4)}.parquet"
            shard = writing_shard(self._output, self._folder / name)
            self._writer = self._closing.enter_context(shard)
        try:
            self._writer.write_table(row, row_group_size=1)
        except BaseException:
            self._writer = None
            with self._closing:  # Half a row group is in the file, so it must never be published.
                raise
        self._rows, self._bytes = self._rows + 1, self._bytes + row.nbytes
        self.roll_if_due()

    def roll_if_due(self) -> None:
        is_full = self._bytes >= self._max_bytes or self._rows >= SHARD_ROWS
        if is_full or time.monotonic() - self._opened >= self._max_age_s:
            self.roll()

    def roll(self) -> None:
        """Close the open shard, if any, and make it visible."""
        self._writer = None
        self._closing.close()


@contextmanager
def writing_shard(output: Output, path: Location) -> Iterator[pq.ParquetWriter]:
    """A shard that appears if the block ends well. Write to it one row at a time."""
    path.parent.mkdir(exist_ok=True)
    with output.writing(path) as file:
        writer = pq.ParquetWriter(
            file,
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
            yield writer
            writer.close()
        finally:
            with suppress(OSError):  # Or its finaliser would try, and complain.
                writer.close()
            writer.is_open = False


def open_shard(path: Location, content: memoryview | bytes | None = None) -> pq.ParquetFile:
    """The shard at `path`, from its `content` if that is at hand."""
    with naming_damage(path):
        if content is not None:
            source = pa.BufferReader(content)
        else:
            source = path.open("rb") if isinstance(path, S3Path) else path
        shard = pq.ParquetFile(source, pre_buffer=False, page_checksum_verification=True)
        version = (shard.metadata.metadata or {}).get(VERSION_KEY, b"")
        fields = list(shard.schema_arrow)
    if not version.isdigit():
        raise ShardError(f"{path}: not a c2v shard")
    if int(version) != FORMAT_VERSION:
        raise NewerShardError(f"{path}: has format version {int(version)}; upgrade c2v to read it")
    # Whole fields: pyarrow aborts on a column that a damaged footer calls required.
    if missing := [field.name for field in SCHEMA if field not in fields]:
        raise ShardError(f"{path}: lacks the columns {', '.join(missing)}")
    return shard


@contextmanager
def naming_damage(path: Location) -> Iterator[None]:
    try:
        yield
    except ShardError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise ShardError(f"{path}: damaged or unreadable shard ({error})") from error
