"""Reading a posed video, and choosing the frames that its field must not see."""

from dataclasses import dataclass

import numpy as np

from clipset.cameras import Intrinsics
from clipset.errors import InputError
from clipset.images import resize, resize_and_crop
from eval.camera.framing import SQUARE_TOLERANCE, centre_crop, pixel_aspect
from eval.camera.references import PosedVideo
from eval.field.views import PosedFrames
from eval.posed.finding import ConditionedVideo

LEAVE_OUT_EVERY = 4
# A longer video is thinned evenly: the cost grows with every frame.
MAX_FRAMES = 64
# SSIM's window must fit.
MIN_SIDE = 16


@dataclass(frozen=True)
class ViewSplit:
    conditioning: PosedFrames
    video: PosedFrames
    numbers: list[int]
    """Those of the video's views in its file."""
    left_out: list[int]
    """Among the video's views."""

    @property
    def fitted(self) -> list[int]:
        return [index for index in range(len(self.video)) if index not in self.left_out]


def read_split(source: ConditionedVideo, max_size: int) -> ViewSplit:
    count = len(source.posed.frames)
    numbers = np.linspace(0, count - 1, min(count, MAX_FRAMES)).round().astype(int).tolist()
    video = _read_video(source.posed, numbers, max_size)
    conditioning = _read_conditioning(source, video)
    return ViewSplit(conditioning, video, numbers, frames_to_leave_out(video, conditioning))


def frames_to_leave_out(video: PosedFrames, conditioning: PosedFrames) -> list[int]:
    """Neither end, which shows what no other frame does, nor a frame that may be a given view.

    A still camera has no other frames. Its conditioning views are fitted all the same.
    """
    inner = range(1, len(video) - 1)
    is_given = video.shares_camera_with(conditioning)
    free = [index for index in inner if not is_given[index]]
    free = free or [i for i in inner if not _is_among(video.frames[i], conditioning)] or list(inner)
    return free[1::LEAVE_OUT_EVERY] or free


def _is_among(frame: np.ndarray, views: PosedFrames) -> bool:
    return any(np.array_equal(frame, other) for other in views.frames)


def _read_video(posed: PosedVideo, numbers: list[int], max_size: int) -> PosedFrames:
    frames = []
    for number, frame in enumerate(posed.video.frames()):
        if number in numbers:
            scale = min(1, max_size / max(frame.shape[:2]))
            height, width = (round(side * scale) for side in frame.shape[:2])
            if min(height, width) < MIN_SIDE:
                raise InputError(
                    f"{posed.video.path}: would be scored at {width}x{height}, "
                    f"and frames must be at least {MIN_SIDE} pixels a side"
                )
            frames.append(resize(frame, height, width))
    assert posed.intrinsics is not None
    intrinsics = _intrinsics_at(posed.intrinsics[numbers], height, width)
    return PosedFrames(np.stack(frames), posed.camera_from_world[numbers], intrinsics)


def _intrinsics_at(intrinsics: Intrinsics, height: int, width: int) -> Intrinsics:
    """Those of a central crop, if images of this shape cannot be the cameras' whole view."""
    if abs(pixel_aspect(intrinsics[0], height, width) - 1) <= SQUARE_TOLERANCE:
        return intrinsics
    return np.stack([centre_crop(each, height, width) for each in intrinsics])


def _read_conditioning(source: ConditionedVideo, video: PosedFrames) -> PosedFrames:
    if source.conditioning is None:
        return video[[0]]
    given, cameras = source.conditioning
    images = np.stack(list(given.frames()))
    intrinsics = _intrinsics_at(cameras.intrinsics, *images.shape[1:3])
    frames, intrinsics = resize_and_crop(images, intrinsics, *video.size)
    return PosedFrames(frames, cameras.camera_from_world, intrinsics)
