"""A clip's frames as parts of a chat message."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from PIL import Image

from annotate.captions.interface import CaptionError
from annotate.geometry.interface import Frames

Part = dict[str, Any]

_JPEG_QUALITY = 95
# Servers thin a video to a frame or two a second. With the last frame, which has next to no
# duration, these come to just under one.
_FRAME_US = 1_150_000
_NEARLY_EXACT = {"crf": "10", "bf": "0", "preset": "veryfast"}


def as_images(frames: Frames) -> list[Part]:
    """Every server takes these, but a model may cut each into a dozen tiles."""
    parts = []
    for frame in frames:
        with _encoding() as file:
            Image.fromarray(frame).save(file, "JPEG", quality=_JPEG_QUALITY)
        parts.append(_part("image_url", "image/jpeg", file))
    return parts


def as_video(frames: Frames) -> list[Part]:
    """An H.264 MP4, the one form of video that both SGLang and vLLM decode."""
    from clipset.video import write_video

    with _encoding() as file:
        _, height, width, _ = frames.shape
        even = np.pad(frames, ((0, 0), (0, height % 2), (0, width % 2), (0, 0)), mode="edge")
        write_video(file, even, np.arange(len(frames)) * _FRAME_US, _NEARLY_EXACT)
    return [_part("video_url", "video/mp4", file)]


@contextmanager
def _encoding() -> Iterator[io.BytesIO]:
    try:
        yield io.BytesIO()
    except (OSError, TypeError, ValueError) as error:
        raise CaptionError(f"a frame cannot be encoded: {error}") from None


def _part(kind: str, media_type: str, file: io.BytesIO) -> Part:
    url = f"data:{media_type};base64,{base64.b64encode(file.getvalue()).decode()}"
    return {"type": kind, kind: {"url": url}}
