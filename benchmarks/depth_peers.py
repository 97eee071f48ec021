"""The depth codecs that benchmarks.depth_codecs compares, behind one interface, on one thread."""

import importlib.util
import io
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import av
import imagecodecs
import numpy as np

import fdcomp
from clipset.errors import InputError

Packets = list[bytes]


@dataclass(frozen=True)
class Codec:
    encode: Callable[[np.ndarray], Any]
    decode: Callable[[Any], np.ndarray]
    size: Callable[[Any], int] = len


def fdc(max_rel_error: float | None = None) -> Codec:
    return Codec(lambda depth: fdcomp.dumps(depth, max_rel_error=max_rel_error), fdcomp.loads)


def trvl(library: ModuleType, path: Path) -> Codec:
    """Through a file, which is the original library's only interface for a video."""

    def encode(depth: np.ndarray) -> Path:
        if library is fdcomp:
            fdcomp.save(depth, path, "trvl")
        else:
            library.save(depth, str(path), suppress_warnings=True)
        return path

    return Codec(encode, library.load, lambda path: path.stat().st_size)


def raw() -> Codec:
    def encode(depth: np.ndarray) -> bytes:
        file = io.BytesIO()
        np.save(file, depth)
        return file.getvalue()

    return Codec(encode, lambda data: np.load(io.BytesIO(data)))


def jpeg_xl() -> Codec:
    def encode(words: np.ndarray) -> Packets:
        options: dict[str, Any] = {"lossless": True, "effort": 3, "numthreads": 1}
        return [bytes(imagecodecs.jpegxl_encode(frame, **options)) for frame in words]

    def decode(images: Packets) -> np.ndarray:
        return np.stack([imagecodecs.jpegxl_decode(image, numthreads=1) for image in images])

    return Codec(encode, decode, lambda images: sum(map(len, images)))


def ffv1() -> Codec:
    return _video_codec("ffv1", "ffv1", "gray16le", {"coder": "1"})


def h265() -> Codec:
    """x265's default quality, on 8 bits that span each video's range."""
    options = {"x265-params": "pools=none:frame-threads=1:log-level=none"}
    video = _video_codec("libx265", "hevc", "gray", options)

    def encode(depth: np.ndarray) -> tuple[Any, np.float32]:
        step = np.float32(depth.max()) / 255
        return video.encode(np.rint(depth / step).astype(np.uint8)), step

    return Codec(
        encode, lambda coded: video.decode(coded[0]) * coded[1], lambda coded: video.size(coded[0])
    )


def log_levels(depth: np.ndarray, max_rel_error: float) -> np.ndarray:
    """Logarithms in the widest steps that keep to the bound, as uint16 with 0 for a hole."""
    known = depth > 0
    levels = np.zeros(depth.shape, np.uint16)
    steps = np.rint(np.log(depth[known].astype(np.float64)) / (2 * np.log1p(max_rel_error)))
    levels[known] = steps - steps.min() + 1
    return levels


def import_original(checkout: Path) -> ModuleType:
    """The original FDCOMP, built in place, under a name that does not collide with ours."""
    start = checkout / "fdcomp" / "__init__.py"
    spec = importlib.util.spec_from_file_location("original_fdcomp", start)
    if not start.is_file() or spec is None or spec.loader is None:
        raise InputError(f"{start} is missing: --original is a built fast-depth-compression")
    sys.path.append(str(checkout))  # for dependencies installed beside it
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _video_codec(encoder: str, decoder: str, pixel_format: str, options: dict[str, str]) -> Codec:
    def context(name: str, mode: Any, shape: tuple[int, ...]) -> Any:
        created: Any = av.CodecContext.create(name, mode)
        created.height, created.width = shape[1:]
        created.pix_fmt, created.thread_count = pixel_format, 1
        return created

    def encode(frames: np.ndarray) -> tuple[Packets, bytes | None, tuple[int, ...]]:
        writer = context(encoder, "w", frames.shape)
        writer.options = options
        packets = []
        for index, frame in enumerate(frames):
            picture = av.VideoFrame.from_ndarray(frame, format=pixel_format)
            picture.pts = index
            packets += writer.encode(picture)
        packets += writer.encode(None)
        return [bytes(packet) for packet in packets], writer.extradata, frames.shape

    def decode(coded: tuple[Packets, bytes | None, tuple[int, ...]]) -> np.ndarray:
        packets, extradata, shape = coded
        reader = context(decoder, "r", shape)
        reader.extradata = extradata
        feed = [*map(av.Packet, packets), None]
        return np.stack([frame.to_ndarray() for packet in feed for frame in reader.decode(packet)])

    return Codec(encode, decode, lambda coded: sum(map(len, coded[0])))
