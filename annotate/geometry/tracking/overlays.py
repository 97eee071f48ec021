"""What is fixed to the screen and not to the scene: black borders, logos, watermarks."""

import numpy as np
from jaxtyping import Float, UInt8

from annotate.geometry.tracking.table import Tracks, region_of

_BLACK = 24  # Compression lifts a black bar this far where it meets the picture.
_FIXED_PIXELS = 0.7
_MOST = 0.65
_MOVING_PIXELS = 5.0
_NOISE_PIXELS, _CLEAR_STEP_PIXELS = 0.1, 1.0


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
    steps = [_picture_step(tracks, frame) for frame in range(1, tracks.frame_count)]
    moved = np.cumsum([0, *steps])
    missed = tracks.mean_by_track(moved[tracks.frame] - moved[tracks.frame[first]])
    return tracks.only(~(is_fixed & (missed > _MOVING_PIXELS)))


def _picture_step(tracks: Tracks, frame: int) -> float:
    """How far the picture has moved since the frame before."""
    before, after = tracks.matches(frame - 1, frame)
    if not len(before):
        return 0.0
    steps, region = np.linalg.norm(after - before, axis=1), region_of(before, tracks.size)
    # Text can have more corners than the scene, which still moves all around and between it.
    is_clear, counts = steps > _CLEAR_STEP_PIXELS, np.bincount(region)
    if (4 * np.bincount(region, is_clear) > counts).sum() > _MOST * np.count_nonzero(counts):
        steps = steps[is_clear]
    return max(float(np.median(steps)) - _NOISE_PIXELS, 0.0)
