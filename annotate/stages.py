"""The steps from a clip's frames to its cameras and depth, as plain functions.

Each decodes the frames that it needs again: that costs less than keeping a long clip's in memory.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from annotate.execution.timing import stage
from annotate.geometry.depth_checks import check_depth, depth_scores
from annotate.geometry.interface import Frames, Geometry
from annotate.geometry.networks import Network
from annotate.geometry.prediction.depth import predicted_depth
from annotate.geometry.prediction.keyframes import choose_network_keyframes, stitching_frames
from annotate.geometry.prediction.model import FrameNumbers, Prediction, small_pictures
from annotate.geometry.prediction.vetting import vet_prediction
from annotate.geometry.prediction.weighing import allowing_for_noise
from annotate.geometry.reference_lens import against_poses, calibrated
from annotate.geometry.sensor.depth import sensor_maps
from annotate.geometry.sensor.scale import to_sensor_scale
from annotate.geometry.solve import Solution, solve_clip
from annotate.geometry.stereo import measure_depth
from annotate.geometry.tracking.join import join_tracks
from annotate.geometry.tracks import Tracks, track_frames
from annotate.planning.chunking import owned_frames
from annotate.settings import Settings
from annotate.stage_interface import Assembler, FrameSource, NetworkInput, Piece
from clipset.cameras import Intrinsics
from clipset.formats.reading.poses import Poses


def track(plan: FrameSource, chunk: range, attempt: int) -> Tracks:
    return track_frames(_decode(plan, chunk), attempt)


def estimate(
    from_tracks: Callable[..., Geometry],
    plan: FrameSource,
    chunk: range,
    tracks: Tracks,
    attempt: int,
) -> Geometry:
    return from_tracks(tracks, _intrinsics(plan, chunk), attempt)


def prepare(
    plan: FrameSource,
    chunks: list[range],
    index: int,
    tracks: Tracks | None,
    transform: Callable[[Frames], Any] | None,
    settings: Settings,
) -> NetworkInput:
    """A chunk's keyframes."""
    chunk = chunks[index]
    frames, keyframes = _decode(plan, chunk), np.arange(len(chunk))
    if tracks is not None and settings.picks_keyframes:
        keyframes = choose_network_keyframes(frames, tracks, stitching_frames(chunks, index))
        frames = frames[keyframes]
    shown, reference = keyframes + chunk.start, plan.reference
    return NetworkInput(
        transform(frames) if transform else frames,
        keyframes,
        None if tracks is None else small_pictures(frames),
        _intrinsics(plan, shown),
        reference.camera_from_world[shown] if reference and settings.poses == "reference" else None,
    )


def network(model: Network, given: NetworkInput) -> Prediction:
    keyframes = given.keyframes
    found = model.predict(given.prepared, len(keyframes), given.intrinsics, given.camera_from_world)
    return Prediction.spread(found, keyframes, keyframes[-1] + 1, given.pictures)


def vet(plan: FrameSource, chunk: range, prediction: Prediction, tracks: Tracks) -> Prediction:
    return vet_prediction(prediction, tracks, _intrinsics(plan, chunk))


def solve(
    plan: FrameSource,
    chunks: list[range],
    geometries: Sequence[Geometry] | None,
    tracks: Sequence[Tracks] | None,
    settings: Settings,
) -> Solution:
    reference, intrinsics, keep = plan.reference, plan.intrinsics, settings.poses == "reference"
    joined = join_tracks(chunks, list(tracks)) if tracks and isinstance(reference, Poses) else None
    if keep and isinstance(reference, Poses):
        reference = calibrated(reference, intrinsics, joined, chunks, geometries)
    solution = solve_clip(
        chunks,
        geometries,
        tracks,
        None if isinstance(reference, Poses) else reference,
        intrinsics=intrinsics,
        recording=plan.recording,
        keep_reference=keep,
        refine=settings.refine,
        check=settings.self_check,
    )
    if isinstance(reference, Poses):
        solution = against_poses(solution, reference, joined, settings.self_check)
    if (recording := plan.recording) is None:
        return solution
    return to_sensor_scale(
        solution, recording, geometries, reference, settings.poses_in_metres, keep
    )


def depth(
    plan: FrameSource,
    solution: Solution,
    index: int,
    predicted: Prediction | None,
    assembler: Assembler,
    settings: Settings,
) -> Piece:
    """Depth and masks under the final cameras: a sensor's, a network's, or else by stereo."""
    chunk, owned = solution.chunks[index], owned_frames(solution.chunks)[index]
    cameras = solution.for_chunk(index)
    scores = {"keyframe_share": len(predicted.keyframes) / len(chunk)} if predicted else {}
    if settings.depth == "none":
        if predicted and (known := predicted.depth[predicted.depth > 0]).size:
            scores["median_depth"] = float(np.median(known)) * cameras.depth_scale
        packed = assembler.pack(cameras.undistort(_decode(plan, owned)), None, None)
        return Piece(len(owned), scores, False, packed)

    frames = cameras.undistort(_decode(plan, chunk))  # Both ways need the neighbours too.
    wanted = range(owned.start - chunk.start, owned.stop - chunk.start)
    views = cameras.camera_from_world, cameras.intrinsics
    if plan.recording:
        maps = sensor_maps(frames, plan.recording, solution, chunk, owned)
        scores["sensor_share"] = len(plan.recording.measured(owned)) / len(owned)
    elif predicted:
        maps = predicted_depth(frames, predicted, cameras, wanted)
    else:
        assert cameras.anchors is not None
        maps = measure_depth(frames, *views, cameras.anchors, wanted)
    scores |= depth_scores(maps.depth, maps.confidence, *(each[wanted] for each in views))
    packed = assembler.pack(
        frames[wanted.start : wanted.stop], maps.depth, maps.confidence, maps.masks
    )
    has_depth = (predicted or cameras).has_parallax and cameras.depth_scale > 0
    return Piece(len(owned), scores, has_depth, packed)


def assemble(
    plan: FrameSource,
    solution: Solution,
    pieces: Sequence[Piece],
    assembler: Assembler,
    self_check: bool,
    attempt: dict[str, int],
) -> Any:
    """Raises GeometryError if the clip's depth is bad."""
    pieces = list(pieces)
    if self_check and (with_depth := [piece for piece in pieces if piece.has_depth]):
        # A sensor's holes say nothing against the rest.
        excused = {"depth_coverage": 1.0} if plan.recording else {}
        check_depth(allowing_for_noise(_mean_scores(with_depth) | excused, solution.scores))
    packed = [piece.packed for piece in pieces]
    return assembler.join(plan, solution, packed, _mean_scores(pieces), attempt)


def _intrinsics(plan: FrameSource, frames: range | FrameNumbers) -> Intrinsics | None:
    return None if (known := plan.intrinsics) is None else known[frames]


def _decode(plan: FrameSource, frames: Iterable[int]) -> Frames:
    with stage("decode"):
        return plan.decode(frames)


def _mean_scores(pieces: list[Piece]) -> dict[str, float]:
    weights = [piece.frame_count for piece in pieces]
    return {
        name: float(np.average([piece.scores[name] for piece in pieces], weights=weights))
        for name in pieces[0].scores
        if all(name in piece.scores for piece in pieces)
    }
