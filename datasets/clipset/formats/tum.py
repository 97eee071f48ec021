"""TUM's trajectories: a time, a position and a quaternion on each line."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from clipset.cameras import invert
from clipset.formats.interface import Format
from clipset.formats.writing.scene import Scene, decimals, format_rows, write_lines


def export_tum(scene: Scene, folder: Path) -> None:
    world_from_camera = invert(scene.trajectory.camera_from_world)
    quaternions = Rotation.from_matrix(world_from_camera[:, :3, :3]).as_quat()
    seconds, microseconds = np.divmod(scene.trajectory.timestamps_us, 10**6)
    columns = seconds, microseconds, world_from_camera[:, :3, 3], quaternions
    poses = format_rows(f"%d.%06d {decimals(7)}", *columns)
    write_lines(folder / f"{scene.name}.txt", ["# timestamp tx ty tz qx qy qz qw", *poses])


FORMAT = Format(write_clip=export_tum)
