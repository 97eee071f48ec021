"""A video's frames: all in turn, or those shown at given times."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, count, dropwhile

import av
import numpy as np
from jaxtyping import UInt8

from clipset.errors import VideoError
from clipset.video.decoding import OpenVideo, TimedFrames, VideoFile, microseconds, open_video
from clipset.video.display import Display, Image, Size
from clipset.video.sizes import usual_size
from clipset.video.timeline import Timeline, fingerprint, read_timeline

# Over a shorter gap, decoding through costs less than going back to a keyframe.
SEEK_GAP_US = 4_000_000
# The times of packets, and of frames after a seek, are a few frames off: far less than this.
LANDMARK_MARGIN_US = 1_000_000


def iter_frames(path: VideoFile, max_size: int | None = None) -> Iterator[tuple[int, Image]]:
    """Every frame, upright and in RGB, with the time at which it is shown."""
    with open_video(path) as video:
        display = None
        for time_us, frame in video.frames():
            display = display or Display(frame, video.pixel_aspect, max_size)
            yield time_us, display(frame)
        if display is None:
            raise VideoError(f"{path}: holds no frames")


def frames_at(
    path: VideoFile,
    times_us: Iterable[int],
    max_size: int | None = None,
    timeline: Timeline | None = None,
    size: Size | None = None,
    finds_combs: bool = False,
) -> Iterator[Image]:
    """The frames shown at these increasing times, which come from `frame_times_us`.

    They are scaled to `size`, or else to the size of the first, and shrunk to `max_size`.
    Without their `timeline`, containers that cannot seek to a time are decoded from the start.
    With `finds_combs`, a frame that looks interlaced is taken to be so even without a tag.
    """
    display = partial(Display, max_size=max_size, size=size, finds_combs=finds_combs)
    wanted = list(map(int, times_us))
    part = timeline.to_reach(wanted[0], wanted[-1]) if timeline and wanted else None
    if part and part.times_us[0] > SEEK_GAP_US:
        with open_video(path) as video:
            if (decoded := _from_landmark(video, part)) is not None:
                yield from _pick(video, decoded, wanted, display, seek=None)
                return
    with open_video(path) as video:
        seek = _from_keyframe if video.can_seek_by_time else None
        yield from _pick(video, video.frames(), wanted, display, seek)


def read_video(
    path: VideoFile, max_size: int | None = None
) -> UInt8[np.ndarray, "frame height width 3"]:
    """All frames of a short video."""
    return np.stack(list(all_frames(path, max_size)))


def all_frames(path: VideoFile, max_size: int | None = None) -> Iterator[Image]:
    """Unlike `iter_frames`, this refuses a file that is truncated or that changes its shape."""
    timeline = read_timeline(path)
    size = usual_size(path, timeline.times_us, timeline)
    return frames_at(path, timeline.times_us, max_size, size=size)


def _pick(
    video: OpenVideo,
    decoded: TimedFrames,
    times_us: list[int],
    display_for: Callable[[av.VideoFrame, float], Display],
    seek: Callable[[OpenVideo, int], TimedFrames] | None,
) -> Iterator[Image]:
    display, time_us = None, -1
    for wanted_us in times_us:
        if seek and wanted_us - time_us > SEEK_GAP_US:
            decoded = seek(video, wanted_us)
        time_us, frame = next((pair for pair in decoded if pair[0] >= wanted_us), (-1, None))
        if frame is None or time_us != wanted_us:
            raise VideoError(f"{video.name}: damaged: no frame decodes at {wanted_us / 1e6:.3f} s")
        display = display or display_for(frame, video.pixel_aspect)
        yield display(frame)


def _from_keyframe(video: OpenVideo, wanted_us: int) -> TimedFrames:
    """Decode from a keyframe at or before the wanted time."""
    # A container without an index, or an open group of pictures, can land too late.
    for margin_us in (1_000_000 * (4**step - 1) for step in count()):
        video.seek(wanted_us - margin_us)
        first = next(decoded := video.frames(), None)
        if first is not None and first[0] <= wanted_us:
            return chain([first], decoded)
        if wanted_us - margin_us < microseconds(video.stream.start_time or 0, video.time_base):
            break
    return iter(())


def _from_landmark(video: OpenVideo, part: Timeline) -> TimedFrames | None:
    """Know the keyframe that `part` starts with by its pixels, and count on from there."""
    start_us = int(part.times_us[0])
    with suppress(av.FFmpegError):  # The seek may land within a packet.
        if start_us in part.positions:
            video.container.seek(part.positions[start_us], unsupported_byte_offset=True)
        else:
            video.seek(start_us - LANDMARK_MARGIN_US)
        packets = dropwhile(lambda packet: not packet.is_keyframe, video.packets())
        frames = chain.from_iterable(map(video.stream.decode, packets))
        for frame in frames:
            if frame.key_frame and part.landmarks.get(fingerprint(frame)) == start_us:
                counted = zip(part.times_us.tolist(), chain([frame], frames), strict=False)
                return _undamaged(video, counted)
            guess_us = microseconds(frame.best_effort_timestamp or 0, video.time_base)
            if video.is_bare or guess_us > start_us + LANDMARK_MARGIN_US:
                break
    return None


def _undamaged(video: OpenVideo, decoded: TimedFrames) -> TimedFrames:
    for time_us, frame in decoded:
        if frame.is_corrupt:
            raise video.damage(time_us)
        yield time_us, frame
