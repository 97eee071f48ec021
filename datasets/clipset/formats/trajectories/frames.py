"""Giving a trajectory's poses to the frames of the footage that it describes."""

import numpy as np
from scipy.spatial.transform import Rotation

from clipset.cameras import invert, rigid, scale_world
from clipset.errors import TimestampError
from clipset.formats.reading.poses import Poses
from clipset.formats.trajectories.pose_list import Cameras, Clock, Indices, PoseList, nearest_times
from clipset.video.media import MAX_TIME_ERROR_US, Times

# Across a longer gap a hand-held camera does not move in a straight line.
MAX_INTERPOLATED_S = 0.1


def poses_of_video(poses: PoseList, times_us: Times) -> Poses:
    """By line if there is a pose for each frame, else by frame number, else by time."""
    shown_us, cameras = times_us - times_us[0], poses.camera_from_world
    stamps_us, numbers = shown_us, _frame_numbers(poses, shown_us)
    if len(cameras) == len(shown_us):
        frames = np.arange(len(cameras))
        if poses.seconds is not None and numbers is None:
            own_us = np.rint(poses.seconds * 1e6).astype(np.int64)
            stamps_us = own_us if (np.diff(own_us, prepend=-1) > 0).all() else shown_us
    elif numbers is not None:
        frames, rows = np.unique(numbers, return_index=True)
        is_shown = (frames >= 0) & (frames < len(shown_us))
        frames, cameras = frames[is_shown], cameras[rows[is_shown]]
    elif poses.seconds is not None:
        # On another clock than the video's, the first pose is taken to be the first frame's.
        start = poses.seconds[0] if poses.seconds[0] > shown_us[-1] / 1e6 else 0.0
        frames, cameras = poses_at(poses, start + shown_us / 1e6)
        stamps_us = shown_us + round(start * 1e6)
    else:
        raise TimestampError(
            f"{poses.path}: has {len(cameras)} poses for {len(shown_us)} frames, "
            "and no times or frame numbers to pair them by"
        )
    if len(frames) < min(2, len(shown_us)):
        raise TimestampError(f"{poses.path}: its times or frame numbers are not the video's")
    return Poses(
        stamps_us[frames],
        scale_world(cameras, poses.metres_per_unit or 1.0),
        is_in_metres=poses.metres_per_unit is not None,
        unposed_frames=len(shown_us) - len(frames),
        frame_numbers=frames,
    )


def poses_at(poses: PoseList, seconds: Clock) -> tuple[Indices, Cameras]:
    """The frames that have a pose close to their time, and `camera_from_world` at that time."""
    clock = poses.seconds
    assert clock is not None
    half_interval = np.median(np.diff(seconds)) / 2 if len(seconds) > 1 else np.inf
    frames, nearest = nearest_times(seconds, clock, min(half_interval, MAX_TIME_ERROR_US / 1e6))
    offsets = seconds[frames] - clock[nearest]
    other = (nearest + np.sign(offsets).astype(int)).clip(0, len(clock) - 1)
    gaps = clock[other] - clock[nearest]
    is_bridged = (gaps != 0) & (abs(gaps) <= MAX_INTERPOLATED_S)
    shares = np.divide(offsets, gaps, out=np.zeros_like(gaps), where=is_bridged)[:, None]
    near, far = (invert(poses.camera_from_world[rows]) for rows in (nearest, other))
    turn = Rotation.from_matrix(near[:, :3, :3].swapaxes(1, 2) @ far[:, :3, :3]).as_rotvec()
    rotations = near[:, :3, :3] @ Rotation.from_rotvec(shares * turn).as_matrix()
    return frames, invert(rigid(rotations, near[:, :3, 3] + shares * (far - near)[:, :3, 3]))


def _frame_numbers(poses: PoseList, shown_us: Times) -> Indices | None:
    """SLAM programs that are given a bare video write each frame's number as its time."""
    if poses.seconds is None:
        return None if poses.frames is None else np.rint(poses.frames).astype(np.int64)
    is_whole = (poses.seconds == np.rint(poses.seconds)).all()
    outlasts_video = shown_us[-1] / 1e6 + 1 < poses.seconds[-1] <= len(shown_us)
    return poses.seconds.astype(np.int64) if is_whole and outlasts_video else None
