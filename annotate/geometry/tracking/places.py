"""Matching across a whole clip, by the pictures that its chunks have kept."""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Float, Int

from annotate.geometry.tracking.bridges import bridges, exchanged
from annotate.geometry.tracking.search import (
    SETTINGS,
    Observations,
    PatchSearch,
    with_observations,
)
from annotate.geometry.tracking.table import Tracks

_MIN_COSINE = np.cos(np.radians(50))


def across_links(
    tracks: Tracks, links: Int[np.ndarray, "link"], axes: Float[np.ndarray, "frame 3"] | None = None
) -> Tracks:
    """With bridges over `links`, the frames that are hardly joined to those before them.

    Where the cameras' `axes` are known, only frames that look the same way are matched.
    """
    search, frames = _search(tracks)
    between = np.unique(np.searchsorted(frames, links).clip(1, len(frames) - 1))
    may_match = True if axes is None else axes[frames] @ axes[frames].T > _MIN_COSINE
    found = bridges(search, tracks.in_frames(frames), between, np.arange(len(frames)), may_match)
    return _with_found(tracks, frames, found)


def around_loops(tracks: Tracks, pairs: list[tuple[int, int]]) -> Tracks:
    """With the tracks that `pairs` of frames, which have pictures, turn out to have in common."""
    search, frames = _search(tracks)
    pictured = tracks.in_frames(frames)
    places = np.searchsorted(frames, pairs).tolist()
    return _with_found(tracks, frames, exchanged(search, pictured, places))


def _search(tracks: Tracks) -> tuple[PatchSearch, Int[np.ndarray, "place"]]:
    frames = sorted(tracks.pictures)
    greys = np.stack([tracks.pictures[frame] for frame in frames])
    return PatchSearch(greys, SETTINGS[0]), np.array(frames)


def _with_found(tracks: Tracks, frames: np.ndarray, found: Iterable[Observations]) -> Tracks:
    return with_observations(tracks, [(frames[place], ids, at) for place, ids, at in found])
