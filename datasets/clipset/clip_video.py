"""The video inside a row: H.264 in MP4, in which any frame decodes within eight."""

import io
from collections.abc import Iterable, Sequence

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from jaxtyping import Int64, UInt8

from clipset.display import ACCURATE, Image
from clipset.errors import VideoError
from clipset.video import MICROSECOND, write_video

GROUP_FRAMES = 8
_X264 = {
    "preset": "veryfast",
    "x264-params": f"keyint={GROUP_FRAMES}:scenecut=0:bframes=0:stitchable=1",
}
# Pieces are coded at a nominal rate, so that quality and headers do not depend on real times.
_NOMINAL_INTERVAL_US = 33_333


def encode_piece(frames: Sequence[Image] | np.ndarray) -> bytes:
    """Consecutive frames of a clip, for `join_pieces`."""
    file = io.BytesIO()
    write_video(file, frames, np.arange(len(frames)) * _NOMINAL_INTERVAL_US, _X264)
    return file.getvalue()


def join_pieces(pieces: Iterable[bytes], timestamps_us: Int64[np.ndarray, "frame"]) -> bytes:
    """One video from its pieces, without recoding, timed like the clip."""
    file, times = io.BytesIO(), (timestamps_us - timestamps_us[0]).tolist()
    durations = [*np.diff(times).tolist(), _NOMINAL_INTERVAL_US]
    timing = zip(times, durations, strict=True)
    with av.open(file, "w", format="mp4") as joined:
        stream = None
        for piece in pieces:
            with av.open(io.BytesIO(piece), "r") as container:
                if stream is None:
                    stream = joined.add_stream_from_template(container.streams.video[0])
                    stream.time_base = MICROSECOND
                for packet in container.demux(video=0):
                    if packet.size:
                        packet.pts, packet.duration = next(timing)
                        packet.dts, packet.stream = packet.pts, stream
                        joined.mux(packet)
    return file.getvalue()


def decode_frames(
    video: bytes | memoryview, indices: Sequence[int]
) -> UInt8[np.ndarray, "frame height width 3"]:
    """The frames with these numbers, in this order."""
    with av.open(io.BytesIO(video), "r", format="mp4") as container:
        stream = container.streams.video[0]
        decoder, reformatter = stream.codec_context, VideoReformatter()
        decoder.thread_count = 1
        packets = [packet for packet in container.demux(stream) if packet.size]
        frames = np.empty((len(indices), stream.height, stream.width, 3), np.uint8)
        position, frame = 0, None
        for slot in np.argsort(indices, kind="stable"):
            wanted = indices[slot]
            keyframe = next(i for i in range(wanted, -1, -1) if packets[i].is_keyframe)
            for packet in packets[max(position, keyframe) : wanted + 1]:
                (frame,) = decoder.decode(packet)
            if frame is None or frame.is_corrupt:
                raise VideoError(f"frame {wanted} is damaged")
            position = wanted + 1
            rgb = reformatter.reformat(frame, format="rgb24", interpolation=ACCURATE, threads=1)
            frames[slot] = rgb.to_ndarray()
    return frames
