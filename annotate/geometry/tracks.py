"""Feature tracks through consecutive frames."""

from dataclasses import replace

import cv2
import numpy as np

from annotate.geometry.interface import Frames
from annotate.geometry.tracking.backdrop import hold_backdrop
from annotate.geometry.tracking.bridges import chunk_bridges
from annotate.geometry.tracking.keyframes import choose_places
from annotate.geometry.tracking.search import SETTINGS, PatchSearch, tabulate, with_observations
from annotate.geometry.tracking.stationary import scene_tracks
from annotate.geometry.tracking.table import Tracks
from annotate.geometry.tracking.tracker import track_corners
from clipset.support.image_ops import Grey, grey

__all__ = ["Tracks", "track_frames"]

TRACKING_SIZE = 640
"""Longer frames are scaled down to this, so that a pixel means much the same in every clip."""

ATTEMPTS = len(SETTINGS)


def track_frames(frames: Frames, attempt: int = 0) -> Tracks:
    """Tracks of corners in RGB `frames`. Each further attempt takes more and fainter ones."""
    greys = np.stack([_small_grey(frame) for frame in frames])
    search = PatchSearch(greys, SETTINGS[min(attempt, ATTEMPTS - 1)])
    tracks = tabulate(track_corners(search), greys)
    if backdrop := hold_backdrop(search, tracks):
        return tabulate(backdrop, greys).compact()
    tracks = with_observations(tracks, chunk_bridges(search, tracks))
    tracks = scene_tracks(tracks, search.edges_stay).compact()
    return replace(tracks, pictures={frame: greys[frame].copy() for frame in choose_places(tracks)})


def _small_grey(frame: np.ndarray) -> Grey:
    factor = min(1.0, TRACKING_SIZE / max(frame.shape[:2]))
    size = [max(1, round(side * factor)) for side in frame.shape[1::-1]]
    return cv2.resize(grey(frame), size, interpolation=cv2.INTER_AREA)
