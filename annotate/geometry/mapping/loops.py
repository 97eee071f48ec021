"""Finding where a path comes back to a place, and spreading its drift along the loop."""

import numpy as np
from jaxtyping import Bool, Int

from annotate.geometry.bundle.adjust import FreeParameters, adjust, triangulate
from annotate.geometry.bundle.errors import is_inlier, median_by_track, track_errors
from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.tracking.table import Tracks

# Two views differ by the angle between their axes plus their distance, in distances of the scene.
_MAX_DIFFERENCE, _DRIFT_SHARE = 0.7, 0.03
_MIN_DETOUR = 1.5
"""By this much the way from one view to the other must be longer than their difference."""
_PLACES_PER_LOOP = 8
_SAMPLE_TRACKS = 60
_NOISE_FALL, _FINAL_GAP_PIXELS = 3.0, 0.4
_MIN_CLOSED_SHARE = 0.4
_MAX_STRAIN = 1.15
"""Closing a true loop raises the other tracks' errors by less than this factor."""


def loop_candidates(views: CameraSet, places: Int[np.ndarray, "place"]) -> list[tuple[int, int]]:
    """Pairs of `places` that should show the same, though the camera was elsewhere between."""
    poses = np.c_[views.rotation[places, 2], views.centre[places]]
    way = np.r_[0, np.linalg.norm(np.diff(poses, axis=0), axis=1).cumsum()]
    pairs = []
    for start in range(0, len(places), _PLACES_PER_LOOP):
        own = slice(start, start + _PLACES_PER_LOOP)
        difference = np.linalg.norm(poses[own, None] - poses, axis=2)
        travelled = way[own, None] - way
        is_near = difference < _MAX_DIFFERENCE + _DRIFT_SHARE * travelled
        difference[~is_near | (travelled < difference + _MIN_DETOUR)] = np.inf
        later, earlier = np.unravel_index(difference.argmin(), difference.shape)
        if np.isfinite(difference[later, earlier]):
            pairs.append((int(places[earlier]), int(places[start + later])))
    return pairs


def closed(
    views: CameraSet, tracks: Tracks, closes: Bool[np.ndarray, "track"], free: FreeParameters
) -> CameraSet | None:
    """`views` bent to fit the tracks that `closes` marks; None if the others do not allow it.

    A place that only looks like another strains the path, or stays apart.
    """
    before = triangulate(views, tracks.only(~closes).thinned(_SAMPLE_TRACKS))
    is_usual, usual = is_inlier(before), median_by_track(before, track_errors(before))
    sample, loop = tracks.only(is_usual | closes), tracks.only(closes).compact()
    gap = float(np.quantile(track_errors(triangulate(views, loop)), 0.8))
    views = annealed(views, sample, free, gap)
    after = triangulate(views, before.tracks)
    is_closed = track_errors(triangulate(views, loop)) < max(4 * usual, 1)
    is_strained = median_by_track(after, track_errors(after)) > _MAX_STRAIN * usual
    return None if is_strained or is_closed.mean() < _MIN_CLOSED_SHARE else views


def annealed(views: CameraSet, tracks: Tracks, free: FreeParameters, gap: float) -> CameraSet:
    """Adjusted under a loss that starts `gap` pixels wide, and is narrowed step by step.

    A narrow one takes the tracks across a gap for outliers, and leaves it open.
    """
    while gap > _FINAL_GAP_PIXELS:
        views = adjust(views, tracks, free, iterations=4, noise_pixels=gap).views
        gap /= _NOISE_FALL
    return adjust(views, tracks, free, iterations=4).views
