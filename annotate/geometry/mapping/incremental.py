"""Cameras from tracks alone: incremental SfM, from a seed of a few keyframes."""

from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter

import numpy as np

from annotate.geometry.bundle.adjust import FreeParameters, adjust, typical_distance
from annotate.geometry.bundle.errors import typical_error
from annotate.geometry.bundle.model import CameraSet, Projection
from annotate.geometry.mapping.registration import register
from annotate.geometry.mapping.seed import seed_frames, solve_seed
from annotate.geometry.mapping.two_view import MIN_SHARED_TRACKS, camera_rays, relative_rotation
from annotate.geometry.tracking.table import Tracks

_CLOSE_NEIGHBOURS, _FAR_NEIGHBOURS = 4, 3
_AMPLE_BASELINE = 0.1  # In distances of the scene.
_GROWTH_BETWEEN_ADJUSTMENTS = 1.6
# A distortion that explains this much would bend the path as it grows, and is fitted at once.
_CLEAR_DISTORTION_GAIN = 1.25
_FRAMES_TO_JUDGE, _SOUND_PIXELS, _LONGER_LENS = 7, 1.0, 1.5


def weakest_overlap(tracks: Tracks) -> tuple[int, int]:
    """The frame that fewest tracks tie to the others, and how many."""
    parent, frame = min(_spanning_tree(tracks), key=lambda link: tracks.shared_counts[link])
    return frame, int(tracks.shared_counts[parent, frame])


def chain_rotations(views: CameraSet, tracks: Tracks) -> CameraSet:
    """`views` with one centre, each rotated from one that shares many tracks with it."""
    rays, rotations = camera_rays(views, tracks), np.tile(np.eye(3), (len(views), 1, 1))
    for parent, frame in _spanning_tree(tracks):
        rotations[frame] = relative_rotation(rays, tracks, parent, frame) @ rotations[parent]
    return replace(views, rotation=rotations, centre=np.zeros((len(views), 3)))


def _spanning_tree(tracks: Tracks) -> Iterator[tuple[int, int]]:
    """The strongest links that reach every frame from the first (Prim).

    They need not run forward in time: after a jump, it may be a later frame that leads back.
    """
    shared, is_reached = tracks.shared_counts, np.arange(tracks.frame_count) == 0
    parents, strongest = np.zeros(tracks.frame_count, int), shared[0]
    while not is_reached.all():
        frame = int(np.where(is_reached, -1, strongest).argmax())
        yield int(parents[frame]), frame
        is_reached[frame] = True
        parents[shared[frame] > strongest] = frame
        strongest = np.maximum(strongest, shared[frame])


def reconstruct(views: CameraSet, tracks: Tracks, free: FreeParameters, rank: int = 0) -> CameraSet:
    """Poses for `views`, whose intrinsics are a first guess, from the `rank`-th best seed.

    Two or three frames can settle on a wrong lens, which no later adjustment undoes. So a seed that
    fits its first few neighbours badly, or has taken a much longer lens, gets rivals: itself with
    the guessed lens, and the next seeds.
    """
    held = [] if free.focal == "fixed" else [(rank, replace(free, focal="fixed"))]
    trials = []
    for seed in (rank, free), *held, (rank + 1, free), (rank + 2, free):
        growth = _growth(views, tracks, free, *seed)
        grown, error = next(growth)
        trials.append((error, grown, growth))
        errors = [trial[0] for trial in trials]
        is_doubtful = len(trials) == 1 and grown.focal.max() > _LONGER_LENS * views.focal.max()
        if errors[0] == np.inf or (min(errors) < _SOUND_PIXELS and not is_doubtful):
            break
    _, grown, growth = min(trials, key=itemgetter(0))
    return next(growth, (grown,))[0]


def _growth(
    views: CameraSet, tracks: Tracks, free: FreeParameters, rank: int, in_seed: FreeParameters
) -> Iterator[tuple[CameraSet, float]]:
    """The path with its error, if it grows long enough to be judged; then the whole, unjudged."""
    solved = np.array(seed_frames(views, tracks, rank))
    seed_tracks = tracks.in_frames(solved)
    seed = solve_seed(chain_rotations(views[solved], seed_tracks), seed_tracks, in_seed)
    views, settled = views.with_frames(solved, seed), len(solved)
    is_judged = False
    while len(solved) < len(views):
        new, *neighbours = _next_frame(views, tracks, solved)
        window = np.array([new, *neighbours])
        views = views.with_frames(window, register(views[window], tracks.in_frames(window), free))
        solved = np.union1d(solved, new)
        if len(views) > len(solved) >= _GROWTH_BETWEEN_ADJUSTMENTS * settled:
            fit, free = _adjusted(views[solved], tracks.in_frames(solved), free)
            adjusted = fit.views.scaled(1 / typical_distance(fit.views, fit.tracks))
            views, settled = views.with_frames(solved, adjusted), len(solved)
            if not is_judged and settled >= _FRAMES_TO_JUDGE:
                is_judged = True
                yield views, typical_error(fit)
    yield views, np.inf


def _next_frame(views: CameraSet, tracks: Tracks, solved: np.ndarray) -> list[int]:
    """The frame that sees most landmarks, and the solved frames to place it by."""
    is_solved = np.isin(np.arange(tracks.frame_count), solved)
    is_landmark = tracks.sum_by_track(is_solved[tracks.frame]) >= 2
    landmarks = np.bincount(tracks.frame, is_landmark[tracks.track], tracks.frame_count)
    shared = tracks.shared_counts[:, solved]
    is_open = ~is_solved & (shared.max(axis=1) >= min(MIN_SHARED_TRACKS, shared[~is_solved].max()))
    new = int(np.where(is_open, landmarks, -1).argmax())
    closest = np.argsort(-shared[new], kind="stable")[:_CLOSE_NEIGHBOURS]
    # After a turn on the spot, the closest frames give the landmarks no depth.
    baseline = np.linalg.norm(views.centre[solved] - views.centre[solved[closest[0]]], axis=1)
    worth = shared[new] * np.minimum(baseline, _AMPLE_BASELINE)
    worth[closest] = 0
    farther = np.argsort(-worth, kind="stable")[: min(_FAR_NEIGHBOURS, np.count_nonzero(worth))]
    return [new, *solved[closest], *solved[farther]]


def _adjusted(
    views: CameraSet, tracks: Tracks, free: FreeParameters
) -> tuple[Projection, FreeParameters]:
    fit = adjust(views, tracks, free, iterations=5)
    if not (free.distortion or free.is_lens_final or free.focal == "zooming"):
        freed = replace(free, distortion=True)
        bent = adjust(fit.views, tracks, freed, iterations=4)
        if typical_error(bent) * _CLEAR_DISTORTION_GAIN < typical_error(fit):
            fit, free = bent, freed
    return fit, free
