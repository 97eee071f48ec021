"""The lens of reference poses that come without one, with a nominal one, or with no distortion."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from annotate.geometry.bundle.adjust import DEFAULT_FOCAL
from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.interface import Geometry, GeometryError
from annotate.geometry.matched_pairs import MatchedPairs, zoomed
from annotate.geometry.reference_check import check_reference, with_likely_distortion
from annotate.geometry.scale import to_reference_scale
from annotate.geometry.solution import Solution
from annotate.geometry.stitch import stitch
from annotate.geometry.tracking.table import Tracks
from clipset.cameras import Intrinsics, pinhole
from clipset.formats.pose_file import Trajectory
from clipset.formats.reading.poses import Poses

# A focal length is told apart from another if that one makes the error this much greater.
_CLEAR_GAIN = 1.1
_RIVAL_ZOOM = 1.25


def calibrated(
    poses: Poses,
    nominal: Intrinsics | None,
    tracks: Tracks | None,
    chunks: list[range],
    geometries: Sequence[Geometry] | None,
) -> Trajectory:
    """With the focal length under which the poses explain the `tracks`.

    The `nominal` one, or else a network's, stands unless another is clearly better.
    """
    if nominal is None and geometries is not None:
        nominal = stitch(chunks, geometries).intrinsics
    if tracks is not None and (pairs := MatchedPairs.of(tracks)):
        focals = np.full((len(poses), 2), DEFAULT_FOCAL * max(tracks.size)) / tracks.size
        start = pinhole(*focals.T) if nominal is None else nominal
        views = CameraSet.of(poses.camera_from_world, start, tracks.size)
        best = pairs.with_best_focal(views)
        rivals = [views] if nominal is not None else [zoomed(best, _RIVAL_ZOOM**s) for s in (-1, 1)]
        if min(map(pairs.median_error, rivals)) > _CLEAR_GAIN * pairs.median_error(best):
            return poses.with_intrinsics(best.intrinsics)
        if nominal is None:  # Poses of something else fit no lens, and that is the thing to say.
            check_reference(poses.with_intrinsics(best.intrinsics), tracks, enforce=True)
    if nominal is None:
        raise GeometryError(
            "the poses come without a calibration, and the footage does not show its focal "
            "length; pass --intrinsics or --fov"
        )
    return poses.with_intrinsics(nominal)


def with_found_lens(solution: Solution, tracks: Tracks) -> Solution:
    """Reference cameras, with the distortion that their file could not state if there is any."""
    if not (pairs := MatchedPairs.of(tracks)):
        return solution
    stated = CameraSet.of(solution.camera_from_world, solution.intrinsics, tracks.size)
    views = with_likely_distortion(pairs, stated)
    if not views.lens.needs_rectifying:
        return solution
    return replace(solution, intrinsics=views.intrinsics, lens=views.lens)


def against_poses(solution: Solution, poses: Poses, tracks: Tracks | None, check: bool) -> Solution:
    """Estimated cameras in the scale of the poses, which are checked through the estimated lens."""
    if tracks is not None and (pairs := MatchedPairs.of(tracks)):
        views = CameraSet.of(poses.camera_from_world, solution.intrinsics, tracks.size)
        if lens := solution.lens:
            views = replace(zoomed(views, 1 / lens.magnification), lens=lens)
        best = pairs.with_best_focal(views)
        recorded = pinhole(*(best.focal / tracks.size).T, *(best.lens.principal / tracks.size))
        reference = poses.with_intrinsics(recorded)
        scores = check_reference(reference, tracks, enforce=check, may_distort=True)
        solution = replace(solution, scores=solution.scores | scores)
    return to_reference_scale(solution, poses.camera_from_world)
