"""One table of tracks for a whole clip, from those of its chunks."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from annotate.geometry.tracking.table import HELD_OUT_ONE_IN, Rows, Tracks

_SAME_CORNER_PIXELS = 3.0


def join_tracks(chunks: list[range], tracks: list[Tracks]) -> Tracks:
    """Chunks find their corners apart. Two that run side by side in an overlap become one track."""
    parts = [tracks[0]]
    earlier, born = tracks[0], tracks[0].track_count
    for before, chunk, later in zip(chunks, chunks[1:], tracks[1:], strict=False):
        # A track that was held out in its chunk stays so.
        born = -(-born // HELD_OUT_ONE_IN) * HELD_OUT_ONE_IN
        ids, shifts = born + np.arange(later.track_count), np.zeros((later.track_count, 2))
        overlap = before.stop - chunk.start
        ends, starts = _same_corners(earlier, later, overlap)
        ids[later.track[starts]] = earlier.track[ends]
        shifts[later.track[starts]] = earlier.pixels[ends] - later.pixels[starts]
        pixels = later.pixels + shifts[later.track].astype(np.float32)
        earlier = replace(later, track=ids[later.track], pixels=pixels)
        is_new = (earlier.track >= born) | (earlier.frame >= overlap)
        parts.append(replace(earlier, frame=earlier.frame + chunk.start).where(is_new))
        born += later.track_count
    frame, track, pixels = (
        np.concatenate([getattr(part, column) for part in parts])
        for column in ("frame", "track", "pixels")
    )
    pictures = {
        chunk[number]: picture
        for chunk, own in zip(chunks, tracks, strict=True)
        for number, picture in own.pictures.items()
    }
    joined = Tracks.of(frame, track, pixels, chunks[-1].stop, tracks[0].size)
    return replace(joined, pictures=pictures)


def _same_corners(earlier: Tracks, later: Tracks, overlap: int) -> tuple[Rows, Rows]:
    """Rows of the last shared frame that are each other's nearest."""
    ends = np.flatnonzero(earlier.frame == earlier.frame_count - 1)
    starts = np.flatnonzero(later.frame == overlap - 1)
    if not len(ends) or not len(starts):
        return ends[:0], starts[:0]
    distance, nearest = KDTree(earlier.pixels[ends]).query(later.pixels[starts])
    _, nearest_back = KDTree(later.pixels[starts]).query(earlier.pixels[ends])
    is_same = (distance < _SAME_CORNER_PIXELS) & (nearest_back[nearest] == np.arange(len(starts)))
    return ends[nearest[is_same]], starts[is_same]
