"""Reading video files by presentation time, and writing them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain, count
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter
from jaxtyping import Int64, UInt8

from clipset.display import ACCURATE, Display, Image
from clipset.errors import VideoError

MICROSECOND = Fraction(1, 1_000_000)
MAX_SIDE = 8192
# Muxers round durations, and some leave out the last frame's.
TRUNCATION_SLACK_US = 250_000
# Over a shorter gap, decoding through costs less than going back to a keyframe.
SEEK_GAP_US = 4_000_000
# Playlists are left out: a file must not send the decoder to other files or hosts.
DEMUXERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,gif"
# With its macroblock tree, x264 does not always make the same video of the same frames.
_X264 = {"crf": "18", "mbtree": "0"}
_HOLE = bytes(256)


def frame_times_us(path: str | Path) -> Int64[np.ndarray, "frame"]:
    """When each frame is shown, in order. Refuses a file that ends before its header says."""
    with _open(path) as (container, stream):
        stamps, decoding_stamps, end_us = [], [], 0
        for packet in container.demux():
            stamp = packet.dts if packet.pts is None else packet.pts
            if packet.size == 0 or stamp is None:
                continue
            end_us = max(end_us, _microseconds(stamp + (packet.duration or 0), packet.time_base))
            if packet.stream.index == stream.index and not packet.is_discard:
                if packet.is_corrupt:
                    raise VideoError(f"{path}: truncated or damaged at {end_us / 1e6:.2f} s")
                stamps.append(stamp)
                if packet.dts is not None:
                    decoding_stamps.append(packet.dts)
        if not stamps:
            raise VideoError(f"{path}: holds no frames")
        times = np.unique([_microseconds(stamp, stream.time_base) for stamp in stamps])
        slack_us = TRUNCATION_SLACK_US + np.diff(times).max(initial=0)
        if container.duration and end_us + slack_us < container.duration:
            raise VideoError(
                f"{path}: truncated: it ends at {end_us / 1e6:.2f} s "
                f"of {container.duration / 1e6:.2f} s"
            )
        # A seek could land on either side of such a join, and give the other side's frames.
        if container.format.name == "mpegts" and (np.diff(decoding_stamps) < 0).any():
            raise VideoError(f"{path}: its clock starts again, as in joined files; remux it to MP4")
        if _has_presentation_times(container):
            return times
    with _open(path) as (container, stream):
        return np.array([time for time, _ in _decode_from(container, stream, None, path)])


def iter_frames(path: str | Path, max_size: int | None = None) -> Iterator[tuple[int, Image]]:
    """Every frame, upright and in RGB, with the time at which it is shown."""
    with _open(path) as (container, stream):
        display = None
        for time_us, frame in _decode_from(container, stream, None, path):
            display = display or Display(frame, stream.sample_aspect_ratio, max_size)
            yield time_us, display(frame)
        if display is None:
            raise VideoError(f"{path}: holds no frames")


def frames_at(
    path: str | Path, times_us: Iterable[int], max_size: int | None = None
) -> Iterator[Image]:
    """The frames shown at these increasing times, which come from `frame_times_us`."""
    with _open(path) as (container, stream):
        # Without B-frames the order of decoding is the order of showing.
        can_seek = _has_presentation_times(container) or (
            container.format.name != "mpeg" and not stream.codec_context.has_b_frames
        )
        display = None
        decoded, time_us = _decode_from(container, stream, None, path), -1
        for wanted_us in times_us:
            if wanted_us - time_us > SEEK_GAP_US and can_seek:
                decoded = _seek(container, stream, int(wanted_us), path)
            time_us, frame = next((pair for pair in decoded if pair[0] >= wanted_us), (-1, None))
            if frame is None or time_us != wanted_us:
                raise VideoError(f"{path}: damaged: no frame decodes at {wanted_us / 1e6:.3f} s")
            display = display or Display(frame, stream.sample_aspect_ratio, max_size)
            yield display(frame)


def read_video(
    path: str | Path, max_size: int | None = None
) -> UInt8[np.ndarray, "frame height width 3"]:
    """All frames of a short video."""
    frame_times_us(path)  # Refuses a truncated file, which would decode without complaint.
    return np.stack([image for _, image in iter_frames(path, max_size)])


def write_video(
    target: str | Path | BinaryIO,
    frames: Iterable[Image],
    timestamps_us: Sequence[int] | np.ndarray,
    options: dict[str, str] | None = None,
) -> None:
    """Write an H.264 MP4 that starts at time 0. Sizes must be even; `options` go to libx264."""
    destination = str(Path(target).absolute()) if isinstance(target, str | Path) else target
    with av.open(destination, "w", format="mp4") as container:
        stream = container.add_stream("libx264", options=_X264 | (options or {}))
        encoder, reformatter = stream.codec_context, VideoReformatter()
        stream.time_base = encoder.time_base = MICROSECOND
        encoder.pix_fmt, encoder.thread_count = "yuv420p", 1
        encoder.colorspace, encoder.color_range = Colorspace.ITU709, ColorRange.MPEG
        encoder.color_primaries, encoder.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        for image, timestamp_us in zip(frames, timestamps_us, strict=True):
            if not encoder.is_open:
                encoder.height, encoder.width = image.shape[:2]
            frame = reformatter.reformat(
                av.VideoFrame.from_ndarray(image, format="rgb24"),
                format="yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
                interpolation=ACCURATE,
                threads=1,
            )
            frame.pts, frame.time_base = int(timestamp_us - timestamps_us[0]), MICROSECOND
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


@contextmanager
def _open(path: str | Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        # An absolute path cannot be taken for a URL.
        with av.open(
            str(Path(path).absolute()),
            container_options={"format_whitelist": DEMUXERS},
            metadata_errors="ignore",
        ) as container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
                raise VideoError(f"{path}: has no video stream that can be decoded")
            if max(stream.width, stream.height) > MAX_SIDE:
                raise VideoError(
                    f"{path}: {stream.width}x{stream.height} is past the limit of {MAX_SIDE} a side"
                )
            # With more threads the decoder conceals damage without flagging the frame.
            stream.codec_context.thread_count = 1
            yield container, stream
    except av.FFmpegError as error:
        cause = "cannot be read" if isinstance(error, OSError) else "truncated, damaged or no video"
        raise VideoError(f"{path}: {cause} ({error.strerror})") from None


def _has_presentation_times(container: InputContainer) -> bool:
    """These containers stamp packets in decoding order: only the decoder knows the times."""
    return container.format.name not in ("avi", "asf", "mpeg")


def _seek(
    container: InputContainer, stream: av.VideoStream, wanted_us: int, path: str | Path
) -> Iterator[tuple[int, av.VideoFrame]]:
    """Decode from a keyframe at or before the wanted time."""
    # A container without an index, or an open group of pictures, can land too late.
    for margin_us in (1_000_000 * (4**step - 1) for step in count()):
        decoded = _decode_from(container, stream, wanted_us - margin_us, path)
        first = next(decoded, None)
        if first is not None and first[0] <= wanted_us:
            return chain([first], decoded)
        if wanted_us - margin_us < _microseconds(stream.start_time or 0, stream.time_base):
            break
    return iter(())


def _decode_from(
    container: InputContainer, stream: av.VideoStream, start_us: int | None, path: str | Path
) -> Iterator[tuple[int, av.VideoFrame]]:
    assert stream.time_base is not None
    if start_us is not None:
        container.seek(max(0, round(start_us * MICROSECOND / stream.time_base)), stream=stream)
    is_stamped, previous_us = _has_presentation_times(container), None
    interval_us = round(1e6 / (stream.guessed_rate or 30))
    packets = (_whole(packet, path) for packet in container.demux(stream))
    for frame in chain.from_iterable(map(stream.decode, packets)):
        stamp = frame.pts if is_stamped else frame.best_effort_timestamp
        time_us = _microseconds(stamp or 0, stream.time_base)
        if not is_stamped and previous_us is not None and time_us <= previous_us:
            time_us = previous_us + interval_us  # The frames flushed at the end have no time.
        if frame.is_corrupt:
            raise VideoError(f"{path}: damaged at {time_us / 1e6:.3f} s")
        if previous_us is None or time_us > previous_us:
            previous_us = time_us
            yield time_us, frame


def _whole(packet: av.Packet, path: str | Path) -> av.Packet:
    """Refuse a hole of zeros, as a broken download leaves: it can decode to garbage unflagged."""
    if packet.stream.codec_context.name in ("h264", "hevc", "vp9"):
        _, hole, rest = bytes(packet).partition(_HOLE)
        # Zeros are legal as padding: at the end, or before a start code.
        if hole and rest.lstrip(b"\0")[:1] > b"\x01":
            seconds = _microseconds(packet.pts or 0, packet.time_base) / 1e6
            raise VideoError(f"{path}: damaged at {seconds:.3f} s")
    return packet


def _microseconds(stamp: int, time_base: Fraction | None) -> int:
    assert time_base is not None
    return round(stamp * time_base / MICROSECOND)
