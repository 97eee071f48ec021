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


def find_geometry(
    backend: Backend, frames: Frames, intrinsics: Intrinsics | None = None
) -> Geometry:
    check_frames(frames)
    known = None if intrinsics is None else checked_intrinsics(intrinsics, len(frames))
    flow = ClipFlow(Settings(chunk_overlap=backend.min_overlap), backend, InlineTasks())
    return run_inline(flow.run(_Decoded(frames, known), _GeometryAssembler()))


@dataclass(frozen=True)
class _Decoded:
    frames: Frames
    intrinsics: Intrinsics | None
    reference: None = None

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
