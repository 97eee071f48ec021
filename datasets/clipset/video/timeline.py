"""When each frame of a video is shown."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import av
import numpy as np
from jaxtyping import Int64

from clipset.errors import VideoError
from clipset.video.decoding import OpenVideo, VideoFile, microseconds, open_video
from clipset.video.display import Size

# Muxers round durations, and some leave out the last frame's.
TRUNCATION_SLACK_US = 250_000


@dataclass(frozen=True)
class Timeline:
    times_us: Int64[np.ndarray, "frame"]
    landmarks: dict[bytes, int] = field(default_factory=dict)
    """Where a seek loses track of time: the time of each keyframe, by its `fingerprint`."""
    positions: dict[int, int] = field(default_factory=dict)
    """In a bare stream: the byte at which each keyframe begins, by its time."""
    sizes: dict[int, Size] = field(default_factory=dict)
    """Each size of frame, by the time at which it begins."""

    def sizes_at(self, times_us: Int64[np.ndarray, "frame"]) -> list[Size]:
        starts = sorted(self.sizes)
        latest = (np.searchsorted(starts, times_us, "right") - 1).clip(min=0)
        return [self.sizes[starts[number]] for number in latest]

    def to_reach(self, first_us: int, last_us: int) -> "Timeline | None":
        """The part from the landmark before these frames to their end; None without landmarks."""
        if not self.landmarks:
            return None
        earlier = (time for time in self.landmarks.values() if time <= first_us)
        start_us = max(earlier, default=self.times_us[0])
        start, last = np.searchsorted(self.times_us, [start_us, last_us])
        within = {key: time for key, time in self.landmarks.items() if start_us <= time <= last_us}
        position = {start_us: self.positions[start_us]} if start_us in self.positions else {}
        return Timeline(self.times_us[start : last + 1], within, position, self.sizes)


def frame_times_us(path: VideoFile) -> Int64[np.ndarray, "frame"]:
    """When each frame is shown, in order. Refuses a file that ends before its header says."""
    return read_timeline(path, with_sizes=False).times_us


def read_timeline(path: VideoFile, with_sizes: bool = True) -> Timeline:
    with open_video(path) as video:
        sizes: dict[int, Size] = {}
        packets = video.demux()
        if with_sizes and video.has_presentation_times:
            packets = _noting_sizes(video, packets, sizes)
        times_us, starts_cleanly = _packet_times(video, packets)
        if video.has_presentation_times and starts_cleanly:
            return Timeline(times_us, sizes=sizes)
    with open_video(path) as video:
        if not video.has_presentation_times:
            return _decoded_timeline(video)
        # A stream that was joined late, or cut without recoding, begins with frames that need
        # earlier ones. Players leave them out.
        for first_us, _ in video.frames():
            return Timeline(times_us[times_us >= first_us], sizes=sizes)
    raise VideoError(f"{path}: holds no frames")


def hides_first_frame(path: VideoFile) -> bool:
    """Whether its container tells players to start after the first frame that it holds."""
    with open_video(path) as video:
        return next((packet.is_discard for packet in video.demux(video.stream)), False)


def fingerprint(frame: av.VideoFrame) -> bytes:
    plane = frame.planes[0]
    rows = np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)
    return hashlib.sha256(rows[:, : plane.width].tobytes()).digest()[:12]


def _noting_sizes(
    video: OpenVideo, packets: Iterator[av.Packet], sizes: dict[int, Size]
) -> Iterator[av.Packet]:
    """Only a keyframe can change the shape, so the frames between them are not decoded."""
    decoder = video.stream.codec_context
    size = sizes[-(2**62)] = decoder.height, decoder.width * video.pixel_aspect
    for packet in packets:
        is_keyframe = packet.is_keyframe and packet.stream_index == video.stream.index
        # Codecs with keyframes alone, as ProRes and DV, keep their size.
        if is_keyframe and packet.pts is not None and not decoder.codec.intra_only:
            with suppress(av.FFmpegError):  # Damage is for the reader of the frames to name.
                for frame in decoder.decode(packet) or decoder.decode(None):
                    if size != (
                        shown := (frame.height, frame.width * video.current_pixel_aspect())
                    ):
                        size = sizes[microseconds(packet.pts, video.time_base)] = shown
            decoder.flush_buffers()
        yield packet


def _packet_times(
    video: OpenVideo, packets: Iterator[av.Packet]
) -> tuple[Int64[np.ndarray, "frame"], bool]:
    """Also whether the first packet is a keyframe, and is shown first."""
    container, name = video.container, video.name
    time_bases = [stream.time_base or video.time_base for stream in container.streams]
    times, decoding_stamps, end_us, first = [], [], 0, None
    for packet in packets:
        stamp = packet.dts if packet.pts is None else packet.pts
        if packet.size == 0 or stamp is None:
            continue
        index = packet.stream_index
        end_us = max(end_us, microseconds(stamp + (packet.duration or 0), time_bases[index]))
        if index == video.stream.index and first is None:
            first = packet.is_keyframe, microseconds(stamp, video.time_base)
        if index == video.stream.index and not packet.is_discard:
            if packet.is_corrupt:
                raise VideoError(f"{name}: truncated or damaged at {end_us / 1e6:.2f} s")
            times.append(microseconds(stamp, video.time_base))
            if packet.dts is not None:
                decoding_stamps.append(packet.dts)
    if first is None or not times:
        return np.empty(0, np.int64), False
    times_us = np.unique(times)
    slack_us = TRUNCATION_SLACK_US + np.diff(times_us).max(initial=0)
    # Where there are no times, the duration may be a guess from the bit rate.
    if container.duration and not video.is_bare and end_us + slack_us < container.duration:
        raise VideoError(
            f"{name}: truncated: it ends at {end_us / 1e6:.2f} s "
            f"of {container.duration / 1e6:.2f} s"
        )
    # A seek could land on either side of such a join, and give the other side's frames.
    if container.format.name == "mpegts" and (np.diff(decoding_stamps) < 0).any():
        raise VideoError(f"{name}: its clock starts again, as in joined files; remux it to MP4")
    return times_us, first[0] and first[1] <= times_us[0]


def _decoded_timeline(video: OpenVideo) -> Timeline:
    needs_landmarks = not video.can_seek_by_time
    times, keyframes, positions, sizes = [], defaultdict(list), {}, dict[int, Size]()
    for time_us, frame in video.frames():
        times.append(time_us)
        if needs_landmarks and frame.key_frame:
            keyframes[fingerprint(frame)].append(time_us)
            if isinstance(frame.opaque, int):
                positions[time_us] = frame.opaque
        size = frame.height, frame.width * video.pixel_aspect
        if size != next(reversed(sizes.values()), None):
            sizes[time_us] = size
    if not times:
        raise VideoError(f"{video.name}: holds no frames")
    # A picture that is shown twice marks no one place.
    unique = {mark: shown[0] for mark, shown in keyframes.items() if len(shown) == 1}
    return Timeline(np.array(times), unique, positions, sizes)
