"""Bundle adjustment with the depth that a sensor measured at the tracks.

Tracks alone trade a step sideways against a turn, and on a short path they show no step at all.
"""

from dataclasses import replace

import numpy as np
from jaxtyping import Int

from annotate.geometry.align_depth import sample_depth, without_outlines
from annotate.geometry.bundle.adjust import FreeParameters, adjust, triangulate
from annotate.geometry.bundle.errors import typical_error
from annotate.geometry.bundle.model import CameraSet, Projection
from annotate.geometry.bundle.prior import CameraPrior
from annotate.geometry.bundle.reconstruction import Reconstruction
from annotate.geometry.bundle.uncertainty import uncertainty_scores
from annotate.geometry.scale import median_and_spread
from annotate.geometry.sensor.recording import Recording
from annotate.geometry.sensor.scale import MIN_POINTS, in_metres, scale_votes
from annotate.geometry.solution import Solution
from annotate.geometry.tracking.keyframes import blank_frames, choose_keyframes
from annotate.geometry.tracking.table import PerObservation, Tracks
from clipset.cameras import relative_to_first
from clipset.stereo.reprojection import reciprocal

# As shares of the depth: loose enough to reach a path that has drifted, then a sensor's own noise.
_DEVIATIONS = (0.05, 0.005)
_FIRST_CAMERA_DEVIATION = 1e-3
# Depth that makes the tracks' error this much greater does not lie on the frames.
_MAX_ERROR_FACTOR = 1.5
# A camera only turns if its path is this short, in scene depths, and explains little more.
_STILL_PATH, _STILL_ERROR_FACTOR = 0.01, 1.25


def held_to_sensor(
    solution: Solution, tracks: Tracks, recording: Recording, is_focal_known: bool
) -> Solution | None:
    """Cameras in metres that fit both. None if the sensor has nothing to add to `solution`."""
    keyframes, sensed = _keyframes(tracks, recording)
    key_tracks = tracks.in_frames(keyframes).compact()
    metres = _measured_depth(solution, key_tracks, keyframes, sensed, recording)
    votes = scale_votes(solution, recording)
    if np.count_nonzero(metres) < MIN_POINTS or (solution.has_parallax and not any(votes)):
        return None
    start = in_metres(solution, votes)[0] if solution.has_parallax else solution
    views, length = start.views(key_tracks, keyframes)
    unit = float(np.median(metres[metres > 0]))
    views, depth = views.scaled(length / unit), metres / unit

    is_zoom = np.ptp(views.focal[:, 0]) > 0
    free = FreeParameters("fixed" if is_focal_known or is_zoom else "shared")
    fit = before = triangulate(views[keyframes], key_tracks)
    for deviation in _DEVIATIONS:
        free = replace(free, prior=_prior(fit.views, key_tracks, depth, deviation))
        fit = adjust(fit.views, key_tracks, free)

    gain = typical_error(before) / typical_error(triangulate(fit.views, key_tracks))
    is_still = np.ptp(fit.views.centre, axis=0).max() < _STILL_PATH and gain < _STILL_ERROR_FACTOR
    if gain * _MAX_ERROR_FACTOR < 1 or (is_still and not solution.has_parallax):
        return None
    scene = Reconstruction(fit.views, keyframes, tracks)
    views = scene.register_all_frames(views.focal, np.ones(len(views), bool), can_zoom=False)
    scores = {"metres_per_unit": 1.0, "metres_spread": _spread(fit, depth)}
    return replace(
        solution,
        camera_from_world=relative_to_first(views.scaled(unit).camera_from_world),
        intrinsics=views.intrinsics,
        depth_scales=np.ones(len(solution.chunks)),
        chunk_has_parallax=np.ones(len(solution.chunks), bool),
        scores=solution.scores | uncertainty_scores(fit, free) | scores,
    )


def _keyframes(
    tracks: Tracks, recording: Recording
) -> tuple[Int[np.ndarray, "keyframe"], Int[np.ndarray, "sensed"]]:
    """The frames to adjust; and of those the ones with a map, which follow the usual keyframes."""
    usual, measured = choose_keyframes(tracks), recording.measured(range(tracks.frame_count))
    following = np.take(measured, np.searchsorted(measured, usual), mode="clip")
    sensed = np.setdiff1d(following, np.flatnonzero(blank_frames(tracks)))
    return np.union1d(usual, sensed), sensed


def _measured_depth(
    solution: Solution,
    key_tracks: Tracks,
    keyframes: Int[np.ndarray, "keyframe"],
    sensed: Int[np.ndarray, "sensed"],
    recording: Recording,
) -> PerObservation:
    """In metres; 0 where there is none."""
    assert solution.lens
    metres, points = np.zeros(len(key_tracks)), solution.lens.undistort_points(key_tracks.pixels)
    for frame in sensed.tolist():
        rows = key_tracks.rows_of(int(np.searchsorted(keyframes, frame)))
        depth = without_outlines(recording.maps(frame, solution)[0])
        metres[rows] = sample_depth(depth, points[rows])
    return metres


def _prior(
    views: CameraSet, tracks: Tracks, depth: PerObservation, deviation: float
) -> CameraPrior:
    """Each landmark lies where it was first measured. The first camera holds the world in place."""
    measured = np.flatnonzero(depth)
    rows = measured[np.unique(tracks.track[measured], return_index=True)[1]]
    seen = tracks.where(rows)
    rays = views.rays(seen).T
    lengths = depth[rows] / (rays * views.rotation[seen.frame, 2]).sum(axis=1)
    points = views.centre[seen.frame] + rays * lengths[:, None]
    ranges = np.zeros(tracks.track_count)
    origins = views.centre[tracks.spans[0, seen.track]]
    ranges[seen.track] = np.linalg.norm(points - origins, axis=1)
    mean = reciprocal(ranges).astype(np.float64)
    known = mean, np.where(mean > 0, deviation * mean, np.inf)
    only_first = np.where(np.arange(len(views)), np.inf, _FIRST_CAMERA_DEVIATION)
    return CameraPrior(views, only_first, only_first, inverse_range=lambda _: known)


def _spread(fit: Projection, depth: PerObservation) -> float:
    """How far the frames disagree on the scale."""
    ratios = depth * fit.inverse_depth
    by_frame = (ratios[fit.tracks.rows_of(frame)] for frame in range(len(fit.views)))
    votes = [np.median(np.log(own[own > 0])) for own in by_frame if (own > 0).any()]
    return median_and_spread(votes)[1]
