"""Writing and opening shards: Parquet files with one clip a row, and one row a row group."""

import math
import secrets
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from clipset.errors import InputError
from clipset.store.folder import DatasetFolder
from clipset.store.pages import HEADER_BYTES, is_own_page
from clipset.store.schema import FORMAT_VERSION, MAX_BLOB_BYTES, SCHEMA, VERSION_KEY
from clipset.store.storage import Location, path_or_file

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
    """Adds rows to a dataset whose lock is held. They appear when their shard is closed."""

    def __init__(
        self,
        dataset: DatasetFolder,
        max_bytes: int = SHARD_BYTES,
        max_age_s: float = SHARD_AGE_S,
        folder: Location | None = None,
        before_closing: Callable[[], None] = lambda: None,
    ) -> None:
        """`before_closing` saves what must be there by the time that the rows appear."""
        self._before_closing = before_closing
        self._folder = folder or dataset.shards
        self._dataset, self._max_bytes, self._max_age_s = dataset, max_bytes, max_age_s
        numbers = (name.partition("-")[0] for name in dataset.shard_names())
        self._number = max((int(number) for number in numbers if number.isdecimal()), default=-1)
        self._writer: pq.ParquetWriter | None = None
        self._closing = ExitStack()
        self._rows, self._bytes, self._opened = 0, 0, 0.0

    def add(self, row: pa.Table) -> None:
        if self._writer is None:
            self._rows, self._bytes, self._opened = 0, 0, time.monotonic()
            self._number += 1
            # The random part lets shards of several datasets share a folder.
            name = f"{self._number:07d}-{secrets.token_hex(4)}.parquet"
            shard = writing_shard(self._dataset, self._folder / name)
            self._writer = self._closing.enter_context(shard)
            self._closing.push(lambda kind, *_: None if kind else self._before_closing())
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
def writing_shard(
    dataset: DatasetFolder, path: Location, schema: pa.Schema = SCHEMA
) -> Iterator[pq.ParquetWriter]:
    """A shard that appears if the block ends well. Write to it one row at a time."""
    path.parent.mkdir(exist_ok=True)
    with dataset.writing(path) as file:
        writer = pq.ParquetWriter(
            file,
            schema.with_metadata(SCHEMA.metadata),
            compression="none",
            use_dictionary=False,
            write_statistics=["id", "split"],
            write_page_checksum=True,
            # `clipset.store.cells` needs each cell in one page of this version.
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


class Shard(pq.ParquetFile):
    """As c2v wrote it, or as another program has: in any layout, with any further columns."""

    def __init__(self, path: Location, content: memoryview | bytes | None = None) -> None:
        if content is None:
            with path.open("rb", buffering=0) as file:
                start = file.read(HEADER_BYTES)
        else:
            start = bytes(content[:HEADER_BYTES])
        source = path_or_file(path) if content is None else pa.BufferReader(content)
        super().__init__(source, pre_buffer=False, page_checksum_verification=True)
        self.path, self.has_own_pages = path, is_own_page(start[len(b"PAR1") :])
        self._last_group: tuple[int, pa.Table] | None = None

    @cached_property
    def group_starts(self) -> list[int]:
        """The first row of each row group, and then the count of rows."""
        groups = map(self.metadata.row_group, range(self.num_row_groups))
        starts = [0, *accumulate(group.num_rows for group in groups)]
        if starts[-1] != self.metadata.num_rows:
            raise ValueError("the footer's counts of rows disagree")
        return starts

    @property
    def added_fields(self) -> list[pa.Field]:
        return [field for field in self.schema_arrow if field.name not in SCHEMA.names]

    def group_of(self, row: int) -> int:
        return bisect_right(self.group_starts, row) - 1

    def row(self, number: int) -> pa.Table:
        """With c2v's columns first. Rows that are read in turn cost one reading of their group."""
        with naming_damage(self.path):
            group = self.group_of(number)
            if self._last_group is None or self._last_group[0] != group:
                self._last_group = group, self.columns(None, group)
            row = self._last_group[1].slice(number - self.group_starts[group], 1)
            if not len(row):
                raise ValueError(f"row {number} is missing")
        return row

    def columns(self, names: Sequence[str] | None, group: int | None = None) -> pa.Table:
        """Those of c2v have its types, whichever pandas or DuckDB has given them."""
        groups = range(self.num_row_groups) if group is None else [group]
        table = self.read_row_groups(groups, names, use_threads=False)
        ours = [field for field in SCHEMA if field.name in table.column_names]
        schema = pa.schema(
            [*ours, *(each for each in table.schema if each.name not in SCHEMA.names)]
        )
        if table.schema == schema and self.has_own_pages:
            return table
        table = table.select(schema.names).cast(schema)
        if "format_version" in schema.names:
            _refuse_newer(self.path, pc.max(table["format_version"]).as_py() or FORMAT_VERSION)
        return _with_nan_scores(table) if "scores" in schema.names else table


def open_shard(path: Location, content: memoryview | bytes | None = None) -> Shard:
    """The shard at `path`, from its `content` if that is at hand."""
    with naming_damage(path):
        shard = Shard(path, content)
        version = (shard.metadata.metadata or {}).get(VERSION_KEY, b"")
        fields = {field.name: field for field in shard.schema_arrow}
    if version.isdigit():
        _refuse_newer(path, int(version))
    elif "format_version" not in fields:
        raise ShardError(f"{path}: not a c2v shard")
    # Whole fields where c2v wrote them: pyarrow aborts if a damaged footer calls one required.
    present = [n for n in fields if not shard.has_own_pages or fields[n] in list(SCHEMA)]
    if missing := [name for name in SCHEMA.names if name not in present]:
        raise ShardError(f"{path}: lacks the columns {', '.join(missing)}")
    return shard


def _refuse_newer(path: Location, version: int) -> None:
    if version != FORMAT_VERSION:
        raise NewerShardError(f"{path}: has format version {version}; upgrade c2v to read it")


def _with_nan_scores(table: pa.Table) -> pa.Table:
    """pandas saves NaN as null."""
    scores = [
        [each | {"value": math.nan} if each["value"] is None else each for each in row]
        for row in table["scores"].to_pylist()
    ]
    field = SCHEMA.field("scores")
    return table.set_column(table.column_names.index("scores"), field, pa.array(scores, field.type))


@contextmanager
def naming_damage(path: Location) -> Iterator[None]:
    try:
        yield
    except ShardError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise ShardError(f"{path}: damaged or unreadable shard ({error})") from error
