"""What one video is generated from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Bool, Int64, UInt8

from clipset.formats.pose_file import Trajectory
from models.batch import Batch, Cameras
from models.generation.inputs import Inputs


@dataclass(frozen=True)
class Target:
    """The real frames that a video is scored against."""

    clip: str
    footage: str
    """The digest of the source video."""
    frames: list[int]
    source_frames: list[int]
    link: str | None = None
    """The name of the uncut video that its pose file links to, which other clips may share."""


@dataclass(frozen=True)
class VideoRequest:
    batch: Batch
    """Of one video. If it has more frames than the first, they are the target."""
    timestamps_us: Int64[np.ndarray, "frame"]
    camera_source: str
    """The first line of its pose files."""
    target: Target | None = None
    scored_cameras: Cameras | None = None
    """The video's and then the context's, where the model is given others than it is scored on."""
    noise_name: str | None = None
    """What decides its noise in place of its own name, as an image's does for all its moves."""
    depth_from: str | None = None
    """The "views", the "clip", or "given" with the images. None if the model gets no depth."""

    @property
    def camera_kind(self) -> str:
        return self.camera_source.removesuffix(" cameras") if self.target else "given"

    def trajectory(self) -> Trajectory:
        """The cameras to score against, with the intrinsics of the crop."""
        return self._trajectory(self.timestamps_us, np.arange(len(self.timestamps_us)))

    def conditioning(
        self, is_read: Bool[np.ndarray, " view"]
    ) -> tuple[UInt8[np.ndarray, "view height width 3"], Trajectory]:
        """The images that the model reads, the reference first. Their times only count them."""
        given = self.batch.given_views()
        assert given.frames is not None
        views = np.r_[0, len(self.timestamps_us) + np.arange(len(is_read) - 1)][is_read]
        return given.frames[0].numpy()[is_read], self._trajectory(np.arange(len(views)), views)

    def _trajectory(self, times: np.ndarray, views: np.ndarray) -> Trajectory:
        cameras = self.scored_cameras or self.batch.all_cameras()
        columns = times, cameras.intrinsics[0, views], cameras.camera_from_world[0, views]
        return Trajectory(self.camera_source, *columns)


@dataclass(frozen=True)
class VideoRequests:
    readers: Mapping[str, Callable[[], VideoRequest]]
    """By the video's name. A request is read when its turn comes."""
    fingerprint: str
    """Of all the input, so that a folder never mixes videos from two."""
    exposed: Mapping[str, bool] = field(default_factory=dict)
    """Whether the model was trained on a video's footage, for those of which it is known."""
    captions: Mapping[str, str] = field(default_factory=dict)
    inputs: Inputs = field(default_factory=Inputs)
    depth_from: str | None = None
    """As chosen for clips, if the model reads their depth or masks."""
