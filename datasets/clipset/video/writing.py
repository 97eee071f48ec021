"""Writing H.264 videos."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from clipset.video.display import ACCURATE, Image

MICROSECOND = Fraction(1, 1_000_000)
# With its macroblock tree, x264 does not always make the same video of the same frames.
_X264 = {"crf": "18", "mbtree": "0"}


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
