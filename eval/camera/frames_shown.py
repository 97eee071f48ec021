"""Which of its reference's frames a video shows."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clipset.errors import InputError, VideoError
from clipset.formats.pose_file import Trajectory, read_pose_file
from eval.videos import ExtraFrames, Video

# Models pad a video by a few frames, as from 16 to 17. More than this share may be interpolated.
MAX_PADDING = 0.25


def is_padded(count: int, wanted: int) -> bool:
    return wanted < count <= (1 + MAX_PADDING) * wanted


def extra_frames_note(videos: Iterable[Video]) -> list[str]:
    if kept := next((video.kept for video in videos if video.kept), None):
        return [f"Of longer videos, {len(kept)} frames are scored, from frame 0 to {kept[-1]}."]
    return []


@dataclass(frozen=True)
class FrameChoice:
    """What is known of one video. With none of it, the video shows every frame."""

    stride: int | None = None
    frame_list: Path | None = None
    numbers: list[int] | None = None
    """Those of a split."""
    extra_frames: ExtraFrames | None = None

    def listed(self, reference: Trajectory, source: str) -> list[int] | None:
        if self.numbers and self.numbers[-1] >= len(reference):
            raise InputError(
                f"the split names frame {self.numbers[-1]}, and there are {len(reference)} in "
                f"{source}"
            )
        if self.numbers or self.frame_list is None:
            return self.numbers
        wanted = read_pose_file(self.frame_list).timestamps_us
        if len(missing := np.setdiff1d(wanted, reference.timestamps_us)):
            raise InputError(f"{self.frame_list}: timestamp {missing[0]} is not in {source}")
        return np.searchsorted(reference.timestamps_us, wanted).tolist()

    def match(self, video: Video, reference: Trajectory, source: str) -> tuple[Video, list[int]]:
        """The video without any frames that have no camera, and the numbers of the cameras."""
        if (count := video.frame_count()) < 2:  # It would score a perfect 0.
            raise VideoError(f"{video.path}: has one frame, and so no path")
        stride, counts = self.stride, f"{video.path} has {count} frames and there are "
        if (frames := self.listed(reference, source)) is None:
            frames = list(range(0, stride * count, stride) if stride else range(len(reference)))
            counts += f"{len(reference)} in {source}"
            if count < len(frames):
                raise InputError(f"{counts}; say which they are with --split, --stride or --frames")
            if frames[-1] >= len(reference):
                raise InputError(f"{counts}: too few for --stride {stride}")
        else:
            counts = f"{self.frame_list or 'the split'}: lists {len(frames)} frames, and "
            counts += f"its video has {count}" + f" ({video.path})" * bool(self.numbers)
            if count < len(frames) or (count > len(frames) and self._was_made_for_the_video()):
                raise InputError(counts)
            if stride and frames != list(range(0, stride * len(frames), stride)):
                raise InputError(
                    f"{self.frame_list}: lists other frames of {source} than --stride {stride}; "
                    "leave --stride out"
                )
        if count == len(frames):
            return video, frames
        if self.extra_frames is None and not is_padded(count, len(frames)):
            raise InputError(
                f"{counts}; give --extra-frames drop to score its first {len(frames)}, or "
                "--extra-frames spread if the cameras span the whole video"
            )
        return video.reduced(len(frames), self.extra_frames or "drop"), frames

    def _was_made_for_the_video(self) -> bool:
        return not self.numbers and self.extra_frames is None
