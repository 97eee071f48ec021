"""An interlaced frame holds two moments, on alternate rows. A camera's pose belongs to one.

No other frame is looked at, so that a frame has the same pixels wherever decoding began.
"""

from contextlib import suppress
from fractions import Fraction

import av
import av.filter
import cv2
import numpy as np

# A whole picture has about 0.4 of `_alternation`, and pure noise has 1.
_COMBED = 1.3
_SAMPLED_LINES = 32


def has_combs(frame: av.VideoFrame) -> bool:
    """Whether its rows alternate between two pictures. Dither alternates along the rows too."""
    if not frame.format.name.startswith("yuv") or min(frame.height, frame.width) < _SAMPLED_LINES:
        return False
    plane, extra_bits = frame.planes[0], frame.format.components[0].bits - 8
    luma = np.frombuffer(memoryview(plane), np.uint16 if extra_bits else np.uint8)
    luma = luma.reshape(plane.height, -1)[:, : plane.width]
    down = _alternation(luma, extra_bits)
    return down > _COMBED and down > _COMBED * _alternation(luma.T, extra_bits)


def _alternation(luma: np.ndarray, extra_bits: int) -> float:
    """How far a row is from the next, over how far it is from the one after that."""
    columns = (luma[:, :: luma.shape[1] // _SAMPLED_LINES] >> extra_bits).astype(np.float32)
    near, far = (np.square(columns[step:] - columns[:-step]).mean() for step in (1, 2))
    return float(near / (far + 1))


def first_field(frame: av.VideoFrame) -> tuple[av.VideoFrame, bool]:
    """The rows that were taken at the frame's time, and whether they are rows 0, 2, 4 and so on."""
    with suppress(av.BlockingIOError):  # Only a filter can ask a frame for the order of its fields.
        is_bottom_first = ("select", "eq(interlace_type,BOTTOMFIRST)")
        return _filtered(frame, is_bottom_first, ("field", "bottom")), False
    return _filtered(frame, ("field", "top")), True


def _filtered(frame: av.VideoFrame, *filters: tuple[str, str]) -> av.VideoFrame:
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add_buffer(
        width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1)
    )
    nodes = [graph.add(name, arguments) for name, arguments in filters]
    graph.link_nodes(source, *nodes, graph.add("buffersink")).configure()
    graph.vpush(frame)
    return graph.vpull()


def with_missing_rows(field: np.ndarray, is_top: bool) -> np.ndarray:
    """The whole frame. Stretching the field would move the picture by half a row."""
    beside = np.concatenate([field[1:], field[-1:]] if is_top else [field[:1], field[:-1]])
    between = cv2.addWeighted(field, 0.5, beside, 0.5, 0)
    rows = [field, between] if is_top else [between, field]
    return np.stack(rows, axis=1).reshape(-1, *field.shape[1:])
