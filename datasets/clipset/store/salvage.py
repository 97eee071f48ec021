"""The rows of a shard from its pages alone, without the footer or the index.

A row is one page for each leaf column in turn. A page has a header in Thrift's compact protocol,
and then, under a checksum, its levels and its plain values. With one row in a page, the values
alone tell all that the levels would.
"""

import struct
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from clipset.store.cells import CELLS
from clipset.store.pages import read_header, read_varint
from clipset.store.schema import FORMAT_VERSION, SCHEMA, make_row

_PAGE_START = b"\x15\x06\x15"  # Its kind is a data page of version 2, and a size follows.
_OPTIONAL = ("caption", "split", "source_url")
_TRUE, _FALSE, _I32, _I64, _BINARY, _STRUCT = 1, 2, 5, 6, 8, 12


class FoundRow(NamedTuple):
    row: pa.Table
    extents: list[int]


def sound_rows(content: bytes) -> Iterator[FoundRow]:
    """Each row of which every page is whole."""
    start = 0
    while (start := content.find(_PAGE_START, start)) >= 0:
        pages = _Pages(memoryview(content), start)
        try:
            row = pages.row()
        except (ValueError, LookupError, TypeError, RecursionError, struct.error):
            start += 1
        else:
            yield row
            start = pages.position


class _Pages:
    def __init__(self, content: memoryview, position: int) -> None:
        self._content, self.position = content, position

    def row(self) -> FoundRow:
        columns: dict[str, Any] = {}
        extents = []
        for field in SCHEMA:
            start = self.position
            values: Any = self._values(field.type)
            if pa.types.is_list(field.type):
                is_matrices = pa.types.is_list(field.type.value_type)
                if is_matrices and len(values):
                    values = np.reshape(values, (columns["frame_count"], -1))
                columns[field.name] = values if len(values) or not is_matrices else None
            else:
                (columns[field.name],) = values or ([None] if field.name in _OPTIONAL else [])
            if field.name in CELLS:
                extents += [start, self.position - start]
        if columns["format_version"] != FORMAT_VERSION:
            raise ValueError("not the start of a row")
        columns["scores"] = {each["name"]: each["value"] for each in columns["scores"]}
        return FoundRow(make_row(**columns), extents)

    def _values(self, kind: pa.DataType) -> list[Any]:
        """Those that are not null, with lists flattened."""
        if pa.types.is_list(kind):
            return self._values(kind.value_type)
        if pa.types.is_struct(kind):
            names, leaves = [each.name for each in kind], [self._values(each.type) for each in kind]
            return [dict(zip(names, values, strict=True)) for values in zip(*leaves, strict=True)]
        body, count = self._page()
        if pa.types.is_primitive(kind):
            values = np.frombuffer(body, kind.to_pandas_dtype()).tolist()
        else:
            values = []
            while body:
                (size,) = struct.unpack_from("<I", body)
                (value,), body = struct.unpack_from(f"{size}s", body, 4), body[4 + size :]
                values.append(value.decode() if pa.types.is_string(kind) else value)
        if len(values) != count:  # The checksum leaves out the header.
            raise ValueError("a page's values do not match its header")
        return values

    def _page(self) -> tuple[memoryview, int]:
        """The next page's values, and how many they are."""
        stream = iter(lambda: self._take(1)[0], None)
        size, checksum, levels_size, count = read_header(stream)
        for _ in range(2):  # The header has been read as far as the middle of an inner struct.
            self._skip_struct(stream)
        body = self._take(size)
        if zlib.crc32(body) != checksum:
            raise ValueError("a page does not match its checksum")
        return body[levels_size:], count

    def _skip_struct(self, stream: Iterator[int]) -> None:
        while tag := next(stream):
            if (kind := tag & 0xF) in (_I32, _I64):
                read_varint(stream)
            elif kind == _BINARY:
                self._take(read_varint(stream))
            elif kind == _STRUCT:
                self._skip_struct(stream)
            elif kind not in (_TRUE, _FALSE):
                raise ValueError("not a page's header")

    def _take(self, count: int) -> memoryview:
        if not 0 <= count <= len(self._content) - self.position:
            raise ValueError("the file ends early")
        self.position += count
        return self._content[self.position - count : self.position]
