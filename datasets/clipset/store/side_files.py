"""The Parquet files beside the shards, which hold layers and attached columns."""

from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from clipset.store.shards import naming_damage
from clipset.store.storage import Location

WRITING: dict[str, Any] = {
    "compression": "zstd",
    "use_dictionary": False,
    "write_statistics": False,
    "write_page_checksum": True,
}


def open_whole(path: Location) -> pq.ParquetFile:
    """In one request, so that it may be replaced meanwhile."""
    with naming_damage(path):
        return pq.ParquetFile(pa.BufferReader(path.read_bytes()), page_checksum_verification=True)


def read_whole(path: Location) -> pa.Table:
    with naming_damage(path):
        return open_whole(path).read(use_threads=False)
