"""Where a source's cameras stand, in a layout that states its calibration apart or not at all."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int64

from clipset.formats.pose_file import Trajectory


@dataclass(frozen=True)
class Poses:
    timestamps_us: Int64[np.ndarray, "frame"]
    """Rising. `Media.locate` finds the frames that they belong to."""
    camera_from_world: Float[np.ndarray, "frame 4 4"]
    is_in_metres: bool = False
    unposed_frames: int = 0
    """How many of the source's frames are left out, because they have no pose."""
    source: str = ""
    """The address of the footage, if the layout has one."""
    frame_numbers: Int64[np.ndarray, "frame"] | None = None
    """Rising: those of their frames in the media, where the poses have a clock of their own."""
    breaks: tuple[int, ...] = ()
    """The numbers of the poses at which a further clip starts, as its frames have another shape."""

    def __len__(self) -> int:
        return len(self.timestamps_us)

    def with_intrinsics(self, intrinsics: Float[np.ndarray, "frame 3 3"]) -> Trajectory:
        parts = self.source, self.timestamps_us, intrinsics, self.camera_from_world
        return Trajectory(*parts, is_in_metres=self.is_in_metres)
