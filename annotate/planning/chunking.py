"""Cutting a clip into overlapping chunks."""

import math
from itertools import pairwise


def split_into_chunks(frame_count: int, max_frames: int, overlap: int) -> list[range]:
    """The fewest chunks of one length, at most `max_frames`, sharing at least `overlap` frames."""
    if not 0 <= overlap < max_frames:
        raise ValueError(f"chunks of {max_frames} frames cannot overlap by {overlap}")
    if frame_count <= max_frames:
        return [range(frame_count)]
    count = math.ceil((frame_count - overlap) / (max_frames - overlap))
    length = math.ceil((frame_count - overlap) / count) + overlap
    starts = (index * (frame_count - length) // (count - 1) for index in range(count))
    return [range(start, start + length) for start in starts]


def owned_frames(chunks: list[range]) -> list[range]:
    """The frames that each chunk gives to the clip: every overlap is cut in its middle."""
    cuts = [(earlier.stop + later.start) // 2 for earlier, later in pairwise(chunks)]
    return [range(start, stop) for start, stop in pairwise([0, *cuts, chunks[-1].stop])]
