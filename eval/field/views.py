"""Frames with their cameras."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, UInt8

from clipset.cameras import FILE_ROUNDING, centres, position_rounding
from clipset.images import resize

Frames = UInt8[np.ndarray, "view height width 3"]


@dataclass(frozen=True)
class PosedFrames:
    frames: Frames
    camera_from_world: Float[np.ndarray, "view 4 4"]
    intrinsics: Float[np.ndarray, "view 3 3"]
    """Divided by the width and height."""

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, indices: Iterable[int]) -> "PosedFrames":
        chosen = list(indices)
        return PosedFrames(
            self.frames[chosen], self.camera_from_world[chosen], self.intrinsics[chosen]
        )

    def __add__(self, other: "PosedFrames") -> "PosedFrames":
        return PosedFrames(
            np.concatenate([self.frames, other.frames]),
            np.concatenate([self.camera_from_world, other.camera_from_world]),
            np.concatenate([self.intrinsics, other.intrinsics]),
        )

    @property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        return self.frames.shape[1], self.frames.shape[2]

    @property
    def side(self) -> float:
        """That of a square with as many pixels."""
        return float(np.sqrt(np.prod(self.size)))

    def shrunk(self, factor: float) -> "PosedFrames":
        """Never enlarged."""
        height, width = (max(1, round(side / max(factor, 1))) for side in self.size)
        frames = np.stack([resize(frame, height, width) for frame in self.frames])
        return PosedFrames(frames, self.camera_from_world, self.intrinsics)

    def shares_camera_with(self, other: "PosedFrames") -> Bool[np.ndarray, "view"]:
        """Which of these views have the position and orientation of one of the others."""
        ours, theirs = self.camera_from_world, other.camera_from_world
        turns = np.abs(ours[:, None, :3, :3] - theirs[:, :3, :3]).max(axis=(2, 3))
        steps = np.abs(centres(ours)[:, None] - centres(theirs)).max(axis=2)
        return ((turns <= FILE_ROUNDING) & (steps <= position_rounding(centres(ours)))).any(axis=1)
