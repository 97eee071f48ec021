"""Formats that are little more than a list of cameras."""

from pathlib import Path

from scipy.spatial.transform import Rotation

from clipset.cameras import invert
from clipset.exports.scene import Scene, numbers_line, write_lines
from clipset.posefile import write_pose_file


def export_tum(scene: Scene, folder: Path) -> None:
    world_from_camera = invert(scene.trajectory.camera_from_world)
    quaternions = Rotation.from_matrix(world_from_camera[:, :3, :3]).as_quat()
    lines = ["# timestamp tx ty tz qx qy qz qw"]
    for view, time_us in enumerate(scene.trajectory.timestamps_us.tolist()):
        pose = numbers_line(*world_from_camera[view, :3, 3], *quaternions[view])
        lines.append(f"{time_us // 10**6}.{time_us % 10**6:06d} {pose}")
    write_lines(folder / f"{scene.name}.txt", lines)


def export_realestate10k(scene: Scene, folder: Path) -> None:
    write_pose_file(folder / f"{scene.name}.txt", scene.trajectory)
    (folder / f"{scene.name}.mp4").write_bytes(scene.clip.blob("video"))
