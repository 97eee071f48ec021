"""The videos, pose files and lists on which VideoX-Fun trains Wan's camera control."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from clipset.formats.interface import Format
from clipset.formats.pose_file import write_pose_file
from clipset.formats.writing.fitting import fitted_frames, fitted_intrinsics
from clipset.formats.writing.scene import Scene, write_json
from clipset.video import write_video

# Its loader takes every pose file to be of a 1280x720 video. This is that shape in even numbers.
SHAPE = 18, 32

Entry = dict[str, str]


def export_videox_fun(scene: Scene, folder: Path) -> tuple[str, Entry]:
    video, poses = f"videos/{scene.part}/{scene.name}.mp4", f"poses/{scene.part}/{scene.name}.txt"
    for path in (video, poses):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
    clip, trajectory = scene.clip, scene.trajectory
    if clip.width * SHAPE[0] == clip.height * SHAPE[1]:
        (folder / video).write_bytes(clip.blob("video"))
    else:
        multiple = max(1, round(min(clip.height / SHAPE[0], clip.width / SHAPE[1])))
        size = multiple * SHAPE[0], multiple * SHAPE[1]
        write_video(
            folder / video, fitted_frames(scene, scene.numbers, size), trajectory.timestamps_us
        )
        trajectory = replace(trajectory, intrinsics=fitted_intrinsics(scene, size))
    write_pose_file(folder / poses, trajectory)
    entry = {"file_path": video, "control_file_path": poses, "type": "video"}
    return scene.part, entry | {"text": scene.caption or ""}


def write_lists(results: Iterator[tuple[str, Entry]], folder: Path) -> None:
    parts = defaultdict(list)
    for part, entry in results:
        parts[part].append(entry)
    for part, entries in parts.items():
        write_json(folder / f"{part}.json", entries)


FORMAT = Format(
    write_clip=export_videox_fun, write_shared=write_lists, has_video=True, is_for_training=True
)
