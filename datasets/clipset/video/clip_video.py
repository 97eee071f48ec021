"""The video inside a row: H.264 in MP4, coded so that scattered frames decode quickly.

Each group of eight frames is IBBBBBBP. No frame refers to a B-frame, so any takes three decodes.
"""

import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate

import av
import cv2
import numpy as np
from jaxtyping import Int64, UInt8

from clipset.errors import VideoError
from clipset.video import MICROSECOND, write_video
from clipset.video.display import Image

GROUP_FRAMES = 8
_X264_PARAMETERS = (
    f"keyint={GROUP_FRAMES}:scenecut=0:bframes={GROUP_FRAMES - 2}:b-adapt=0:b-pyramid=none:ref=1",
    "cabac=0:weightb=0:weightp=0",  # A third less decoding time, for a tenth more bytes.
    "psy=0:mbtree=0:ipratio=1.1:pbratio=1",  # A model should not learn quality that pulses.
    "stitchable=1",
)
_X264 = {"preset": "veryfast", "x264-params": ":".join(_X264_PARAMETERS)}
# Pieces are coded at a nominal rate, so that quality and headers do not depend on real times.
_NOMINAL_INTERVAL_US = 33_333
# MP4 counts a group's microseconds in 31 bits, so a time-lapse's longer pauses play shorter.
_MAX_INTERVAL_US = 240_000_000

_BT709 = np.array([[1, 0, 1.5748], [1, -0.1873, -0.4681], [1, 1.8556, 0]])
_RGB_FROM_CENTRED_YUV = _BT709 * 255 / np.array([219, 224, 224])
_RGB_FROM_YUV = np.column_stack([_RGB_FROM_CENTRED_YUV, -_RGB_FROM_CENTRED_YUV @ [16, 128, 128]])


def encode_piece(frames: Sequence[Image] | np.ndarray) -> bytes:
    """Consecutive frames of a clip, for `join_pieces`."""
    file = io.BytesIO()
    write_video(file, frames, np.arange(len(frames)) * _NOMINAL_INTERVAL_US, _X264)
    return file.getvalue()


def join_pieces(pieces: Iterable[bytes], timestamps_us: Int64[np.ndarray, "frame"]) -> bytes:
    """One video from its pieces, without recoding, timed like the clip."""
    intervals = np.diff(timestamps_us).clip(max=_MAX_INTERVAL_US).tolist()
    times = [0, *accumulate(intervals)]
    durations = [*intervals, intervals[-1] if intervals else _NOMINAL_INTERVAL_US]
    decoding_times = [-durations[0], *times]  # A P-frame is decoded ahead of its B-frames.
    file, stream, first = io.BytesIO(), None, 0
    with av.open(file, "w", format="mp4") as joined:
        for piece in pieces:
            with _open(piece) as container:
                if stream is None:
                    stream = joined.add_stream_from_template(container.streams.video[0])
                    stream.time_base = MICROSECOND
                packets, packet_of_frame = _packets(container)
                for number, place in enumerate(packet_of_frame, first):
                    packets[place].pts, packets[place].duration = times[number], durations[number]
                for place, packet in enumerate(packets, first):
                    packet.dts, packet.stream = decoding_times[place], stream
                    joined.mux(packet)
                first += len(packets)
    return file.getvalue()


def decode_frames(
    video: bytes | memoryview, indices: Sequence[int]
) -> UInt8[np.ndarray, "frame height width 3"]:
    """The frames with these numbers, in this order."""
    slots: dict[int, list[int]] = {}
    for slot, number in enumerate(indices):
        slots.setdefault(number, []).append(slot)
    with _decoding(video) as container:
        decoder = container.streams.video[0].codec_context
        frames = np.empty((len(indices), decoder.height, decoder.width, 3), np.uint8)
        for number, frame in _decode_all(container, slots):
            first, *repeats = slots[number]
            _to_rgb(frame, frames[first])
            frames[repeats] = frames[first]
    return frames


def decode_in_turn(video: bytes | memoryview, numbers: Sequence[int]) -> Iterator[Image]:
    """The frames with these rising numbers, one at a time."""
    with _decoding(video) as container:
        for _, frame in _decode_all(container, numbers):
            _to_rgb(frame, image := np.empty((frame.height, frame.width, 3), np.uint8))
            yield image


@contextmanager
def _decoding(video: bytes | memoryview) -> Iterator[av.container.InputContainer]:
    try:
        # Opening would decode the first frames, to learn what the header says already.
        with _open(video, {"codec_whitelist": "none"}) as container:
            yield container
    except av.FFmpegError as error:
        raise VideoError(f"the video is damaged ({error.strerror})") from None


def _decode_all(
    container: av.container.InputContainer, numbers: Collection[int]
) -> Iterator[tuple[int, av.VideoFrame]]:
    """In rising order, and none left out."""
    decoded = _decode(container, set(numbers))
    for number in sorted(numbers):
        if (found := next(decoded, None)) is None or found[0] != number:
            raise VideoError(f"frame {number} of the video is damaged")
        yield found


def _open(
    video: bytes | memoryview, options: dict[str, str] | None = None
) -> av.container.InputContainer:
    return av.open(io.BytesIO(video), "r", format="mp4", container_options=options)


def _packets(container: av.container.InputContainer) -> tuple[list[av.Packet], list[int]]:
    """The packets in decoding order, and each frame's place among them."""
    packets = [packet for packet in container.demux(video=0) if packet.size]
    return packets, np.array([packet.pts for packet in packets]).argsort().tolist()


def _decode(
    container: av.container.InputContainer, numbers: set[int]
) -> Iterator[tuple[int, av.VideoFrame]]:
    packets, packet_of_frame = _packets(container)
    wanted = {packets[packet_of_frame[number]].pts: number for number in numbers}
    needed: set[int] = set()
    for last in (packet_of_frame[number] for number in numbers):
        keyframe = next((place for place in range(last, 0, -1) if packets[place].is_keyframe), 0)
        needed.update(range(keyframe, last + 1))

    decoder = container.streams.video[0].codec_context
    decoder.thread_count = 1
    for packet in [*(packets[place] for place in sorted(needed)), None]:
        decoder.skip_frame = "DEFAULT" if packet is None or packet.pts in wanted else "NONREF"
        for frame in decoder.decode(packet):
            if frame.is_corrupt:
                return
            if frame.pts in wanted:
                yield wanted[frame.pts], frame


def _to_rgb(frame: av.VideoFrame, rgb: Image) -> None:
    """As right as swscale's accurate path, in a sixth of its time."""
    luma, *chroma = (
        np.asarray(plane).reshape(-1, plane.line_size)[: plane.height, : plane.width]
        for plane in frame.planes
    )
    enlarged = [cv2.resize(plane, (frame.width, frame.height)) for plane in chroma]
    cv2.transform(cv2.merge([luma, *enlarged]), _RGB_FROM_YUV, rgb)
