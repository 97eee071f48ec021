"""The steps from a clip's plan to its row, as plain functions.

Each decodes the frames that it needs again: that costs less than keeping a long clip's in memory.
"""

import io
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa

import fdcomp
from annotate.captions import sample_frames
from annotate.execution import watchdog
from annotate.execution.timing import stage
from annotate.geometry import sfm, vggt
from annotate.geometry.align_depth import align_depth
from annotate.geometry.depth_checks import check_depth, depth_flags, depth_scores
from annotate.geometry.interface import Anchors, Frames, Geometry
from annotate.geometry.solve import ChunkSolution, Solution, solve_clip
from annotate.geometry.stereo import dense_depth
from annotate.geometry.tracks import Tracks, track_frames
from annotate.holdings import Origin
from annotate.planning import ClipPlan
from annotate.settings import Settings
from clipset import clip_video
from clipset.curation.description import describe
from clipset.curation.frames import FrameMeasures, measure_frames
from clipset.schema import make_row


@dataclass(frozen=True)
class Piece:
    """The frames that one chunk gives to its clip, compressed."""

    frame_count: int
    size: tuple[int, int]
    video: bytes
    depth: bytes
    confidence: bytes
    scores: dict[str, float]
    has_parallax: bool
    measures: FrameMeasures


@dataclass(frozen=True)
class Labels:
    """What a row says of where it came from."""

    source: dict[str, str | None]
    origin: Origin
    provenance: dict[str, Any]


RowAndSample = tuple[pa.Buffer, Frames | None]
"""A row without its caption, as Arrow's bytes, and the frames for any captioner."""


def track(plan: ClipPlan, chunk: range, attempt: int) -> Tracks:
    return track_frames(_decode(plan, chunk), attempt)


def estimate(plan: ClipPlan, chunk: range, tracks: Tracks, attempt: int) -> Geometry:
    """The sfm back end's cameras. Of the reference it sees the intrinsics only."""
    intrinsics = None if plan.reference is None else plan.reference.intrinsics[chunk]
    return sfm.estimate_cameras(tracks, intrinsics, attempt)


def prepare(plan: ClipPlan, chunk: range) -> vggt.Prepared:
    return vggt.prepare(_decode(plan, chunk))


def solve(
    plan: ClipPlan,
    chunks: list[range],
    geometries: Sequence[Geometry] | None,
    tracks: Sequence[Tracks] | None,
    settings: Settings,
) -> Solution:
    return solve_clip(
        chunks,
        geometries,
        tracks,
        plan.reference,
        keep_reference=settings.poses == "reference",
        refine=settings.refine,
        check=settings.self_check,
    )


def depth(
    plan: ClipPlan,
    chunks: list[range],
    index: int,
    owned: range,
    solution: Solution,
    predicted: Geometry | None,
    settings: Settings,
) -> Piece:
    """Depth under the final cameras: a network's `predicted` depth aligned, or else stereo."""
    chunk, cameras = chunks[index], solution.for_chunk(index)
    wanted = range(owned.start - chunk.start, owned.stop - chunk.start)
    if predicted is None:
        assert cameras.anchors is not None
        frames = cameras.undistort(_decode(plan, chunk))  # Stereo needs the neighbours too.
        maps = dense_depth(
            frames, cameras.camera_from_world, cameras.intrinsics, cameras.anchors, wanted
        )
        frames = frames[wanted.start : wanted.stop]
    else:
        frames, maps = cameras.undistort(_decode(plan, owned)), _aligned(predicted, cameras, wanted)
    scores = depth_scores(*maps, cameras.camera_from_world[wanted], cameras.intrinsics[wanted])
    with stage("encode video"):
        video = clip_video.encode_piece(frames)
    # TRVL runs through a whole clip, so its pieces travel exact and `assemble` codes them.
    error = settings.depth_error if settings.depth_codec == "fdc" else None
    with stage("encode depth"):
        depth_blob, confidence_blob = (fdcomp.dumps(each, max_rel_error=error) for each in maps)
    size = frames.shape[1], frames.shape[2]
    blobs, measures = (video, depth_blob, confidence_blob), measure_frames(frames, maps[0])
    return Piece(len(owned), size, *blobs, scores, cameras.has_parallax, measures)


def assemble(
    plan: ClipPlan,
    solution: Solution,
    pieces: Sequence[Piece],
    settings: Settings,
    labels: Labels,
) -> RowAndSample:
    """Raises GeometryError if the clip's depth is bad."""
    pieces, reference = list(pieces), plan.reference
    scores = _mean_scores(pieces)
    if settings.self_check and solution.has_parallax:
        check_depth(_mean_scores([piece for piece in pieces if piece.has_parallax]))
    measures = np.concatenate([piece.measures for piece in pieces])
    look = describe(measures, solution.camera_from_world, solution.intrinsics, plan.timestamps_us)
    video = clip_video.join_pieces((piece.video for piece in pieces), plan.timestamps_us)
    row = make_row(
        id=plan.id,
        caption=None,
        **labels.source,
        source_url=(reference.source or None) if reference else None,
        frame_count=len(plan),
        height=pieces[0].size[0],
        width=pieces[0].size[1],
        scale_source=solution.scale_source,
        depth_cameras="reference" if settings.poses == "reference" else "estimated",
        scores=solution.scores | scores | look.scores,
        flags=[*solution.flags, *depth_flags(scores)],
        motion=look.motion,
        signature=look.signature,
        origin=asdict(labels.origin),
        timestamps_us=plan.timestamps_us,
        source_frames=plan.source_frames,
        camera_from_world=solution.camera_from_world,
        intrinsics=solution.intrinsics,
        reference_camera_from_world=reference.camera_from_world if reference else None,
        reference_intrinsics=reference.intrinsics if reference else None,
        provenance=json.dumps(labels.provenance),
        video=video,
        depth=_join_maps([piece.depth for piece in pieces], settings),
        confidence=_join_maps([piece.confidence for piece in pieces], settings),
    )
    packed = row.to_batches()[0].serialize()  # Ray would take a table apart column by column.
    if settings.captioner == "none":
        return packed, None
    with stage("sample"):
        return packed, clip_video.decode_frames(video, sample_frames(len(plan)))


def finish(
    plan: ClipPlan,
    geometry: Geometry | None,
    tracks: Tracks | None,
    settings: Settings,
    labels: Labels,
) -> RowAndSample:
    """`solve`, `depth` and `assemble` in one, for a clip of one chunk: they follow each other."""
    chunk = range(len(plan))
    with stage("solve"):
        geometries = None if geometry is None else [geometry]
        solution = solve(plan, [chunk], geometries, None if tracks is None else [tracks], settings)
    watchdog.restart()
    with stage("depth"):
        predicted = geometry if settings.geometry == "vggt" else None
        piece = depth(plan, [chunk], 0, chunk, solution, predicted, settings)
    return assemble(plan, solution, [piece], settings, labels)


def _decode(plan: ClipPlan, chunk: range) -> Frames:
    with stage("decode"):
        return plan.decode(chunk)


def _aligned(
    predicted: Geometry, cameras: ChunkSolution, wanted: range
) -> tuple[np.ndarray, np.ndarray]:
    own = slice(wanted.start, wanted.stop)
    depth, confidence = predicted.depth[own], predicted.confidence[own]
    if not cameras.has_parallax:
        return np.zeros_like(depth), np.zeros_like(confidence)
    depth = cameras.undistort(depth, nearest=True) * np.float32(cameras.depth_scale)
    if (anchors := cameras.anchors) is not None:
        kept = (anchors.frame >= wanted.start) & (anchors.frame < wanted.stop)
        frames = anchors.frame[kept] - wanted.start
        depth = align_depth(depth, Anchors(frames, anchors.image_points[kept], anchors.depth[kept]))
    return depth, cameras.undistort(confidence, nearest=True)


def _mean_scores(pieces: list[Piece]) -> dict[str, float]:
    weights = [piece.frame_count for piece in pieces]
    return {
        name: float(np.average([piece.scores[name] for piece in pieces], weights=weights))
        for name in pieces[0].scores
    }


def _join_maps(blobs: list[bytes], settings: Settings) -> bytes:
    if settings.depth_codec == "fdc":
        return fdcomp.concatenate(blobs)
    file = io.BytesIO()
    with stage("encode depth"), fdcomp.Writer(file, "trvl") as writer:
        for blob in blobs:
            # TRVL holds float16, where anything greater would become infinite.
            writer.extend(fdcomp.loads(blob).clip(max=np.finfo(np.float16).max))
    return file.getvalue()
