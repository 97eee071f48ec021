"""RVL (Wilson, 2017) and TRVL (Jun and Bailenson, 2020), one frame at a time.

The names and arguments are those of the original FDCOMP library, which this one replaces.
`suppress_warnings` is accepted for that reason only: nothing here prints.
"""

from abc import ABC, abstractmethod
from typing import Any

import _fdcomp
import numpy as np
from numpy.typing import ArrayLike, NDArray

from fdcomp._arrays import as_storable, packed
from fdcomp._storage import Buffer


class Encoder(ABC):
    name: str

    def __init__(self, frame_size: int, suppress_warnings: bool = False) -> None:
        self.frame_size = _checked_size(frame_size)

    @abstractmethod
    def encode(self, data: ArrayLike, keyframe: bool = False) -> bytes: ...

    def __call__(self, data: ArrayLike, keyframe: bool = False) -> bytes:
        return self.encode(data, keyframe)

    def reset(self) -> None:  # noqa: B027
        """Forgets the frames so far."""

    def _words(self, data: ArrayLike) -> NDArray[np.int16]:
        """The frame as flat 16-bit words. Floats become the bits of their float16."""
        frame = packed(as_storable(data))
        if frame.size != self.frame_size:
            raise ValueError(f"the encoder takes {self.frame_size} pixels, not {frame.size}")
        if frame.dtype == np.float32:
            try:
                with np.errstate(over="raise"):
                    frame = frame.astype(np.float16)
            except FloatingPointError:
                raise ValueError(
                    f"{self.name} stores float16, which ends at 65504: use the fdc codec"
                ) from None
        return frame.reshape(-1).view(np.int16)


class Decoder(ABC):
    name: str

    def __init__(self, frame_size: int, suppress_warnings: bool = False) -> None:
        self.frame_size = _checked_size(frame_size)

    @abstractmethod
    def decode_into(self, data: Buffer, words: NDArray[np.int16], keyframe: bool) -> None: ...

    def decode(self, data: Buffer, keyframe: bool = False) -> NDArray[np.int16]:
        """The frame as flat 16-bit words, for the caller to reshape and view."""
        words = np.empty(self.frame_size, np.int16)
        self.decode_into(data, words, keyframe)
        return words

    def __call__(self, data: Buffer, keyframe: bool = False) -> NDArray[np.int16]:
        return self.decode(data, keyframe)


class EncoderRVL(Encoder):
    """Runs of zeros and differences between neighbours. Exact for 16-bit types."""

    name = "RVL"

    def encode(self, data: ArrayLike, keyframe: bool = False) -> bytes:
        return _fdcomp.encode_rvl(self._words(data))


class DecoderRVL(Decoder):
    name = "RVL"

    def decode_into(self, data: Buffer, words: NDArray[np.int16], keyframe: bool) -> None:
        _fdcomp.decode_rvl(data, words)


class EncoderTRVL(Encoder):
    """RVL of the change since the last frame. Lossy.

    A pixel keeps its last value until its 16-bit word moves by more than `change_threshold`, or
    it has been a hole `invalidation_threshold` times in a row.
    """

    name = "TRVL"

    def __init__(
        self,
        frame_size: int,
        change_threshold: int = 10,
        invalidation_threshold: int = 2,
        suppress_warnings: bool = False,
    ) -> None:
        super().__init__(frame_size)
        if not (0 <= change_threshold < 1 << 15 and 0 <= invalidation_threshold < 1 << 15):
            raise ValueError("TRVL's thresholds must be from 0 to 32767")
        self.change_threshold = change_threshold
        self.invalidation_threshold = invalidation_threshold
        self.reset()

    def reset(self) -> None:
        self._held, self._hole_counts = np.zeros((2, self.frame_size), np.int16)

    def encode(self, data: ArrayLike, keyframe: bool = False) -> bytes:
        words = self._words(data)
        if keyframe:
            self._held[:], self._hole_counts[:] = words, words == 0
            return _fdcomp.encode_rvl(words)
        return _fdcomp.encode_trvl(
            words, self._held, self._hole_counts, self.change_threshold, self.invalidation_threshold
        )


class DecoderTRVL(Decoder):
    name = "TRVL"

    def __init__(self, frame_size: int, suppress_warnings: bool = False) -> None:
        super().__init__(frame_size)
        self._held = np.zeros(frame_size, np.int16)

    def decode_into(self, data: Buffer, words: NDArray[np.int16], keyframe: bool) -> None:
        _fdcomp.decode_rvl(data, words)
        if not keyframe:
            words += self._held
        self._held[:] = words


class EncoderRaw(Encoder):
    """The 16-bit words as they are."""

    name = "RAW"

    def encode(self, data: ArrayLike, keyframe: bool = False) -> bytes:
        return self._words(data).tobytes()


class DecoderRaw(Decoder):
    name = "RAW"

    def decode_into(self, data: Buffer, words: NDArray[np.int16], keyframe: bool) -> None:
        if len(data) != words.nbytes:
            raise _fdcomp.FormatError(f"it has {len(data)} bytes, not {words.nbytes}")
        words[:] = np.frombuffer(data, np.int16)


def dump(data: ArrayLike, encoder: Encoder, **options: Any) -> bytes:
    """One frame through `encoder`, with no header. `dumps` makes a whole file."""
    return encoder(data, **options)


def RVLCompress(depth_buffer: ArrayLike) -> bytes:
    """RVL of a list of integers that fit int16."""
    values = np.asarray(depth_buffer).ravel()
    words = values.astype(np.int16)
    if not np.array_equal(words, values):
        raise ValueError("RVL takes integers from -32768 to 32767")
    return _fdcomp.encode_rvl(words)


def RVLDecompress(compressed_data: Buffer, num_pixels: int) -> list[int]:
    return DecoderRVL(num_pixels).decode(compressed_data).tolist()


CompressRVL, DecompressRVL = RVLCompress, RVLDecompress


def _checked_size(frame_size: int) -> int:
    if not 0 <= frame_size <= _fdcomp.MAX_PIXELS:
        raise ValueError(f"a frame has at most {_fdcomp.MAX_PIXELS} pixels, not {frame_size}")
    return frame_size
