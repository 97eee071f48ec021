"""A back end without a network, on frames in memory: the job's own stages in this process."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from annotate.execution.clip_flow import ClipFlow
from annotate.execution.inline import InlineTasks, run_inline
from annotate.geometry.interface import Backend, DepthMaps, Frames, Geometry, check_frames
from annotate.geometry.networks import checked_intrinsics
from annotate.geometry.solve import Solution
from annotate.settings import Settings
from clipset.cameras import Intrinsics
from clipset.formats.pose_file import Trajectory


def find_geometry(
    backend: Backend, frames: Frames, intrinsics: Intrinsics | None = None
) -> Geometry:
    check_frames(frames)
    count, reference = len(frames), None
    if intrinsics is not None:
        # Unknown poses are NaN, which gives no scale and contradicts no footage.
        poses = np.full((count, 4, 4), np.nan)
        reference = Trajectory("", np.arange(count), checked_intrinsics(intrinsics, count), poses)
    flow = ClipFlow(Settings(chunk_overlap=backend.min_overlap), backend, InlineTasks())
    return run_inline(flow.run(_Decoded(frames, reference), _GeometryAssembler()))


@dataclass(frozen=True)
class _Decoded:
    frames: Frames
    reference: Trajectory | None

    def __len__(self) -> int:
        return len(self.frames)

    def decode(self, frames: Iterable[int]) -> Frames:
        return self.frames[list(frames)]


class _GeometryAssembler:
    def pack(self, frames: Frames, depth: DepthMaps, confidence: DepthMaps) -> Any:
        return depth, confidence

    def join(self, plan: Any, solution: Solution, pieces: list, scores: dict, attempt: dict) -> Any:
        depth, confidence = map(np.concatenate, zip(*pieces, strict=True))
        cameras = solution.camera_from_world, solution.intrinsics
        return Geometry(*cameras, depth, confidence, solution.has_parallax)
