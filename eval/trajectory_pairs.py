"""Pairing the poses of two trajectories."""

import numpy as np

from clipset.errors import InputError
from clipset.formats.trajectories.pose_list import Clock, Indices, PoseList, nearest_times


def pair_poses(
    estimate: PoseList, reference: PoseList, max_gap_s: float, offset_s: float
) -> tuple[Indices, Indices]:
    """Indices into both: by nearest time as evo pairs them, else by frame, else by line."""
    counts = len(estimate.camera_from_world), len(reference.camera_from_world)
    if estimate.seconds is not None and reference.seconds is not None:
        ours, theirs, max_gap = estimate.seconds + offset_s, reference.seconds, max_gap_s
    elif estimate.frames is not None and reference.frames is not None:
        ours, theirs, max_gap = estimate.frames, reference.frames, 0.0
    elif counts[0] == counts[1]:
        return np.arange(counts[0]), np.arange(counts[1])
    else:
        raise InputError(
            f"{estimate.path} has {counts[0]} poses and {reference.path} has {counts[1]}; "
            "KITTI poses, and others without times, pair line by line"
        )
    if counts[0] <= counts[1]:
        pairs = nearest_times(ours, theirs, max_gap)
    else:
        pairs = nearest_times(theirs, ours, max_gap)[::-1]
    our_ties, their_ties = _Ties(ours, pairs[0]), _Ties(theirs, pairs[1])
    is_alike = our_ties.length == their_ties.length
    our_ties.refuse_unclear(estimate, ~is_alike, max_gap)
    their_ties.refuse_unclear(reference, ~is_alike, max_gap)
    # Only the shorter file's indices tell the poses of a run apart.
    rank = pairs[0] - our_ties.start if counts[0] <= counts[1] else pairs[1] - their_ties.start
    return (
        np.where(is_alike, our_ties.start + rank, pairs[0]),
        np.where(is_alike, their_ties.start + rank, pairs[1]),
    )


class _Ties:
    """For each paired pose, the run of poses in its file that share its time."""

    def __init__(self, clock: Clock, paired: Indices) -> None:
        self._clock = clock
        self.start = np.searchsorted(clock, clock[paired], "left")
        self.length = np.searchsorted(clock, clock[paired], "right") - self.start

    def refuse_unclear(self, poses: PoseList, is_unmatched: np.ndarray, max_gap: float) -> None:
        """Any pose of a run will do if all are the same, or the clock ticks within `max_gap`."""
        is_open = is_unmatched & (self.length > 1)
        for start, length in np.unique(np.c_[self.start, self.length][is_open], axis=0):
            cameras, time = poses.camera_from_world[start : start + length], self._clock[start]
            ticks = abs(self._clock[max(start - 1, 0) : start + length + 1] - time)
            if (cameras != cameras[0]).any() and not ((ticks > 0) & (ticks <= max_gap)).any():
                when = f"frame {time:g}" if poses.seconds is None else f"{poses.seconds[start]} s"
                raise InputError(
                    f"{poses.path}: {length} different poses are at {when}, "
                    "and the other file has not as many there; write more digits, or keep one"
                )
