"""What the stages of a clip take, and what they hand to each other."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from annotate.geometry.interface import DepthMaps, Frames
from annotate.geometry.prediction.model import FrameNumbers, Pictures
from annotate.geometry.sensor.recording import Recording
from annotate.geometry.solve import Solution
from clipset.cameras import Intrinsics, Transforms
from clipset.formats.pose_file import Trajectory
from clipset.formats.reading.poses import Poses
from clipset.masks import Masks


class FrameSource(Protocol):
    """A clip's plan, or frames in memory."""

    @property
    def reference(self) -> Trajectory | Poses | None: ...
    @property
    def intrinsics(self) -> Intrinsics | None: ...
    @property
    def recording(self) -> Recording | None: ...
    def __len__(self) -> int: ...
    def without_guesses(self) -> "FrameSource": ...
    def unaided(self) -> "FrameSource | None": ...
    def decode(self, frames: Iterable[int]) -> Frames: ...


class Assembler(Protocol):
    """What becomes of a clip: each chunk's part is packed where it was made, and all are joined."""

    def pack(
        self,
        frames: Frames,
        depth: DepthMaps | None,
        confidence: DepthMaps | None,
        masks: Masks | None = None,
    ) -> Any: ...
    def join(
        self, plan: Any, solution: Solution, pieces: list, scores: dict, attempt: dict
    ) -> Any: ...


@dataclass(frozen=True)
class Piece:
    """The frames that one chunk gives to its clip."""

    frame_count: int
    scores: dict[str, float]
    has_depth: bool
    """Whether it should have any, so that the self-check applies."""
    packed: Any


@dataclass(frozen=True)
class NetworkInput:
    """What a network gets of a chunk. All is of the `keyframes` alone."""

    prepared: Any
    keyframes: FrameNumbers
    pictures: Pictures | None
    intrinsics: Intrinsics | None
    camera_from_world: Transforms | None
