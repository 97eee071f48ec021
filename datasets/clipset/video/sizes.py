"""The size of a video's frames, which calls, broadcasts and joined files change on the way."""

from collections import Counter

import numpy as np
from jaxtyping import Int64

from clipset.errors import VideoError
from clipset.video.decoding import VideoFile
from clipset.video.display import Size
from clipset.video.timeline import Timeline

Times = Int64[np.ndarray, "frame"]

# Encoders round sides to whole blocks, as in 1920x1088 and 426x240.
SHAPE_TOLERANCE = 0.02


def usual_size(path: VideoFile, times_us: Times, timeline: Timeline) -> Size:
    """That of most of these frames. Refuses frames of two shapes, which one size would stretch."""
    sizes = timeline.sizes_at(times_us)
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
