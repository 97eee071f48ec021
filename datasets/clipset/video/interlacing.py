"""An interlaced frame holds two moments, on alternate rows. A camera's pose belongs to one.

No other frame is looked at, so that a frame has the same pixels wherever decoding began.
"""

from fractions import Fraction

import av
import av.filter
import cv2
import numpy as np


def top_field(frame: av.VideoFrame) -> av.VideoFrame:
    """Rows 0, 2, 4 and so on, with the colour samples that belong to them."""
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add_buffer(
        width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1)
    )
    graph.link_nodes(source, graph.add("field", "top"), graph.add("buffersink")).configure()
    graph.vpush(frame)
    return graph.vpull()


def with_missing_rows(field: np.ndarray) -> np.ndarray:
    """The whole frame. Stretching the field would move the picture down by half a row."""
    below = np.concatenate([field[1:], field[-1:]])
    between = cv2.addWeighted(field, 0.5, below, 0.5, 0)
    return np.stack([field, between], axis=1).reshape(-1, *field.shape[1:])
