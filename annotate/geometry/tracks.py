"""Feature tracks through consecutive frames."""

import cv2
import numpy as np

from annotate.geometry.image_ops import Grey, grey
from annotate.geometry.interface import Frames
from annotate.geometry.tracking.backdrop import hold_backdrop
from annotate.geometry.tracking.bridges import bridge_weak_links
from annotate.geometry.tracking.search import PatchSearch, TrackerSettings, tabulate
from annotate.geometry.tracking.stationary import scene_tracks
from annotate.geometry.tracking.table import Tracks
from annotate.geometry.tracking.tracker import track_corners

__all__ = ["Tracks", "track_frames"]

TRACKING_SIZE = 640
"""Longer frames are scaled down to this, so that a pixel means much the same in every clip."""

_SETTINGS = (
    TrackerSettings(cells=900, min_gradient=0.8, min_correlation=0.9, blur=0.8),
    TrackerSettings(cells=1800, min_gradient=0.4, min_correlation=0.8, blur=1.2),
    TrackerSettings(cells=1800, min_gradient=0.2, min_correlation=0.7, blur=2.0),
)
ATTEMPTS = len(_SETTINGS)


def track_frames(frames: Frames, attempt: int = 0) -> Tracks:
    """Tracks of corners in RGB `frames`. Each further attempt takes more and fainter ones."""
    greys = np.stack([_small_grey(frame) for frame in frames])
    search = PatchSearch(greys, _SETTINGS[min(attempt, ATTEMPTS - 1)])
    observations = list(track_corners(search))
    tracks = tabulate(observations, greys)
    if backdrop := hold_backdrop(search, tracks):
        return tabulate(backdrop, greys).compact()
    if bridges := list(bridge_weak_links(search, tracks)):
        tracks = tabulate(observations + bridges, greys)
    return scene_tracks(tracks, search.edges_stay).compact()


def _small_grey(frame: np.ndarray) -> Grey:
    factor = min(1.0, TRACKING_SIZE / max(frame.shape[:2]))
    size = [max(1, round(side * factor)) for side in frame.shape[1::-1]]
    return cv2.resize(grey(frame), size, interpolation=cv2.INTER_AREA)
