"""Taking rows out of a shard's footer, so that the others can be copied as bytes.

Decoding and encoding a row takes several times as long as copying it, and pyarrow cannot move a
row group. A footer is in Thrift's compact protocol. All that must change in it are counts and
offsets, which stand between fixed tags in the layout that c2v writes.
"""

import re
from collections.abc import Container
from functools import lru_cache
from typing import NamedTuple

from clipset.store.pages import read_varint

MARK = b"PAR1"
_NUMBER = rb"([\x80-\xff]{0,9}[\x00-\x7f])"
# A file's count of rows, and the head of its list of row groups, which start with their columns.
_ROWS = re.compile(rb"\x16%b\x19(?:[\x1c-\xec]|\xfc%b)(?=\x19\xfc)" % (_NUMBER, _NUMBER))
# A column's size, unpacked and packed, and its offset.
_COLUMN = re.compile(rb"\x16%b\x16\1\x26%b" % (_NUMBER, _NUMBER))
# The end of a row group: its size, its one row, its offset, its size again, and maybe its number.
_GROUP_END = re.compile(rb"\x00\x16%b\x16\x02\x26%b\x16\1(?:\x14%b)?\x00" % ((_NUMBER,) * 3))


class Splice(NamedTuple):
    ranges: list[tuple[int, int]]
    """The start and end of each row that stays, in the old file."""
    ending: bytes
    """All that follows them in the new one."""


def without_rows(footer: bytes, start: int, dropped: Container[int]) -> Splice:
    """For the footer that begins at `start`. Raises `ValueError` unless c2v laid it out."""
    if (head := _ROWS.search(footer)) is None:
        raise ValueError("no row groups")
    groups, ranges, read = [], [], head.end()
    old = new = len(MARK)
    for row in range(_decoded(head[1])):
        if (end := _GROUP_END.search(footer, read)) is None or _decoded(end[2]) != old:
            raise ValueError("a row group is not where the last one ended")
        size = _decoded(end[1])
        if row not in dropped:
            columns = _moved_columns(footer[read : end.start()], old, size, new - old)
            place = end[1], _encoded(new), end[1]
            groups.append(columns + b"\x00\x16%b\x16\x02\x26%b\x16%b\x00" % place)
            ranges.append((old, old + size))
            new += size
        old, read = old + size, end.end()
    if old != start:
        raise ValueError("something lies between the rows and the footer")
    count = len(groups)
    listed = bytes([count << 4 | 0xC]) if count < 15 else b"\xfc" + _varint(count)
    counts = b"\x16%b\x19%b" % (_encoded(count), listed)
    footer = b"".join([footer[: head.start()], counts, *groups, footer[read:]])
    return Splice(ranges, footer + len(footer).to_bytes(4, "little") + MARK)


def _moved_columns(columns: bytes, start: int, size: int, shift: int) -> bytes:
    """They must fill their row group exactly, which proves that each match is an offset."""
    parts, position = _COLUMN.split(columns), start
    for place in range(1, len(parts), 3):
        length, offset = parts[place : place + 2]
        if offset != _encoded(position):
            raise ValueError("a column is not where the last one ended")
        parts[place : place + 2] = (
            b"\x16%b\x16%b\x26" % (length, length),
            _encoded(position + shift),
        )
        position += _decoded(length)
    if position != start + size:
        raise ValueError("the columns do not fill their row group")
    return b"".join(parts)


@lru_cache(1 << 12)
def _decoded(number: bytes) -> int:
    return read_varint(iter(number)) >> 1


def _encoded(number: int) -> bytes:
    """In two halves, since those recur where whole offsets do not."""
    high, low = number >> 13, number << 1 & 0x3FFF
    return _varint(low | 0x4000)[:2] + _varint(high) if high else _varint(low)


@lru_cache(1 << 15)
def _varint(number: int) -> bytes:
    digits = bytearray()
    while number > 0x7F:
        digits.append(number & 0x7F | 0x80)
        number >>= 7
    digits.append(number)
    return bytes(digits)
