"""The poses in a trajectory file, with their times or frames."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from clipset.cameras import invert, rigid
from clipset.errors import PoseFileError
from clipset.formats import pose_file as posefile
from clipset.formats.trajectories.table import Table, read_table
from clipset.store.storage import Location
from clipset.support.text import read_text

# Quaternions printed with two decimals pass; columns in another order do not.
QUATERNION_TOLERANCE = 0.02
# Only nanoseconds since 1970 come to this much. EuRoC does not always state the unit.
MIN_UNIX_NANOSECONDS = 1e17
_ROWS_THAT_TELL = 2

Cameras = Float[np.ndarray, "frame 4 4"]
Indices = Int[np.ndarray, "pair"]
Clock = Float[np.ndarray, "frame"]


@dataclass(frozen=True)
class PoseList:
    path: Location
    format: str
    camera_from_world: Cameras
    seconds: Clock | None
    """In order. KITTI files have none."""
    frames: Clock | None = None
    """In order, where a header names frames and no time."""
    metres_per_unit: float | None = None
    """Where a header states it."""


def read_poses(path: Location, by_frame: bool = False) -> PoseList:
    """Parse a trajectory. Its header tells the format, or else the number of its columns.

    With `by_frame`, a column of frame numbers is read in place of the time.
    """
    table = read_table(path, read_text(path, error=PoseFileError), by_frame=by_frame)
    if table is None:
        clip = posefile.read_pose_file(path)
        return PoseList(path, "RealEstate10K", clip.camera_from_world, clip.timestamps_us / 1e6)
    return _pose_list(path, table)


def why_no_trajectory(path: Location, start: str) -> str | None:
    """None if the first rows of a text are poses. A fault further down is then a damaged file."""
    try:
        table = read_table(path, start, max_rows=_ROWS_THAT_TELL)
        if table is None:
            return "its rows do not end in a rotation and a translation"
        return None if len(_pose_list(path, table).camera_from_world) > 1 else "it has one pose"
    except PoseFileError as error:
        return str(error).removeprefix(str(path)).lstrip(",: ")


def _pose_list(path: Location, table: Table) -> PoseList:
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


def nearest_times(sparse: Clock, dense: Clock, max_gap: float) -> tuple[Indices, Indices]:
    """The times of `sparse` that have one of `dense` within `max_gap`, and the nearest such."""
    after = np.searchsorted(dense, sparse).clip(max=len(dense) - 1)
    before = (after - 1).clip(min=0)
    nearest = np.where(abs(dense[after] - sparse) < abs(dense[before] - sparse), after, before)
    is_close = abs(dense[nearest] - sparse) <= max_gap
    return np.flatnonzero(is_close), nearest[is_close]


def _transforms(rows: Float[np.ndarray, "frame column"], places: list[str]) -> tuple[str, Cameras]:
    """The format's name, and `world_from_camera`."""
    if rows.shape[1] == 12:
        return "KITTI", posefile.checked_transforms(places, rows.reshape(-1, 3, 4))
    return "TUM", quaternion_transforms(rows[:, 3:], rows[:, :3], places)


def quaternion_transforms(
    xyzw: Float[np.ndarray, "frame 4"],
    translations: Float[np.ndarray, "frame 3"],
    places: list[str],
) -> Cameras:
    from scipy.spatial.transform import Rotation  # Too slow to import for a command's help.

    is_unit = abs(np.linalg.norm(xyzw, axis=1) - 1) < QUATERNION_TOLERANCE
    posefile.require_rows(places, is_unit, "qx qy qz qw are not a unit quaternion")
    return rigid(Rotation.from_quat(xyzw).as_matrix(), translations)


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
