"""Feature tracks through consecutive frames."""

import cv2
import numpy as np

from annotate.geometry.interface import Frames
from annotate.geometry.tracking.bridges import bridge_breaks
from annotate.geometry.tracking.flow import Gray
from annotate.geometry.tracking.overlays import without_overlays
from annotate.geometry.tracking.search import Search, Settings
from annotate.geometry.tracking.table import Tracks
from annotate.geometry.tracking.tracker import follow_corners
from annotate.geometry.tracking.tripod import is_on_tripod, stays_put

__all__ = ["Tracks", "track_frames"]

TRACKING_SIZE = 640
"""Longer frames are scaled down to this, so that a pixel means much the same in every clip."""

_SETTINGS = (
    Settings(cells=900, min_gradient=0.8, min_correlation=0.9, blur=0.8),
    Settings(cells=1800, min_gradient=0.4, min_correlation=0.8, blur=1.2),
    Settings(cells=1800, min_gradient=0.2, min_correlation=0.7, blur=2.0),
)
ATTEMPTS = len(_SETTINGS)


def track_frames(frames: Frames, attempt: int = 0) -> Tracks:
    """Tracks of corners in RGB `frames`. Each further attempt takes more and fainter ones."""
    grays = np.stack([_gray(frame) for frame in frames])
    search = Search(grays, _SETTINGS[min(attempt, ATTEMPTS - 1)])
    sightings = list(follow_corners(search))
    where, numbers, positions = zip(*sightings, *bridge_breaks(search, sightings), strict=True)
    frame = np.repeat(where, [len(seen) for seen in numbers])
    pixels = np.concatenate(positions) + np.float32(0.5)
    size = grays.shape[2], grays.shape[1]
    tracks = Tracks.of(frame, np.concatenate(numbers), pixels, len(frames), size)
    if is_on_tripod(tracks, grays):
        return tracks.only(stays_put(tracks)).compact()
    return without_overlays(tracks).compact()


def _gray(frame: np.ndarray) -> Gray:
    gray = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    factor = TRACKING_SIZE / max(gray.shape)
    if factor >= 1:
        return gray
    size = [max(1, round(side * factor)) for side in gray.shape[::-1]]
    return cv2.resize(gray, size, interpolation=cv2.INTER_AREA)
