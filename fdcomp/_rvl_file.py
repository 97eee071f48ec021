"""The original FDCOMP's container: a line of text, then each frame behind its length."""

import re
import struct
from collections.abc import Callable, Sequence
from typing import IO, BinaryIO

import numpy as np
from numpy.typing import NDArray

from fdcomp import _rvl
from fdcomp._info import FormatError, Info, check_shape
from fdcomp._storage import Source

MAGIC = b"!("
ENCODERS = {"trvl": _rvl.EncoderTRVL, "rvl": _rvl.EncoderRVL, "raw": _rvl.EncoderRaw}
DECODERS: dict[str, Callable[[int], _rvl.Decoder]] = {
    "trvl": _rvl.DecoderTRVL,
    "rvl": _rvl.DecoderRVL,
    "raw": _rvl.DecoderRaw,
}
LENGTH = struct.Struct(">I")
HEADER = re.compile(
    rb"!\((?P<shape>\d{1,9}(?:, ?\d{1,9}){1,7})\); "
    rb"(?P<dtype>u?int(?:8|16|32|64)|short|float16|float32); "
    rb"(?P<codec>(?i:trvl|rvl|raw))(?:; \[?(?P<keyframes>(?:\d{1,9}(?:, ?|\b))*+)\]?)?\n"
)
MAX_HEADER_BYTES = 1 << 16  # room for some 10,000 keyframes
SPOOL_BYTES = 1 << 26


class RvlWriter:
    """The header gives the shape. If that is not known yet, frames wait in a temporary file."""

    def __init__(
        self,
        file: BinaryIO,
        info: Info,
        encoder: _rvl.Encoder,
        leading_shape: tuple[int, ...] | None,
    ) -> None:
        self._file, self._info, self._encoder = file, info, encoder
        self._blocks: IO[bytes] = file
        if leading_shape is None:
            import tempfile

            self._blocks = tempfile.SpooledTemporaryFile(SPOOL_BYTES)  # noqa: SIM115
        else:
            self._write_header(leading_shape)

    def write(self, frames: Sequence[NDArray], threads: int) -> None:
        for frame in frames:
            block = self._encoder.encode(frame)
            self._blocks.write(LENGTH.pack(len(block)))
            self._blocks.write(block)

    def finish(self, leading_shape: tuple[int, ...]) -> None:
        if self._blocks is self._file:
            return
        import shutil

        self._write_header(leading_shape)
        with self._blocks:
            self._blocks.seek(0)
            shutil.copyfileobj(self._blocks, self._file)

    def _write_header(self, leading_shape: tuple[int, ...]) -> None:
        shape = (*leading_shape, *self._info.frame_shape)
        self._file.write(f"!{shape}; {self._info.dtype}; {self._encoder.name}\n".encode())


class RvlReader:
    def __init__(self, source: Source) -> None:
        self._source = source
        header = HEADER.match(source.read(0, min(source.size, MAX_HEADER_BYTES)))
        if header is None:
            raise FormatError("the header line is damaged")
        shape = tuple(int(length) for length in header["shape"].split(b","))
        check_shape(shape, FormatError)
        dtype = np.dtype(header["dtype"].decode())
        self.info = Info(shape, dtype, header["codec"].decode().lower(), None)
        self._keyframes = {int(frame) for frame in re.findall(rb"\d+", header["keyframes"] or b"")}
        self._spans = self._find_blocks(header.end())

    def read(self, frames: Sequence[int], threads: int) -> NDArray:
        height, width = self.info.frame_shape
        decoder = DECODERS[self.info.codec](height * width)
        words = np.empty((len(frames), height * width), np.int16)
        first_positions: dict[int, int] = {}
        for position, frame in enumerate(frames):
            first_positions.setdefault(frame, position)

        # A TRVL frame needs every frame before it.
        needed = range(max(frames, default=-1) + 1) if self.info.codec == "trvl" else set(frames)
        unwanted = np.empty(height * width, np.int16)
        for frame in needed:
            target = words[first_positions[frame]] if frame in first_positions else unwanted
            block = self._source.read(*self._spans[frame])
            try:
                decoder.decode_into(block, target, frame in self._keyframes)
            except FormatError as error:
                raise FormatError(f"frame {frame} is invalid: {error}") from None
        for position, frame in enumerate(frames):
            if position != first_positions[frame]:
                words[position] = words[first_positions[frame]]

        stored = words.view(np.float16) if self.info.dtype.kind == "f" else words
        if self.info.dtype.itemsize == stored.itemsize:
            stored = stored.view(self.info.dtype)
        return stored.astype(self.info.dtype, copy=False).reshape(len(frames), height, width)

    def _find_blocks(self, offset: int) -> list[tuple[int, int]]:
        spans = []
        for _ in range(self.info.frame_count):
            (length,) = LENGTH.unpack(self._source.read(offset, LENGTH.size))
            spans.append((offset + LENGTH.size, length))
            offset += LENGTH.size + length
        if offset != self._source.size:
            raise FormatError("the file is truncated or has extra bytes")
        return spans
