"""The steps from a clip's frames to its cameras and depth, as plain functions.

Each decodes the frames that it needs again: that costs less than keeping a long clip's in memory.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from annotate.execution.timing import stage
from annotate.geometry.align_depth import align_depth
from annotate.geometry.depth_checks import check_depth, depth_scores
from annotate.geometry.interface import Anchors, DepthMaps, Frames, Geometry
from annotate.geometry.networks import Network
from annotate.geometry.solve import ChunkSolution, Solution, solve_clip
from annotate.geometry.stereo import dense_depth
from annotate.geometry.tracks import Tracks, track_frames
from annotate.planning.chunking import owned_frames
from annotate.settings import Settings
from clipset.cameras import Intrinsics
from clipset.formats.pose_file import Trajectory


class FrameSource(Protocol):
    """A clip's plan, or frames in memory."""

    @property
    def reference(self) -> Trajectory | None: ...
    @property
    def intrinsics(self) -> Intrinsics | None: ...
    def __len__(self) -> int: ...
    def decode(self, frames: Iterable[int]) -> Frames: ...


class Assembler(Protocol):
    """What becomes of a clip: each chunk's part is packed where it was made, and all are joined."""

    def pack(self, frames: Frames, depth: DepthMaps, confidence: DepthMaps) -> Any: ...
    def join(
        self, plan: Any, solution: Solution, pieces: list, scores: dict, attempt: dict
    ) -> Any: ...


@dataclass(frozen=True)
class Piece:
    """The frames that one chunk gives to its clip."""

    frame_count: int
    scores: dict[str, float]
    has_parallax: bool
    packed: Any


def track(plan: FrameSource, chunk: range, attempt: int) -> Tracks:
    return track_frames(_decode(plan, chunk), attempt)


def estimate(
    from_tracks: Callable[..., Geometry],
    plan: FrameSource,
    chunk: range,
    tracks: Tracks,
    attempt: int,
) -> Geometry:
    return from_tracks(tracks, None if plan.intrinsics is None else plan.intrinsics[chunk], attempt)


def prepare(plan: FrameSource, chunk: range, transform: Callable[[Frames], Any] | None) -> Any:
    frames = _decode(plan, chunk)
    return transform(frames) if transform else frames


def network(model: Network, *arguments: Any) -> Geometry:
    return model.predict(*arguments)


def solve(
    plan: FrameSource,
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
        intrinsics=plan.intrinsics,
        keep_reference=settings.poses == "reference",
        refine=settings.refine,
        check=settings.self_check,
    )


def depth(
    plan: FrameSource,
    solution: Solution,
    index: int,
    predicted: Geometry | None,
    assembler: Assembler,
) -> Piece:
    """Depth under the final cameras: a network's `predicted` depth aligned, or else stereo."""
    chunk, owned = solution.chunks[index], owned_frames(solution.chunks)[index]
    cameras = solution.for_chunk(index)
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
    return Piece(len(owned), scores, cameras.has_parallax, assembler.pack(frames, *maps))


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
    if self_check and solution.has_parallax:
        check_depth(_mean_scores([piece for piece in pieces if piece.has_parallax]))
    packed = [piece.packed for piece in pieces]
    return assembler.join(plan, solution, packed, _mean_scores(pieces), attempt)


def _decode(plan: FrameSource, chunk: range) -> Frames:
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
