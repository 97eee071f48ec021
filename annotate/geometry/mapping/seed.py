"""The first few cameras of a path, from which the others are grown."""

from dataclasses import replace

import numpy as np

from annotate.geometry.bundle.adjust import (
    FreeParameters,
    adjust,
    resect,
    triangulate,
    typical_distance,
)
from annotate.geometry.bundle.errors import typical_error
from annotate.geometry.bundle.model import CameraSet, Projection
from annotate.geometry.bundle.rivals import necker_reversal
from annotate.geometry.mapping.registration import initial_guess
from annotate.geometry.mapping.two_view import (
    MIN_SHARED_TRACKS,
    camera_rays,
    fit_homography,
    fit_rotation,
    relative_poses,
)
from annotate.geometry.tracking.table import Tracks, evenly_spaced

_MIN_SEED_SHARE = 0.55
_MAX_SEED_SPAN = 12
_CANDIDATES = 24
_SEED_FRAMES = 6
_SEED_TRACKS = 250


def seed_frames(views: CameraSet, tracks: Tracks, rank: int) -> range:
    """A run of frames whose ends share many tracks and much parallax."""
    rays, scores = camera_rays(views, tracks), {}
    starts = np.flatnonzero(np.diagonal(tracks.shared_counts, 1) >= MIN_SHARED_TRACKS)
    for first in starts[evenly_spaced(len(starts), _CANDIDATES)].tolist():
        shared = tracks.shared_counts[first, first : first + _MAX_SEED_SPAN + 1]
        overlaps = shared[1:] >= max(_MIN_SEED_SHARE * shared[0], 20)
        last = first + max(1, int(np.cumprod(overlaps).sum()))
        one, other = tracks.shared_rows(first, last)
        before, after, weight = rays[one], rays[other], tracks.weight[one]
        # What no rotation explains may be a wrong focal length; what no plane explains is depth.
        unexplained = fit_rotation(before, after, weight)[1] * fit_homography(before, after)[1]
        scores[range(first, last + 1)] = np.sqrt(unexplained) * len(before) * (last - first) ** 0.5
    return sorted(scores, key=lambda frames: -scores[frames])[min(3 * rank, len(scores) - 1)]


def solve_seed(rotated: CameraSet, tracks: Tracks, free: FreeParameters) -> CameraSet:
    """Adjusts from every plausible start, and keeps the best.

    Over a short baseline rotation mimics translation, and near mimics far. Two views cannot tell
    such minima apart and adjustment does not cross between them, but several views can.
    """
    frames = np.unique(np.linspace(0, len(rotated) - 1, _SEED_FRAMES).round().astype(int))
    tracks = tracks.compact()
    sample = tracks.in_frames(frames)
    is_long = sample.lengths >= min(3, len(frames))
    every = -(-int(is_long.sum()) // _SEED_TRACKS)
    sample = sample.only(is_long & (np.cumsum(is_long) % every == 0)).compact()
    start, rays = rotated[frames], camera_rays(rotated, tracks)
    poses = relative_poses(*(rays[rows] for rows in tracks.shared_rows(0, len(rotated) - 1)))
    starts = [start, *(_from_relative_pose(start, sample, *pose) for pose in poses)]
    fits = [adjust(start, sample, free) for start in starts]
    fits.append(adjust(necker_reversal(min(fits, key=typical_error)), sample, free))
    best = min(fits, key=typical_error).views
    best = best.scaled(1 / typical_distance(best, sample))
    placed = initial_guess(best[np.searchsorted(frames, np.arange(len(rotated)))], rotated, free)
    landmarks = triangulate(best, tracks.in_frames(frames)).landmarks
    known = tracks.only(tracks.in_frames(frames).lengths >= 2)
    placed = resect(Projection(placed, landmarks, known), can_zoom=free.focal == "zooming").views
    return adjust(placed, tracks, free, iterations=6).views


def _from_relative_pose(
    views: CameraSet, tracks: Tracks, rotation: np.ndarray, translation: np.ndarray
) -> CameraSet:
    """Cameras fitted to the landmarks that one motion from the first to the last gives."""
    last = rotation @ views.rotation[0]
    ends = replace(
        views[[0, -1]],
        rotation=np.array([views.rotation[0], last]),
        centre=np.array([np.zeros(3), -last.T @ translation]),
    )
    at_ends = tracks.in_frames(np.array([0, len(views) - 1]))
    ends = ends.scaled(1 / typical_distance(ends, at_ends))
    nearer_end = replace(ends[np.arange(len(views)) * 2 // len(views)], focal=views.focal)
    known = tracks.only(at_ends.lengths == 2)
    fit = Projection(nearer_end, triangulate(ends, at_ends).landmarks, known)
    return resect(fit).views
