"""One clip before it is annotated: its frames, and all that is known of them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from annotate.geometry.interface import Frames
from annotate.geometry.sensor.recording import Recording
from annotate.planning.optics import Optics
from annotate.planning.stretches import only_poses
from clipset.cameras import Intrinsics
from clipset.formats.pose_file import Trajectory
from clipset.formats.reading.calibration import Size
from clipset.formats.reading.poses import Poses
from clipset.video.media import Media, Times


@dataclass(frozen=True)
class ClipPlan:
    id: str
    media: Media
    keys: Times
    """What `media.read` knows the frames by."""
    source_frames: Times
    timestamps_us: Times
    max_size: int
    reference: Trajectory | Poses | None
    """A `Trajectory` wherever the poses have an exact calibration."""
    optics: Optics | None = None
    recording: Recording | None = None
    unposed_frames: int = 0

    @property
    def intrinsics(self) -> Intrinsics | None:
        """Those of the decoded frames, where they are known."""
        if isinstance(self.reference, Trajectory):
            return self.reference.intrinsics
        return self.optics.intrinsics if self.optics else None

    @property
    def flags(self) -> list[str]:
        is_rectified = self.optics is not None and self.optics.needs_rectifying
        return ["undistorted"] * is_rectified + ["sensor_depth"] * bool(self.recording)

    def __len__(self) -> int:
        return len(self.keys)

    def decode(self, frames: Iterable[int]) -> Frames:
        """The frames with these numbers in the clip, which must not decrease, undistorted."""
        numbers, slots = np.unique(list(frames), return_inverse=True)
        decoded = np.empty(0, np.uint8)
        for index, image in enumerate(self.media.read(self.keys[numbers].tolist(), self.max_size)):
            if index == 0:
                decoded = np.empty((len(slots), *image.shape), np.uint8)
            lens = self.optics and self.optics.lenses[numbers[index]]
            decoded[slots == index] = lens.undistort(image) if lens else image
        return decoded

    def recorded_size(self) -> Size:
        """That of its frames before they are shrunk."""
        (image,) = self.media.read(self.keys[:1].tolist(), None)
        return image.shape[1], image.shape[0]

    def through(self, optics: Optics) -> "ClipPlan":
        reference = self.reference
        if isinstance(reference, Trajectory):
            reference = replace(reference, intrinsics=optics.intrinsics)
        elif isinstance(reference, Poses) and not optics.is_approximate:
            reference = reference.with_intrinsics(optics.intrinsics)
        return replace(self, reference=reference, optics=optics)

    def without_guesses(self) -> "ClipPlan":
        """Without a focal length that is only nominal."""
        is_guess = self.optics and self.optics.is_approximate and not self.optics.needs_rectifying
        return replace(self, optics=None) if is_guess else self

    def unaided(self) -> "ClipPlan | None":
        """The same with its lens left to the footage, if what is known may have made it fail.

        A nominal focal length can mislead. Undistorting cuts off the rim of the frames, which may
        be all that two of them share.
        """
        if self.optics is None or not self.optics.needs_rectifying:
            return None if (plain := self.without_guesses()) is self else plain
        if (optics := self.optics.as_recorded()) is None:
            return None
        recording = self.recording and replace(self.recording, lenses=None)
        return replace(self.through(optics), recording=recording)

    def part(self, frames: range) -> "ClipPlan":
        chosen, recording = np.array(frames), self.recording and self.recording.part(frames)
        return replace(
            self,
            keys=self.keys[chosen],
            source_frames=self.source_frames[chosen],
            timestamps_us=self.timestamps_us[chosen],
            reference=only_poses(self.reference, chosen) if self.reference else None,
            optics=self.optics and self.optics.part(frames),
            recording=recording if recording and recording.sensor.files else None,
        )
