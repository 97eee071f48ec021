"""A real clip cut to what a model generates: 16 square frames, 8 apart if it is long enough."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from jaxtyping import Int, UInt8

from clipset.errors import InputError
from clipset.formats.pose_file import Trajectory, read_pose_file
from clipset.images import resize_and_crop
from eval.videos import Video

FRAMES, MAX_STRIDE = 16, 8


def cut_path(pose_file: Path) -> tuple[Int[np.ndarray, " frame"], Trajectory]:
    """The numbers of the frames, and their cameras before any crop."""
    whole = read_pose_file(pose_file)
    if len(whole) < FRAMES:
        raise InputError(f"{pose_file}: has fewer than {FRAMES} poses")
    kept = np.arange(FRAMES) * min(MAX_STRIDE, (len(whole) - 1) // (FRAMES - 1))
    columns = whole.timestamps_us, whole.intrinsics, whole.camera_from_world
    return kept, Trajectory(whole.source, *(column[kept] for column in columns))


def cut_clip(
    video: Video, pose_file: Path, side: int
) -> tuple[UInt8[np.ndarray, "frame side side 3"], Trajectory]:
    kept, path = cut_path(pose_file)
    numbered = zip(range(kept[-1] + 1), video.frames(), strict=False)
    frames = np.stack([frame for number, frame in numbered if number in kept])
    frames, intrinsics = resize_and_crop(frames, path.intrinsics, side, side)
    return frames, replace(path, intrinsics=intrinsics)
