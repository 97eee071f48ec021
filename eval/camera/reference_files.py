"""Finding reference cameras: in pose files, in MotionCtrl's JSON files, or in a dataset."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from clipset.errors import InputError
from clipset.formats.pose_file import Trajectory, checked_transforms, read_pose_file, require_finite
from clipset.store.storage import Location
from clipset.store.stretches import video_digest
from clipset.support.names import video_name
from clipset.support.text import read_json
from eval.videos import find_files

if TYPE_CHECKING:
    from clipset.store.collection import ClipSet

Readers = dict[str, Callable[[], tuple[str, Trajectory]]]


@dataclass(frozen=True)
class References:
    readers: Readers
    """By name, so that only those that are needed are parsed. Each also says where it reads."""
    clips: "ClipSet | None" = None
    are_moves: bool = False
    """Whether they are paths without intrinsics, which any number of videos may follow."""

    def source_video(self, name: str, cameras: Trajectory) -> str | None:
        """What the clips that were cut from one video have in common, if that is known."""
        if (link := video_name(cameras.source)) or self.clips is None:
            return link
        return video_digest(self.clips[name].digest)


def is_dataset(root: Location, subset: str | None = None) -> bool:
    if subset or not isinstance(root, Path):  # Pose files are read only from a disk.
        return True
    return root.name == "shards" or (root / "shards").is_dir()


def find_references(root: Location, subset: str | None) -> References:
    if is_dataset(root, subset):
        from clipset.store.collection import open_some_clips

        clips = open_some_clips(root.parent if root.name == "shards" else root, subset)
        return References({key: partial(_read_clip, clips, key) for key in clips.ids}, clips)
    assert isinstance(root, Path)
    moves = {name: path for name, path in find_files(root, ".json").items() if _is_list(path)}
    texts = find_files(root, ".txt")
    if moves and not any(map(_is_pose_file, texts.values())):  # Text files may be prompts.
        return References({name: partial(_read_move, p) for name, p in moves.items()}, None, True)
    return References({name: partial(_read_file, path) for name, path in texts.items()})


def _is_list(path: Path) -> bool:
    with path.open("rb") as file:
        return b"".join(file.read(256).split()).removeprefix(b"\xef\xbb\xbf").startswith(b"[[")


def _is_pose_file(path: Path) -> bool:
    try:
        return bool(len(read_pose_file(path)))
    except InputError:
        return False


def _read_file(path: Path) -> tuple[str, Trajectory]:
    return str(path), read_pose_file(path)


def _read_move(path: Path) -> tuple[str, Trajectory]:
    """A camera-from-world matrix of 3x4 for each frame, flat or in rows. Intrinsics are NaN."""
    listed = read_json(path)
    try:
        matrices = np.array(listed, float).reshape(len(listed), -1, 4)[:, :3].reshape(-1, 3, 4)
    except (ValueError, TypeError):
        matrices = np.empty((0, 3, 4))
    if len(matrices) != len(listed):
        raise InputError(f"{path}: not a list with a 3x4 camera matrix for each frame")
    places = [f"{path}, pose {number}" for number in range(1, len(matrices) + 1)]
    require_finite(places, matrices.reshape(-1, 12))
    unknown = np.full((len(matrices), 3, 3), np.nan)
    cameras = checked_transforms(places, matrices)
    return str(path), Trajectory("", np.arange(len(matrices)), unknown, cameras)


def _read_clip(clips: "ClipSet", clip_id: str) -> tuple[str, Trajectory]:
    clip = clips[clip_id]
    kind = "estimated" if clip.reference_camera_from_world is None else "reference"
    source = f"the {kind} cameras of {clip_id} in {clips.dataset.root}"
    return source, clip.trajectory(prefer_reference=True)
