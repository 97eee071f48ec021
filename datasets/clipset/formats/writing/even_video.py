"""A stored video at a constant frame rate. FFmpeg, and so imageio, repeats frames of any other."""

import io
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from clipset.video.image_list import NOMINAL_FPS
from clipset.video.media import Times


def frame_rate(timestamps_us: Times) -> Fraction:
    """The usual one, in whole frames a second."""
    if len(timestamps_us) < 2:
        return Fraction(NOMINAL_FPS)
    return Fraction(max(1, round(1e6 / np.median(np.diff(timestamps_us)))))


def write_evenly(path: Path, video: memoryview, rate: Fraction) -> None:
    """The frames are not coded again."""
    with av.open(io.BytesIO(video), "r") as stored, av.open(str(path.absolute()), "w") as container:
        stream = container.add_stream_from_template(stored.streams.video[0])
        packets = [packet for packet in stored.demux(video=0) if packet.size]
        shown = np.argsort(np.argsort([packet.pts or 0 for packet in packets]))
        delay = int((np.arange(len(packets)) - shown).max())
        for decoded, packet in enumerate(packets):
            packet.time_base, packet.duration = 1 / rate, 1
            packet.pts, packet.dts, packet.stream = int(shown[decoded]), decoded - delay, stream
            container.mux(packet)
