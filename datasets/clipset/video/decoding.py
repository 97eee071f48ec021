"""Opening a video and decoding it, so that damage is refused and never concealed."""

import errno
import io
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path

import av
from av.container import InputContainer

from clipset.errors import VideoError
from clipset.store.storage import Location
from clipset.store.storage.fetching import FetchedFile
from clipset.video.containers import BARE, DEMUXERS, IN_DECODING_ORDER, STAMPED

VideoFile = str | Location | FetchedFile
TimedFrames = Iterator[tuple[int, av.VideoFrame]]
"""Frames, each with the microsecond at which it is shown."""

MAX_SIDE = 8192
MAX_HOURS = 24
# Over two hours of 4K ProRes.
MAX_BYTES = 1 << 40
# Enough to see past a keyframe to the frames that are shown before it.
_PEEKED_PACKETS = 8
_HOLE = bytes(256)


class OpenVideo:
    def __init__(self, name: str, container: InputContainer, stream: av.VideoStream) -> None:
        self.name, self.container, self.stream = name, container, stream
        self.time_base: av.AVRational = stream.time_base
        self.demuxer = container.format.name.partition(",")[0]
        self.pixel_aspect = float(stream.sample_aspect_ratio or 1)
        self._first_coded_aspect = self._coded_aspect()
        # Matroska loses the times of frames that lie before zero.
        count = _PEEKED_PACKETS * (self.demuxer == "matroska")
        self._peeked = [packet for packet in islice(container.demux(), count) if packet.size]
        own = (packet for packet in self._peeked if packet.stream_index == stream.index)
        self.has_presentation_times = self.demuxer in STAMPED and None not in (p.pts for p in own)
        """Where it has none, only decoding tells the times."""

    @property
    def can_seek_by_time(self) -> bool:
        return self.has_presentation_times or (
            self.demuxer in IN_DECODING_ORDER and not self.stream.codec_context.has_b_frames
        )

    @property
    def is_bare(self) -> bool:
        return self.demuxer in BARE

    def current_pixel_aspect(self) -> float:
        """The container's, changed as the stream has changed its own since it began."""
        return self.pixel_aspect * self._coded_aspect() / self._first_coded_aspect

    def _coded_aspect(self) -> float:
        return float(self.stream.codec_context.sample_aspect_ratio or 1)

    def seek(self, time_us: int) -> None:
        stamp = round(Fraction(time_us, 1_000_000) / self.time_base)
        self._peeked = []
        self.container.seek(max(min(0, self.stream.start_time or 0), stamp), stream=self.stream)

    def demux(self, *streams: av.VideoStream) -> Iterator[av.Packet]:
        """The packets of these streams, or of all, from where the container stands."""
        peeked, self._peeked = self._peeked, []
        yield from (packet for packet in peeked if not streams or packet.stream in streams)
        yield from self.container.demux(*streams)

    def packets(self) -> Iterator[av.Packet]:
        """Refuses a hole of zeros, as a broken download leaves: it can decode to garbage."""
        hides_holes = self.stream.codec_context.name in ("h264", "hevc", "vp9")
        for packet in self.demux(self.stream):
            if hides_holes and _has_hole(bytes(packet)):
                raise self.damage(microseconds(packet.pts or 0, self.time_base))
            if self.is_bare and packet.is_keyframe:
                packet.opaque = packet.pos
            yield packet

    def frames(self) -> TimedFrames:
        """From where the container stands."""
        is_stamped, previous_us = self.has_presentation_times, None
        interval_us = round(1e6 / (self.stream.guessed_rate or 30))
        for frame in chain.from_iterable(map(self.stream.decode, self.packets())):
            stamp = frame.pts if is_stamped else frame.best_effort_timestamp
            time_us = microseconds(stamp or 0, self.time_base)
            if not is_stamped and previous_us is not None and time_us <= previous_us:
                time_us = previous_us + interval_us  # The frames flushed at the end have no time.
            if frame.is_corrupt:
                raise self.damage(time_us)
            if previous_us is None or time_us > previous_us:
                previous_us = time_us
                yield time_us, frame

    def damage(self, time_us: int) -> VideoError:
        return VideoError(f"{self.name}: damaged at {time_us / 1e6:.3f} s")


@contextmanager
def open_video(path: VideoFile) -> Iterator[OpenVideo]:
    """A fault in the file is a `VideoError`. One in reading it stays what the storage raised."""
    # FFmpeg's own reading would report a failing disk just as it reports a truncated file.
    with (Path(path) if isinstance(path, str) else path).open("rb") as file:
        if file.seek(0, io.SEEK_END) > MAX_BYTES:
            raise VideoError(f"{path}: past the limit of {MAX_BYTES >> 40} TiB a video")
        file.seek(0)
        options = {"format_whitelist": DEMUXERS}
        try:
            with av.open(file, "r", container_options=options) as opened:
                yield _checked(str(path), opened)
        except (av.FFmpegError, OSError) as error:
            # Damage can send the demuxer to a position that no file has.
            if not isinstance(error, av.FFmpegError) and error.errno != errno.EINVAL:
                raise
            raise VideoError(f"{path}: truncated, damaged or no video ({error.strerror})") from None


def microseconds(stamp: int, time_base: av.AVRational) -> int:
    """Rounded as `round` would, without the cost of a `Fraction` for every packet."""
    whole, rest = divmod(stamp * time_base.numerator * 1_000_000, time_base.denominator)
    return whole + (2 * rest + whole % 2 > time_base.denominator)


def _checked(name: str, container: InputContainer) -> OpenVideo:
    stream = container.streams.best("video")
    if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
        raise VideoError(f"{name}: has no video stream that can be decoded")
    decoder = stream.codec_context
    if max(decoder.width, decoder.height) > MAX_SIDE:
        raise VideoError(
            f"{name}: {decoder.width}x{decoder.height} is past the limit of {MAX_SIDE} a side"
        )
    # A recording that starts late can count the time before it too.
    if (hours := ((container.duration or 0) - (container.start_time or 0)) / 3.6e9) > MAX_HOURS:
        raise VideoError(f"{name}: {hours:.1f} hours is past the limit of {MAX_HOURS}; split it")
    # With more threads the decoder conceals damage without flagging the frame.
    decoder.thread_count = 1
    video = OpenVideo(name, container, stream)
    decoder.copy_opaque = video.is_bare  # So that a keyframe tells at which byte it began.
    return video


def _has_hole(packet: bytes) -> bool:
    _, hole, rest = packet.partition(_HOLE)
    # Zeros are legal as padding: at the end, or before a start code.
    return bool(hole) and rest.lstrip(b"\0")[:1] > b"\x01"
