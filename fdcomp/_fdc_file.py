"""The fdc container: header, frames, index and footer (docs/reference/fdc.md)."""

import struct
import zlib
from collections.abc import Sequence
from typing import BinaryIO

import _fdcomp
import numpy as np
from numpy.typing import NDArray

from fdcomp._arrays import packed
from fdcomp._info import DTYPES, MAX_AXES, MAX_FRAMES, FormatError, Info, check_shape
from fdcomp._storage import Source
from fdcomp._threads import map_frames

MAGIC = b"\x89FDC"
VERSION = 1
HEADER = struct.Struct("<4sHHIId")  # magic, version, type, height, width, error bound
ENTRY = struct.Struct("<II")  # a frame's size and checksum
COUNTS = struct.Struct("<II")  # frames, leading axes
SEAL = struct.Struct("<I4s")  # checksum of everything but the frames, magic


class FdcWriter:
    """Writes front to back and never seeks."""

    def __init__(self, file: BinaryIO, info: Info) -> None:
        self._file = file
        self._bound = info.max_rel_error or 0.0
        self._header = HEADER.pack(
            MAGIC, VERSION, DTYPES.index(info.dtype), *info.frame_shape, self._bound
        )
        self._index = bytearray()
        file.write(self._header)

    def write(self, frames: Sequence[NDArray], threads: int) -> None:
        for block in map_frames(self._encode, frames, threads):
            self.write_block(block)

    def write_block(self, block: bytes | memoryview) -> None:
        self._file.write(block)
        self._index += ENTRY.pack(len(block), zlib.crc32(block))

    def finish(self, leading_shape: tuple[int, ...]) -> None:
        axes = struct.pack(f"<{len(leading_shape)}I", *leading_shape)
        tail = self._index + axes + COUNTS.pack(len(self._index) // ENTRY.size, len(leading_shape))
        self._file.write(tail + SEAL.pack(zlib.crc32(self._header + tail), MAGIC))

    def _encode(self, frame: NDArray) -> bytes:
        return _fdcomp.encode_frame(packed(frame), self._bound)


class FdcReader:
    """Checks the header and index at once, and a frame when it is read."""

    def __init__(self, source: Source) -> None:
        self._source = source
        header = bytes(source.read(0, HEADER.size))
        _, version, type_code, height, width, bound = HEADER.unpack(header)
        if version != VERSION:
            raise FormatError(f"fdc version {version} is unknown: this fdcomp reads {VERSION}")
        index, leading_shape, index_offset = _read_tail(source, header)
        if type_code >= len(DTYPES) or not 0 <= bound < 1:
            raise FormatError("the header holds an invalid type or error bound")
        self.info = Info((*leading_shape, height, width), DTYPES[type_code], "fdc", bound or None)
        check_shape(self.info.shape, FormatError)

        self._sizes, self._checksums = index.T
        self._ends = HEADER.size + np.cumsum(self._sizes, dtype=np.int64)
        frames_end = self._ends[-1] if len(index) else HEADER.size
        if len(index) != self.info.frame_count or frames_end != index_offset:
            raise FormatError("the index does not match the file's size or shape")

    def byte_range(self, frame: int) -> tuple[int, int]:
        end = int(self._ends[frame])
        return end - int(self._sizes[frame]), end

    def block(self, frame: int) -> bytes | memoryview:
        start, end = self.byte_range(frame)
        block = self._source.read(start, end - start)
        if zlib.crc32(block) != self._checksums[frame]:
            raise FormatError(f"frame {frame} is damaged: its checksum does not match")
        return block

    def read(self, frames: Sequence[int], threads: int) -> NDArray:
        blocks = [self.block(frame) for frame in frames]
        depth = np.empty((len(frames), *self.info.frame_shape), self.info.dtype)

        def decode(position: int) -> None:
            try:
                _fdcomp.decode_frame(blocks[position], depth[position])
            except FormatError as error:
                raise FormatError(f"frame {frames[position]} is invalid: {error}") from None

        list(map_frames(decode, range(len(frames)), threads))
        return depth


def _read_tail(source: Source, header: bytes) -> tuple[NDArray, tuple[int, ...], int]:
    """The verified index, the leading axes' lengths and the offset at which the frames end."""
    seal_offset = source.size - SEAL.size
    checksum, magic = SEAL.unpack(source.read(seal_offset, SEAL.size))
    if magic != MAGIC:
        raise FormatError("the file is truncated or has extra bytes: its end mark is missing")
    frame_count, axis_count = COUNTS.unpack(source.read(seal_offset - COUNTS.size, COUNTS.size))
    if frame_count > MAX_FRAMES or axis_count > MAX_AXES:
        raise FormatError("the footer is damaged: its counts are past the limits")
    index_size = frame_count * ENTRY.size
    offset = seal_offset - COUNTS.size - 4 * axis_count - index_size
    tail = source.read(offset, seal_offset - offset)
    if zlib.crc32(tail, zlib.crc32(header)) != checksum:
        raise FormatError("the header or index is damaged: its checksum does not match")
    index = np.frombuffer(tail, "<u4", 2 * frame_count).reshape(frame_count, 2)
    return index, struct.unpack_from(f"<{axis_count}I", tail, index_size), offset
