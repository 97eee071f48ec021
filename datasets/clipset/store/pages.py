"""The Parquet pages that c2v writes: of version 2, uncompressed, plain and with a checksum."""

import zlib
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa

from clipset.store.schema import SCHEMA

HEADER_BYTES = 64
"""Enough for the file's mark and all that is read of its first page's header."""
_LENGTH_BYTES = 4  # Before a blob or string.
_NUMBER_BYTES = 8
_PLAIN = 0
# In Thrift's compact protocol a tag holds the step to a field's number, and the field's type.
_INTEGER_TAG, _VERSION_2_TAG = 0x15, 0x4C


def is_own_page(page: bytes) -> bool:
    with suppress(ValueError):
        return bool(read_header(iter(page)))
    return False


def cell_values(page: memoryview, name: str, check: bool = True) -> memoryview:
    """What a cell's page holds. Without the `check` of its checksum, only its header is read."""
    body_size, checksum, level_size, count = read_header(iter(page))
    body = page[len(page) - body_size :]
    values = body[level_size:]
    if pa.types.is_list(SCHEMA.field(name).type):
        expected = count * _NUMBER_BYTES
    else:
        expected = int.from_bytes(values[:_LENGTH_BYTES], "little")
        values = values[_LENGTH_BYTES:]
    # The checksum leaves out the header, so the size that follows from it is checked too.
    if len(values) != expected or (check and zlib.crc32(body) != checksum):
        raise ValueError(f"the size or checksum of a clip's {name} does not match")
    return values


def read_header(stream: Iterator[int]) -> tuple[int, int, int, int]:
    """The size and checksum of a page's body, the size of its levels, and its count of values."""
    _kind, _unpacked_size, body_size, checksum = (_integer(stream) for _ in range(4))
    _expect(stream, _VERSION_2_TAG)
    slots, nulls, _rows, encoding, *level_sizes = (_integer(stream) for _ in range(6))
    if encoding != _PLAIN:
        raise ValueError("a page's values are not plain")
    return body_size, checksum % 2**32, sum(level_sizes), slots - nulls


def read_varint(stream: Iterator[int]) -> int:
    value = 0
    for shift, byte in zip(range(0, 64, 7), stream, strict=False):
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return value


def _integer(stream: Iterator[int]) -> int:
    _expect(stream, _INTEGER_TAG)
    zigzag = read_varint(stream)
    return (zigzag >> 1) ^ -(zigzag & 1)


def _expect(stream: Iterator[int], tag: int) -> None:
    if next(stream, None) != tag:
        raise ValueError("a page's header is not of version 2 with a checksum")
