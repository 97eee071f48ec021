"""The size of a video's frames, which calls, broadcasts and joined files change on the way."""

from collections import Counter
from contextlib import suppress

import av
import numpy as np
from jaxtyping import Int64

from clipset.errors import VideoError
from clipset.video.decoding import OpenVideo, VideoFile, microseconds, open_video
from clipset.video.display import Size
from clipset.video.timeline import Timeline

Times = Int64[np.ndarray, "frame"]

# Encoders round sides to whole blocks, as in 1920x1088 and 426x240.
SHAPE_TOLERANCE = 0.02
# A container without an index can land after the time that was sought.
SEEK_MARGIN_US = 3_000_000


def usual_size(path: VideoFile, times_us: Times, timeline: Timeline) -> Size:
    """That of most of these frames. Refuses frames of two shapes, which one size would stretch."""
    sizes = frame_sizes(path, times_us, timeline)
    if len(changes := shape_changes(sizes)):
        before, after = (f"{w:.0f}x{h}" for h, w in sizes[changes[0] - 1 : changes[0] + 1])
        raise VideoError(
            f"{path}: its frames change shape at {times_us[changes[0]] / 1e6:.3f} s, "
            f"from {before} to {after}; cut it there"
        )
    counts = Counter(sizes)
    return max(counts, key=lambda size: (counts[size], size))


def shape_changes(sizes: list[Size]) -> Times:
    """The numbers of the frames whose shape is not that of the one before."""
    steps = np.diff(np.log([width / height for height, width in sizes]))
    return np.flatnonzero(np.abs(steps) > SHAPE_TOLERANCE) + 1


def frame_sizes(path: VideoFile, times_us: Times, timeline: Timeline) -> list[Size]:
    """Of the frames at these rising times."""
    if not (sizes := timeline.sizes):
        with open_video(path) as video:
            sizes = _keyframe_sizes(video, int(times_us[0]), int(times_us[-1]))
    starts = sorted(sizes)
    latest = (np.searchsorted(starts, times_us, "right") - 1).clip(min=0)
    return [sizes[starts[number]] for number in latest]


def _keyframe_sizes(video: OpenVideo, first_us: int, last_us: int) -> dict[int, Size]:
    """Only a keyframe can change the shape, so the frames between them are not decoded."""
    decoder, sizes = video.stream.codec_context, {}
    if first_us > SEEK_MARGIN_US:
        video.seek(first_us - SEEK_MARGIN_US)
    for packet in video.demux(video.stream):
        if packet.is_keyframe and packet.pts is not None:
            if (time_us := microseconds(packet.pts, video.time_base)) > last_us:
                break
            with suppress(av.FFmpegError):  # Damage is for the reader of the frames to name.
                for frame in decoder.decode(packet) or decoder.decode(None):
                    sizes[time_us] = frame.height, frame.width * video.current_pixel_aspect()
            decoder.flush_buffers()
            if sizes and decoder.codec.intra_only:  # As ProRes and DV, which keep their size.
                break
    return sizes or {0: (decoder.height, decoder.width * video.pixel_aspect)}
