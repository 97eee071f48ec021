"""Telling a fixed camera from a travelling one, when things move in front of it.

To a solver, a hand that carries something is parallax against a background at infinity.
"""

import numpy as np
from jaxtyping import Bool, UInt8

from annotate.geometry.tracking.overlays import Edges
from annotate.geometry.tracking.table import Tracks, region_of

_FIXED_PIXELS = 0.5
# In fewer frames, much of the picture stays put under a slow camera too.
_MIN_FRAMES = 12
_LASTING = 0.8
_MIN_LASTING_TRACKS, _MIN_LASTING_REGIONS = 12, 3


def stays_put(tracks: Tracks) -> Bool[np.ndarray, "track"]:
    travel = np.linalg.norm(tracks.pixels - tracks.pixels[tracks.first_rows[tracks.track]], axis=1)
    return tracks.mean_by_track(travel) < _FIXED_PIXELS


def is_on_tripod(tracks: Tracks, grays: UInt8[np.ndarray, "frame height width"]) -> bool:
    """Whether some corners never move and, as they may be a logo, the picture's edges stay too."""
    if tracks.frame_count < _MIN_FRAMES or not len(tracks):
        return False
    is_lasting = stays_put(tracks) & (tracks.lengths >= _LASTING * tracks.frame_count)
    regions = region_of(tracks.pixels[tracks.first_rows[is_lasting]], tracks.size)
    if len(regions) < _MIN_LASTING_TRACKS or len(set(regions)) < _MIN_LASTING_REGIONS:
        return False
    edges = Edges(grays)
    return not edges.mostly_pass() and not edges.ever_leave()
