"""Writes a depth file frame by frame."""

from contextlib import ExitStack
from types import TracebackType
from typing import Any, Self

from numpy.typing import ArrayLike, NDArray

from fdcomp._arrays import as_storable, native_type, split_frames
from fdcomp._fdc_file import FdcWriter
from fdcomp._info import Info, check_shape
from fdcomp._rvl import Encoder
from fdcomp._rvl_file import ENCODERS, RvlWriter
from fdcomp._storage import File, open_sink


class Writer:
    """Appends frames to a path or binary file object, so that a video need not fit in memory.

    The arguments are those of `save`. A path appears when the writer closes, and is left as it
    was if the `with` block raises. A file object stays open.

    Example:
        with fdcomp.Writer("walk.dep", max_rel_error=0.004) as writer:
            for frame in frames:
                writer.append(frame)
        depth = fdcomp.load("walk.dep")
    """

    def __init__(
        self,
        file: File,
        codec: str | Encoder = "fdc",
        *,
        max_rel_error: float | None = None,
        threads: int = 1,
        **encoder_options: Any,
    ) -> None:
        _check_settings(codec, max_rel_error, encoder_options)
        self._codec, self._encoder_options = codec, encoder_options
        self._bound = float(max_rel_error) if max_rel_error else None
        self._threads = threads
        self._frame_count = 0
        self._leading_shape: tuple[int, ...] | None = None  # known only to write_array
        self._started: tuple[Info, FdcWriter | RvlWriter] | None = None
        self._closed = False
        self._cleanup = ExitStack()
        self._file = self._cleanup.enter_context(open_sink(file))

    def append(self, frame: ArrayLike) -> None:
        """Adds one (height, width) frame, of the first frame's shape and type."""
        array = as_storable(frame)
        if array.ndim != 2:
            raise ValueError(f"append takes one frame, not shape {array.shape}: use extend")
        self.extend(array)

    def extend(self, frames: ArrayLike) -> None:
        """Adds every frame of a (..., height, width) array."""
        if self._closed:
            raise ValueError("the writer is closed")
        depth = as_storable(frames)
        check_shape(depth.shape)
        info, container = self._started = self._started or self._start(depth)
        if (depth.shape[-2:], native_type(depth)) != (info.frame_shape, info.dtype):
            raise ValueError(
                f"cannot add {depth.dtype} frames of {depth.shape[-2:]} "
                f"to {info.dtype} frames of {info.frame_shape}"
            )
        views = split_frames(depth)
        check_shape((self._frame_count + len(views), *info.frame_shape))
        try:
            container.write(views, self._threads)
        except BaseException as error:  # some frames may be written, so the file cannot go on
            self._abandon(error)
            raise
        self._frame_count += len(views)

    def close(self) -> None:
        """Completes the file, with shape (frames, height, width)."""
        if self._closed:
            return
        self._closed = True
        with self._cleanup:
            if self._started is None:
                raise ValueError("no frame was added, so there is nothing to write")
            shape = self._leading_shape
            self._started[1].finish((self._frame_count,) if shape is None else shape)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error is None:
            self.close()
        else:
            self._abandon(error)

    def _start(self, depth: NDArray) -> tuple[Info, FdcWriter | RvlWriter]:
        height, width = depth.shape[-2:]
        info = Info((height, width), native_type(depth), _name(self._codec), self._bound)
        if self._codec == "fdc":
            return info, FdcWriter(self._file, info)
        encoder = self._codec
        if isinstance(encoder, str):
            encoder = ENCODERS[encoder](height * width, **self._encoder_options)
        encoder.reset()  # a file's decoder starts from nothing
        return info, RvlWriter(self._file, info, encoder, self._leading_shape)

    def _abandon(self, error: BaseException) -> None:
        self._closed = True
        self._cleanup.__exit__(type(error), error, error.__traceback__)


def write_array(writer: Writer, depth: ArrayLike) -> None:
    """Makes `depth` the writer's whole file, keeping its shape."""
    with writer:
        array = as_storable(depth)
        writer._leading_shape = array.shape[:-2]
        writer.extend(array)


def _name(codec: str | Encoder) -> str:
    return codec.name.lower() if isinstance(codec, Encoder) else codec


def _check_settings(codec: str | Encoder, bound: float | None, options: dict[str, Any]) -> None:
    if _name(codec) not in ("fdc", *ENCODERS):
        raise ValueError(f"unknown codec {codec!r}: choose from fdc, {', '.join(ENCODERS)}")
    if options and (codec == "fdc" or isinstance(codec, Encoder)):
        raise TypeError(f"unexpected options for {_name(codec)}: {', '.join(options)}")
    if bound is None:
        return
    if codec != "fdc":
        raise ValueError(f"{_name(codec)} cannot keep to max_rel_error: use the fdc codec")
    if not 0 <= bound < 1:
        raise ValueError(f"max_rel_error must be at least 0 and below 1, not {bound}")
