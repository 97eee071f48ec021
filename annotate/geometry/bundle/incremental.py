"""Cameras from tracks alone: incremental SfM, from a seed of a few keyframes."""

from dataclasses import replace

import cv2
import numpy as np
from jaxtyping import Float

from annotate.geometry.bundle.adjust import (
    FreeParameters,
    adjust,
    resect,
    triangulate,
    typical_distance,
)
from annotate.geometry.bundle.errors import is_inlier, typical_error
from annotate.geometry.bundle.model import CameraSet, Projection
from annotate.geometry.tracking.table import Tracks, weighted_median
from clipset.cameras import nearest_rotation

Rays = Float[np.ndarray, "point 3"]

MIN_SHARED_TRACKS = 8
_MIN_SEED_SHARE = 0.55
_MAX_SEED_SPAN = 12
_ROTATION_TRIALS = 20
_SEED_FRAMES = 6
_SEED_TRACKS = 250
_NEIGHBOURS, _VARIABLE_NEIGHBOURS = 7, 2


def weakest_overlap(tracks: Tracks) -> tuple[int, int]:
    """The frame that shares fewest tracks with any one earlier frame, and how many."""
    shared = np.tril(tracks.shared_counts, -1).max(axis=1)
    frame = int(shared[1:].argmin()) + 1
    return frame, int(shared[frame])


def chain_rotations(views: CameraSet, tracks: Tracks) -> CameraSet:
    """`views` with one centre, each rotated from the earlier one that shares most tracks."""
    rays, rotations = _camera_rays(views, tracks), [np.eye(3)]
    for frame in range(1, len(views)):
        earlier = int(tracks.shared_counts[frame, :frame].argmax())
        rotations.append(_relative_rotation(rays, tracks, earlier, frame) @ rotations[earlier])
    return replace(views, rotation=np.array(rotations), centre=np.zeros((len(views), 3)))


def reconstruct(views: CameraSet, tracks: Tracks, free: FreeParameters, rank: int = 0) -> CameraSet:
    """Poses for `views`, whose intrinsics are a first guess, from the `rank`-th best seed."""
    views = chain_rotations(views, tracks)
    solved = np.array(_seed_frames(views, tracks, rank))
    views = views.with_frames(solved, _solve_seed(views[solved], tracks.in_frames(solved), free))
    settled = len(solved)
    while len(solved) < len(views):
        shared = tracks.shared_counts[:, solved]
        shared[solved] = -1
        new = shared.max(axis=1).argmax()
        window = np.r_[new, solved[np.argsort(-shared[new], kind="stable")[:_NEIGHBOURS]]]
        views = views.with_frames(window, _register(views[window], tracks.in_frames(window), free))
        solved = np.union1d(solved, new)
        if len(views) > len(solved) >= 1.6 * settled:
            fit = adjust(views[solved], tracks.in_frames(solved), free, iterations=5)
            views, settled = views.with_frames(solved, fit.views), len(solved)
    return views


def _register(views: CameraSet, tracks: Tracks, free: FreeParameters) -> CameraSet:
    """Poses the first of `views`, starting from the second, and adjusts it with its neighbours."""
    variable = np.arange(len(views)) < min(_VARIABLE_NEIGHBOURS + 1, len(views) - 2 or 1)
    tracks = tracks.only(tracks.sum_by_track(variable[tracks.frame]) > 0).compact()
    views = views.with_frames(range(1), _initial_guess(views[[1]], views[[0]], free))
    rotation = _relative_rotation(_camera_rays(views, tracks), tracks, 1, 0)
    guess = replace(views[[0]], rotation=rotation @ views.rotation[[0]])
    old, new = tracks.where(tracks.frame > 0), tracks.in_frames(range(1))
    known = triangulate(views, old)
    measured = new.only(is_inlier(known))
    seen = measured if len(measured) >= MIN_SHARED_TRACKS else new
    can_zoom = free.focal == "zooming"
    placed = resect(Projection(guess, known.landmarks, seen), can_zoom=can_zoom).views
    local = FreeParameters("zooming" if can_zoom else "fixed", variable=variable)
    return adjust(views.with_frames(range(1), placed), tracks, local, iterations=3).views


def _initial_guess(solved: CameraSet, unsolved: CameraSet, free: FreeParameters) -> CameraSet:
    """A start for `unsolved`, which keep their own focal lengths if those are known."""
    return replace(solved, focal=unsolved.focal) if free.focal == "fixed" else solved


def _seed_frames(views: CameraSet, tracks: Tracks, rank: int) -> range:
    """A run of frames whose ends share many tracks and much parallax."""
    rays, scores = _camera_rays(views, tracks), {}
    for first in range(len(views) - 1):
        shared = tracks.shared_counts[first, first : first + _MAX_SEED_SPAN + 1]
        if shared[1] < MIN_SHARED_TRACKS:
            continue
        overlaps = shared[1:] >= max(_MIN_SEED_SHARE * shared[0], 20)
        last = first + max(1, int(np.cumprod(overlaps).sum()))
        one, other = tracks.shared_rows(first, last)
        before, after, weight = rays[one], rays[other], tracks.weight[one]
        # What no rotation explains may be a wrong focal length; what no plane explains is depth.
        unexplained = _fit_rotation(before, after, weight)[1] * _fit_homography(before, after)[1]
        scores[range(first, last + 1)] = np.sqrt(unexplained) * len(before) * (last - first) ** 0.5
    return sorted(scores, key=lambda frames: -scores[frames])[min(3 * rank, len(scores) - 1)]


def _solve_seed(rotated: CameraSet, tracks: Tracks, free: FreeParameters) -> CameraSet:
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
    start, poses = rotated[frames], _relative_poses(rotated, tracks)
    starts = [start, *(_from_relative_pose(start, sample, *pose) for pose in poses)]
    fits = [adjust(start, sample, free) for start in starts]
    fits.append(adjust(necker_reversal(min(fits, key=typical_error)), sample, free))
    best = min(fits, key=typical_error).views
    best = best.scaled(1 / typical_distance(best, sample))
    placed = _initial_guess(best[np.searchsorted(frames, np.arange(len(rotated)))], rotated, free)
    landmarks = triangulate(best, tracks.in_frames(frames)).landmarks
    known = tracks.only(tracks.in_frames(frames).lengths >= 2)
    placed = resect(Projection(placed, landmarks, known), can_zoom=free.focal == "zooming").views
    return adjust(placed, tracks, free, iterations=6).views


def necker_reversal(fit: Projection) -> CameraSet:
    """The rival minimum with near and far swapped: opposite translation, offset by rotation."""
    inverse_range, views = fit.landmarks.inverse_range, fit.views
    swapped = np.maximum(2 * np.median(inverse_range) - inverse_range, 0)
    landmarks = replace(fit.landmarks, origin=-fit.landmarks.origin, inverse_range=swapped)
    return resect(Projection(views.scaled(-1), landmarks, fit.tracks)).views


def _relative_poses(views: CameraSet, tracks: Tracks) -> list[tuple[np.ndarray, np.ndarray]]:
    """Rotations and translations of the last view from the first, if it sees depth or a plane."""
    rays = _camera_rays(views, tracks)
    before, after = (rays[rows] for rows in tracks.shared_rows(0, len(views) - 1))
    homography, _ = _fit_homography(before, after)
    _, rotations, translations, normals = cv2.decomposeHomographyMat(homography, np.eye(3))
    motions = [
        (rotation, translation[:, 0])
        for rotation, translation, normal in zip(rotations, translations, normals, strict=True)
        if before.mean(axis=0) @ normal[:, 0] > 0 and np.isfinite(translation).all()
    ]
    points = _on_image_plane(before), _on_image_plane(after)
    essential, agrees = cv2.findEssentialMat(*points, np.eye(3), cv2.LMEDS)
    if essential is not None:
        pose = cv2.recoverPose(essential[:3], *points, np.eye(3), distanceThresh=1e6, mask=agrees)
        motions.append((pose[1], pose[2][:, 0]))
    return motions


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


def _camera_rays(views: CameraSet, tracks: Tracks) -> Rays:
    return replace(views, rotation=np.tile(np.eye(3), (len(views), 1, 1))).rays(tracks).T


def _on_image_plane(rays: Rays) -> Float[np.ndarray, "point 2"]:
    return np.ascontiguousarray(rays[:, :2] / rays[:, 2:])


def _relative_rotation(rays: Rays, tracks: Tracks, before: int, after: int) -> np.ndarray:
    one, other = tracks.shared_rows(before, after)
    return _fit_rotation(rays[one], rays[other], tracks.weight[one])[0]


def _fit_rotation(before: Rays, after: Rays, weight: np.ndarray) -> tuple[np.ndarray, float]:
    """The rotation that takes most of `before` to `after`, and the median angle left."""
    triples = np.random.default_rng(0).integers(len(before), size=(_ROTATION_TRIALS, 3))
    trials = nearest_rotation(after[triples].transpose(0, 2, 1) @ before[triples])
    misses = np.linalg.norm(after - before @ trials.transpose(0, 2, 1), axis=-1)
    errors = min(misses, key=lambda errors: weighted_median(errors, weight))
    for _ in range(3):
        robust = weight / (1 + (errors / (2 * weighted_median(errors, weight) + 1e-9)) ** 2) ** 2
        rotation = nearest_rotation((after.T * robust) @ before)
        errors = np.linalg.norm(after - before @ rotation.T, axis=1)
    return rotation, weighted_median(errors, weight)


def _fit_homography(before: Rays, after: Rays) -> tuple[np.ndarray, float]:
    homography, _ = cv2.findHomography(_on_image_plane(before), _on_image_plane(after), cv2.LMEDS)
    if homography is None:
        return np.eye(3), 0.0
    errors = np.linalg.norm(_on_image_plane(before @ homography.T) - _on_image_plane(after), axis=1)
    return homography, float(np.quantile(errors, 0.7))
