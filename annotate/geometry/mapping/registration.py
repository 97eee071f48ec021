"""Adding one camera to those that are known."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from annotate.geometry.bundle.adjust import FreeParameters, adjust, resect, triangulate
from annotate.geometry.bundle.errors import is_inlier, typical_error
from annotate.geometry.bundle.model import CameraSet, Projection
from annotate.geometry.mapping.two_view import (
    MIN_SHARED_TRACKS,
    camera_rays,
    on_image_plane,
    relative_poses,
    relative_rotation,
)
from annotate.geometry.tracking.table import Tracks, weighted_median

_VARIABLE_NEIGHBOURS = 2
# A pose needs no rivals if so many landmarks lie so near to where they were seen.
_SURE_LANDMARKS, _SURE_PIXELS = 25, 1.0
_RANSAC_PIXELS = 4.0
_FARTHEST = 1e3


def register(views: CameraSet, tracks: Tracks, free: FreeParameters) -> CameraSet:
    """Poses the first of `views`, starting from the second, and adjusts it with its neighbours."""
    variable = np.arange(len(views)) < min(_VARIABLE_NEIGHBOURS + 1, len(views) - 2 or 1)
    tracks = tracks.only(tracks.sum_by_track(variable[tracks.frame]) > 0).compact()
    views = views.with_frames(range(1), initial_guess(views[[1]], views[[0]], free))
    can_zoom = free.focal == "zooming"
    local = FreeParameters("zooming" if can_zoom else "fixed", variable=variable)
    return adjust(_placed(views, tracks, can_zoom), tracks, local, iterations=3).views


def initial_guess(solved: CameraSet, unsolved: CameraSet, free: FreeParameters) -> CameraSet:
    """A start for `unsolved`, which keep their own focal lengths if those are known."""
    return replace(solved, focal=unsolved.focal) if free.focal == "fixed" else solved


def _placed(views: CameraSet, tracks: Tracks, can_zoom: bool) -> CameraSet:
    """`views` with the first at the best of several poses. It is given at that of the second."""
    known = triangulate(views, tracks.where(tracks.frame > 0))
    new = tracks.in_frames(range(1))
    measured = new.only(is_inlier(known))
    seen = measured if len(measured) >= MIN_SHARED_TRACKS else new
    rays = camera_rays(views, tracks)
    turned = replace(
        views[[0]], rotation=relative_rotation(rays, tracks, 1, 0) @ views.rotation[:1]
    )
    near = resect(Projection(turned, known.landmarks, seen), can_zoom=can_zoom)
    is_ample = len(measured) >= _SURE_LANDMARKS
    if is_ample and _is_close(near):
        return views.with_frames(range(1), near.views)

    # After a wide step, the neighbour's pose is too far off to start from.
    start = Projection(views[[0]], known.landmarks, measured)
    rivals = [near.views, *_from_landmarks(start, can_zoom)]
    if is_ample and _is_close(Projection(rivals[-1], known.landmarks, measured)):
        return views.with_frames(range(1), rivals[-1])
    if len(measured):
        before, after = (rays[rows] for rows in tracks.shared_rows(1, 0))
        poses = relative_poses(before, after, _SURE_PIXELS / float(views.focal.mean()))
        rivals += [_at_scale(start, *pose) for pose in poses]
    own = tracks.only(new.lengths > 0).compact()
    trials = (views.with_frames(range(1), rival) for rival in rivals)
    alone = FreeParameters(variable=np.arange(len(views)) == 0)
    return min(
        (adjust(trial, own, alone, iterations=2) for trial in trials), key=typical_error
    ).views


def _is_close(fit: Projection) -> bool:
    return bool(np.median(fit.squared_errors) < _SURE_PIXELS**2)


def _from_landmarks(fit: Projection, can_zoom: bool) -> Iterator[CameraSet]:
    """The pose that most landmarks agree with (P3P in RANSAC), if there is one."""
    if len(fit.tracks) < MIN_SHARED_TRACKS:
        return
    landmarks = fit.landmarks
    points = landmarks.origin + landmarks.direction / landmarks.inverse_range.clip(1 / _FARTHEST)
    is_found, turn, shift, agree = cv2.solvePnPRansac(
        points.T[fit.tracks.track],
        on_image_plane(camera_rays(fit.views, fit.tracks)),
        np.eye(3),
        np.zeros(4),
        iterationsCount=200,
        reprojectionError=_RANSAC_PIXELS / fit.views.focal.mean(),
        flags=cv2.SOLVEPNP_AP3P,
    )
    if is_found and np.isfinite([turn, shift]).all():
        rotation = cv2.Rodrigues(turn)[0]
        view = replace(fit.views, rotation=rotation[None], centre=-shift.T @ rotation)
        agreeing = fit.tracks.where(np.sort(agree.ravel()))
        yield resect(Projection(view, landmarks, agreeing), can_zoom=can_zoom).views


def _at_scale(fit: Projection, rotation: np.ndarray, translation: np.ndarray) -> CameraSet:
    """The view after a motion from that of `fit`, as far as its landmarks say it went."""
    turned = replace(fit.views, rotation=rotation @ fit.views.rotation)
    heading, track = -turned.rotation[0].T @ translation, fit.tracks.track
    origin, direction = fit.landmarks.origin.T[track], fit.landmarks.direction.T[track]
    inverse_range, rays = fit.landmarks.inverse_range[track, None], turned.rays(fit.tracks).T
    miss = np.cross(direction + inverse_range * (origin - turned.centre), rays)
    slope = np.cross(inverse_range * heading, rays)
    square = np.square(slope).sum(axis=1) + 1e-18
    length = weighted_median((miss * slope).sum(axis=1) / square, np.sqrt(square))
    return replace(turned, centre=turned.centre + length * heading)
