"""Groups of tracks that may lie on a thing that moves."""

from itertools import pairwise

import cv2
import numpy as np
from jaxtyping import Bool, Float

from annotate.geometry.tracking.flow import apply_homography
from annotate.geometry.tracking.table import REGIONS_ACROSS, Tracks, region_of, weighted_median

Group = Bool[np.ndarray, "track"]

_MIN_MATCHES = 16
_OUTLIER_FACTOR = 4.0  # Times the median misfit.
_FLAT_PIXELS = 0.3
_SLOW_SHARE = 0.4  # Of the pace of the faster tracks.
_RIVAL_SHARE, _MAX_RIVAL_SHARE = 0.3, 0.95
_CENTRE_REACH, _FIGURE_GAP, _FIGURE_PIXELS = 0.2, 3, 1.0
# Arms and legs lie in regions where this share of the tracks is on the body.
_FIGURE_SHARE = 0.2
# A figure has at most this share of the whole picture's variance, and this much of it is flat.
_CONFINED_SPREAD, _FLAT_SHARE = 0.5, 0.9


def suspect_groups(tracks: Tracks) -> tuple[Group, Group, Group]:
    """The tracks far off the picture's motion, those of its dominant homography, and the slow.

    The first are near or move fast. The second lie on a wall, or on something that keeps pace
    with the picture. The third are far ahead, or on something that the camera follows.
    """
    misfit, flat, steps = np.zeros((3, tracks.track_count))
    is_sampled = np.random.default_rng(0).random(len(tracks)) < tracks.weight
    for pair in pairwise(range(tracks.frame_count)):
        one, other = tracks.shared_rows(*pair)
        if is_sampled[one].sum() < _MIN_MATCHES:
            continue
        matches, seen = (tracks.pixels[one], tracks.pixels[other]), tracks.track[one]
        errors = _homography_errors(*matches, is_sampled[one], cv2.LMEDS)
        misfit[seen] += errors / max(weighted_median(errors, tracks.weight[one]), _FLAT_PIXELS)
        flat[seen] += _homography_errors(*matches, is_sampled[one], cv2.RANSAC) < 2 * _FLAT_PIXELS
        steps[seen] += 1
    is_fast, is_flat = misfit > _OUTLIER_FACTOR * steps, flat > steps / 2
    first, last = tracks.spans
    reach = np.zeros(tracks.track_count)
    np.maximum.at(reach, tracks.track, tracks.displacement)
    pace = reach / np.maximum(last - first, 1)
    is_slow = (tracks.lengths >= 2) & (pace < _SLOW_SHARE * np.quantile(pace[tracks.track], 0.8))
    return _foreground(is_fast, tracks), _foreground(is_flat, tracks), is_slow


def central_figure(tracks: Tracks) -> Group:
    """The tracks on and beside whatever moves as one plane in the middle of the picture.

    That is where a camera keeps what it follows. From one frame to the next it may hardly differ
    from the scene, so frames further apart are compared.
    """
    is_flat = _on_central_plane(tracks)
    return is_flat | among(is_flat, tracks, _FIGURE_SHARE)


def is_lone_figure(group: Group, tracks: Tracks) -> bool:
    """Whether `group` is one flat thing in a part of the picture, with the other tracks around it.

    A patterned thing before plain walls can have nearly all the tracks.
    """
    own, others = tracks.only(group & (tracks.lengths > _FIGURE_GAP)), tracks.only(~group)
    if not len(own) or not len(others):
        return False
    whole_picture = np.square(tracks.size).sum() / 12
    if _spread(own) > min(_spread(others), _CONFINED_SPREAD * whole_picture):
        return False
    return share_of(_on_central_plane(own), own) > _FLAT_SHARE


def engulfs(group: Group, tracks: Tracks, least: float) -> bool:
    """Whether in some frame `group` has over that share of the area, and most others inside it."""
    for rows in map(tracks.rows_of, range(tracks.frame_count)):
        own, weights = group[tracks.track[rows]], tracks.weight[rows]
        if weights[own].sum() > least * weights.sum() and not own.all():
            pixels = tracks.pixels[rows].astype(np.float32)
            hull = cv2.convexHull(pixels[own])
            sides = [cv2.pointPolygonTest(hull, pixel, False) for pixel in pixels[~own].tolist()]
            if np.mean(sides) > 0:
                return True
    return False


def _on_central_plane(tracks: Tracks) -> Group:
    flat, steps = np.zeros((2, tracks.track_count))
    is_central = np.abs(tracks.pixels[:, 0] / tracks.size[0] - 0.5) < _CENTRE_REACH
    for frame in range(tracks.frame_count - _FIGURE_GAP):
        one, other = tracks.shared_rows(frame, frame + _FIGURE_GAP)
        if is_central[one].sum() >= _MIN_MATCHES:
            matches, seen = (tracks.pixels[one], tracks.pixels[other]), tracks.track[one]
            flat[seen] += _homography_errors(*matches, is_central[one], cv2.RANSAC) < _FIGURE_PIXELS
            steps[seen] += 1
    return flat > steps / 2


def among(group: Group, tracks: Tracks, least: float = 0.5) -> Group:
    """The tracks that mostly lie in regions of the picture where most tracks belong to `group`."""
    cell = tracks.frame * REGIONS_ACROSS**2 + region_of(tracks.pixels, tracks.size)
    share = np.bincount(cell, group[tracks.track]) / np.bincount(cell).clip(1)
    return tracks.mean_by_track(share[cell]) > least


def share_of(group: Group, tracks: Tracks) -> float:
    """The group's part of the tracked area."""
    return float(np.average(group[tracks.track], weights=tracks.weight))


def surrounds(group: Group, tracks: Tracks) -> bool:
    """Whether `group` rivals the rest in size and lies around it, as a scene does a figure."""
    if not _RIVAL_SHARE < share_of(group, tracks) < _MAX_RIVAL_SHARE:
        return False
    return _spread(tracks.only(group)) > _spread(tracks.only(~group))


def _foreground(group: Group, tracks: Tracks) -> Group:
    return ~group if surrounds(group, tracks) else group


def _spread(tracks: Tracks) -> float:
    """The variance of the positions within a frame."""
    runs = (tracks.pixels[tracks.rows_of(frame)] for frame in range(tracks.frame_count))
    return float(np.median([run.var(axis=0).sum() for run in runs if len(run)]))


def _homography_errors(
    before: np.ndarray, after: np.ndarray, fitted: Bool[np.ndarray, "match"], method: int
) -> Float[np.ndarray, "match"]:
    sample = before[fitted], after[fitted]
    homography, _ = cv2.findHomography(*sample, method, _FLAT_PIXELS, maxIters=100)
    predicted = before if homography is None else apply_homography(homography, before)
    return np.linalg.norm(predicted - after, axis=1)
