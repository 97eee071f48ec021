"""A back end on frames in memory: the job's own stages in this process."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from annotate.execution.clip_flow import ClipFlow
from annotate.execution.inline import InlineModel, InlineTasks, run_inline
from annotate.geometry.interface import Backend, DepthMaps, Frames, Geometry, check_frames
from annotate.geometry.networks import Network, checked_intrinsics
from annotate.geometry.solve import Solution
from annotate.settings import Settings
from clipset.cameras import Intrinsics
from clipset.masks import Masks


def find_geometry(
    backend: Backend,
    frames: Frames,
    intrinsics: Intrinsics | None = None,
    *,
    network: Network | None = None,
    settings: Settings | None = None,
) -> Geometry:
    """What the job would store. A back end that has a `network` needs it loaded."""
    check_frames(frames)
    known = None if intrinsics is None else checked_intrinsics(intrinsics, len(frames))
    settings = settings or Settings()
    settings = replace(settings, chunk_overlap=settings.chunk_overlap or backend.min_overlap)
    flow = ClipFlow(settings, backend, InlineTasks(), InlineModel(network) if network else None)
    return run_inline(flow.run(DecodedFrames(frames, known), _GeometryAssembler()))


@dataclass(frozen=True)
class DecodedFrames:
    frames: Frames
    intrinsics: Intrinsics | None
    reference: None = None
    recording: None = None

    def __len__(self) -> int:
        return len(self.frames)

    def decode(self, frames: Iterable[int]) -> Frames:
        return self.frames[list(frames)]

    def without_guesses(self) -> "DecodedFrames":
        return self

    def unaided(self) -> None:
        return None


class _GeometryAssembler:
    def pack(
        self,
        frames: Frames,
        depth: DepthMaps | None,
        confidence: DepthMaps | None,
        masks: Masks | None = None,
    ) -> Any:
        return depth, confidence

    def join(self, plan: Any, solution: Solution, pieces: list, scores: dict, attempt: dict) -> Any:
        depth, confidence = map(np.concatenate, zip(*pieces, strict=True))
        cameras = solution.camera_from_world, solution.intrinsics
        return Geometry(*cameras, depth, confidence, solution.has_parallax)
