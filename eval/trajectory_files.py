"""Reading TUM, KITTI and RealEstate10K trajectories, and pairing their poses."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial.transform import Rotation

from clipset.cameras import invert, rigid
from clipset.errors import InputError
from clipset.formats import pose_file as posefile
from eval.pose_errors import Cameras
from eval.trajectory_table import Table, read_table

# Quaternions printed with two decimals pass; columns in another order do not.
QUATERNION_TOLERANCE = 0.02
# Only nanoseconds since 1970 come to this much. EuRoC does not always state the unit.
MIN_UNIX_NANOSECONDS = 1e17

Indices = Int[np.ndarray, "pair"]
Clock = Float[np.ndarray, "frame"]


@dataclass(frozen=True)
class PoseList:
    path: Path
    format: str
    camera_from_world: Cameras
    seconds: Clock | None
    """In order. KITTI files have none."""
    frames: Clock | None = None
    """In order, where a header names frames and no time."""
    metres_per_unit: float | None = None
    """Where a header states it."""


def read_poses(path: Path) -> PoseList:
    """Parse a trajectory. Its header tells the format, or else the number of its columns."""
    table = read_table(path)
    if table is None:
        clip = posefile.read_pose_file(path)
        return PoseList(path, "RealEstate10K", clip.camera_from_world, clip.timestamps_us / 1e6)
    posefile.require_finite(table.places, table.values)
    columns = table.columns
    name, world_from_camera = _transforms(table.values[:, -len(columns.pose) :], table.places)
    clock = _clock(table)
    order = _in_order(clock)
    return PoseList(
        path,
        name,
        invert(world_from_camera)[order],
        seconds=clock[order] if columns.time else None,
        frames=None if columns.frame is None else clock[order],
        metres_per_unit=columns.metres_per_unit,
    )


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
        pairs = _nearest(ours, theirs, max_gap)
    else:
        pairs = _nearest(theirs, ours, max_gap)[::-1]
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


def _nearest(sparse: Clock, dense: Clock, max_gap: float) -> tuple[Indices, Indices]:
    after = np.searchsorted(dense, sparse).clip(max=len(dense) - 1)
    before = (after - 1).clip(min=0)
    nearest = np.where(abs(dense[after] - sparse) < abs(dense[before] - sparse), after, before)
    is_close = abs(dense[nearest] - sparse) <= max_gap
    return np.flatnonzero(is_close), nearest[is_close]


def _transforms(rows: Float[np.ndarray, "frame column"], places: list[str]) -> tuple[str, Cameras]:
    """The format's name, and `world_from_camera`."""
    if rows.shape[1] == 12:
        return "KITTI", posefile.checked_transforms(places, rows.reshape(-1, 3, 4))
    is_unit = abs(np.linalg.norm(rows[:, 3:], axis=1) - 1) < QUATERNION_TOLERANCE
    posefile.require_rows(places, is_unit, "qx qy qz qw are not a unit quaternion")
    return "TUM", rigid(Rotation.from_quat(rows[:, 3:]).as_matrix(), rows[:, :3])


def _clock(table: Table) -> Clock:
    """Seconds, or else frame numbers, or else row numbers."""
    first = table.values[:, 0]
    if not table.columns.time:
        return np.arange(len(first), dtype=float) if table.columns.frame is None else first
    unstated = 1e-9 if first.min() >= MIN_UNIX_NANOSECONDS else 1.0
    units = [unit or unstated for _, unit in table.columns.time]
    return table.values[:, : len(units)] @ units


def _in_order(clock: Clock) -> Indices:
    """Poses that share a time stay in their file's order, which may run backwards."""
    if clock[0] > clock[-1] and (np.diff(clock) <= 0).all():
        return np.arange(len(clock))[::-1]
    return np.argsort(clock, kind="stable")
