"""How long a clip's unit is, by the depth that a sensor measured at the clip's own points."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from annotate.geometry.chunk_cameras import SparseGeometry
from annotate.geometry.interface import Anchors, Geometry, GeometryError
from annotate.geometry.prediction.model import Prediction
from annotate.geometry.reference_check import ReferenceMismatchError
from annotate.geometry.scale import arc_length_ratio, median_and_spread, rescaled
from annotate.geometry.sensor.recording import Recording
from annotate.geometry.solution import Solution
from annotate.geometry.stereo.masks import anchors_on
from annotate.geometry.tracking.table import evenly_spaced
from clipset.cameras import centres, project, transform_points, unproject_to_world
from clipset.formats.pose_file import Trajectory
from clipset.formats.reading.poses import Poses

Votes = list[list[float]]
"""For each chunk, the log of metres per unit by each of a few of its frames."""

FRAMES_PER_CHUNK = 12
MIN_POINTS = 10
# Poses in metres and a sensor differ by a few percent. This much, on every frame, is another unit.
_OTHER_UNIT, _SURE_SPREAD = 1.5, 0.1
# The length of a path of a few centimetres is much less sure.
_OTHER_UNIT_IF_UNCERTAIN = 3.0


def to_sensor_scale(
    solution: Solution,
    recording: Recording,
    geometries: Sequence[Geometry] | None,
    reference: Trajectory | Poses | None,
    poses_in_metres: bool,
    keep_reference: bool,
) -> Solution:
    """With `metres_per_unit` among its scores. Its unit is the reference's, or else the metre."""
    shares_unit = reference is not None and (
        reference.is_in_metres or poses_in_metres or not recording.sensor.is_in_metres
    )
    votes = scale_votes(solution, recording, geometries)
    has_unit = solution.scale_source == "reference"
    if not any(votes):
        if shares_unit if has_unit else not solution.has_parallax:
            return _with_unit(solution, 1.0, 0.0)
        remedy = "--poses-in-metres if they are, or " if has_unit else ""
        raise GeometryError(
            "the sensor's depth cannot be brought to the cameras' scale, as too few tracked "
            f"features have any; pass {remedy}--depth estimate"
        )
    ratio, spread = median_and_spread(np.concatenate(votes))
    limit = _OTHER_UNIT_IF_UNCERTAIN if "uncertain_direction" in solution.flags else _OTHER_UNIT
    if has_unit and shares_unit and spread < _SURE_SPREAD and max(ratio, 1 / ratio) > limit:
        raise ReferenceMismatchError(
            f"the sensor's depth is {ratio:.3g} times what the poses give: their units differ"
        )
    if keep_reference:
        return _with_unit(solution, 1.0 if shares_unit else ratio, spread)

    solution, spread = in_metres(solution, votes)
    if reference is None or shares_unit or not has_unit:
        return _with_unit(solution, 1.0, spread)
    paths = (centres(each.camera_from_world) for each in (solution, reference))
    factor = arc_length_ratio(*paths) or 1 / ratio
    return _with_unit(rescaled(solution, np.full(len(votes), factor)), 1 / factor, spread)


def scale_votes(
    solution: Solution, recording: Recording, geometries: Sequence[Geometry] | None = None
) -> Votes:
    if known := solution.scores.get("metres_per_unit"):  # Its cameras were held to the sensor.
        return [[float(np.log(known))]] * len(solution.chunks)
    return [_votes(solution, index, recording, geometries) for index in range(len(solution.chunks))]


def in_metres(solution: Solution, votes: Votes) -> tuple[Solution, float]:
    """Chunk by chunk, which also undoes its drift; and how far the votes in a chunk disagree."""
    known = [index for index, own in enumerate(votes) if own]
    logs = np.interp(range(len(votes)), known, [np.median(votes[index]) for index in known])
    spread = median_and_spread(np.concatenate([votes[index] - logs[index] for index in known]))[1]
    return rescaled(solution, np.exp(logs)), spread


def _with_unit(solution: Solution, metres: float, spread: float) -> Solution:
    """Cameras that were held to the sensor keep the spread that was measured then."""
    scores = {"metres_spread": spread} | solution.scores | {"metres_per_unit": metres}
    return replace(solution, scores=scores)


def _votes(
    solution: Solution, index: int, recording: Recording, geometries: Sequence[Geometry] | None
) -> list[float]:
    chunk, points = solution.chunks[index], _own_points(solution, index, geometries)
    measured, votes = recording.measured(chunk), []
    if not measured or not len(points.depth):
        return []
    for frame in np.array(measured)[evenly_spaced(len(measured), FRAMES_PER_CHUNK)].tolist():
        nearest = points.frame[np.abs(points.frame + chunk.start - frame).argmin()]
        own, seen_in = points.frame == nearest, nearest + chunk.start
        cameras = solution.intrinsics[seen_in], solution.camera_from_world[seen_in]
        in_world = unproject_to_world(points.image_points[own], points.depth[own], *cameras)
        in_camera = transform_points(solution.camera_from_world[frame], in_world)
        at = project(in_camera, solution.intrinsics[frame])
        is_seen = (in_camera[:, 2] > 0) & ((at >= 0) & (at < 1)).all(axis=1)
        metres = recording.maps(frame, solution)[0]
        columns, rows = (at[is_seen] * metres.shape[::-1]).astype(int).T
        ratios = metres[rows, columns] / in_camera[is_seen, 2]
        if np.count_nonzero(ratios) >= MIN_POINTS:
            votes.append(float(np.median(np.log(ratios[ratios > 0]))))
    return votes


def _own_points(solution: Solution, index: int, geometries: Sequence[Geometry] | None) -> Anchors:
    """Triangulated tracks, or a network's depth where there are none."""
    cameras = solution.for_chunk(index)
    if cameras.anchors is not None and len(cameras.anchors.depth):
        return cameras.anchors
    if (
        not geometries
        or not cameras.depth_scale > 0
        or isinstance(own := geometries[index], SparseGeometry)
    ):
        return Anchors.none()
    prediction = Prediction.of(own)
    points = anchors_on(cameras.undistort(prediction.depth, nearest=True))
    return replace(points, frame=prediction.keyframes[points.frame]).scaled(cameras.depth_scale)
