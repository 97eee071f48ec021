"""What is fixed to the screen and not to the scene: black borders, logos, watermarks."""

import numpy as np
from jaxtyping import Float, UInt8

from annotate.geometry.tracking.table import Tracks

_BLACK = 24  # Compression lifts a black bar this far where it meets the picture.
_FIXED_PIXELS = 0.7
_MOVING_PIXELS = 5.0


def picture_box(grays: UInt8[np.ndarray, "frame height width"]) -> Float[np.ndarray, "2 2"]:
    """The first and last pixel (x, y) inside any black borders."""
    is_lit = grays.max(axis=0) > _BLACK
    # A logo or subtitle may stand in a border, so a line of the picture is one that is much lit.
    shares = [is_lit.mean(axis=axis) for axis in (0, 1)]
    lines = [np.flatnonzero(share >= 0.4 * share.max()) for share in shares]
    return np.array([line[[0, -1]] for line in lines]).T


def without_overlays(tracks: Tracks) -> Tracks:
    """Drops the tracks that stay on their pixel while most of the picture moves."""
    if not len(tracks):
        return tracks
    first = tracks.first_rows[tracks.track]
    travel = np.linalg.norm(tracks.pixels - tracks.pixels[first], axis=1)
    is_fixed = tracks.mean_by_track(travel) < _FIXED_PIXELS
    # Motion is summed over steps: where the scene moves its tracks are young, and a logo's are old.
    steps = np.zeros((tracks.frame_count, 1))
    for frame in range(1, tracks.frame_count):
        before, after = tracks.matches(frame - 1, frame)
        steps[frame] = np.median(np.linalg.norm(after - before, axis=1)) if len(before) else 0
    moved = np.cumsum(np.maximum(steps - 0.1, 0))
    missed = tracks.mean_by_track(moved[tracks.frame] - moved[tracks.frame[first]])
    return tracks.only(~(is_fixed & (missed > _MOVING_PIXELS)))
