"""The classical back end: feature tracks, bundle adjustment and stereo, on the CPU."""

from annotate.geometry.chunk_cameras import estimate_cameras, estimate_or_defer
from annotate.geometry.interface import Backend
from annotate.geometry.tracks import ATTEMPTS

__all__ = ["ATTEMPTS", "BACKEND", "MIN_OVERLAP", "estimate_cameras"]

MIN_OVERLAP = 8
"""Chunks share this many frames, so that tracks born in the overlap can be joined."""

# Its attempts keep their chunks, and follow more and fainter corners.
BACKEND = Backend(
    load=None, from_tracks=estimate_or_defer, min_overlap=MIN_OVERLAP, attempts=(1.0,) * ATTEMPTS
)
