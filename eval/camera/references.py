"""Which reference camera belongs to each frame of each video."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import clipset
from clipset.cameras import Intrinsics, pinhole
from clipset.errors import InputError, VideoError
from clipset.posefile import Trajectory, read_pose_file
from eval.pose_errors import Cameras
from eval.videos import Video, find_files, find_videos, is_one_video, pair_names

if TYPE_CHECKING:
    from clipset.collection import ClipSet

# Beside the folder of videos, where `c2v generate` writes its frame lists.
FRAME_LIST_FOLDER = "cameras"


@dataclass(frozen=True)
class Case:
    """A video, with a reference camera for each of its frames."""

    video: Video
    source: str
    """Where the cameras come from."""
    frames: list[int]
    """Their numbers there."""
    camera_from_world: Cameras
    intrinsics: Intrinsics
    """The first frame's, before any crop."""


@dataclass(frozen=True)
class Pairing:
    cases: dict[str, Case]
    unreadable: dict[str, str]
    """The reason, by name."""
    unpaired: list[str]


def pair_with_references(
    videos: Path, reference: Path, subset: str | None, stride: int | None, frame_lists: Path | None
) -> Pairing:
    found, readers = find_videos(videos), _find_references(reference, subset)
    if reference.is_file() and is_one_video(videos):
        partners = dict(zip(found, readers, strict=True))
    else:
        partners = pair_names(found, readers)
    if not partners:
        raise InputError(f"no video in {videos} has the name of a reference in {reference}")
    lists = _find_frame_lists(videos, frame_lists, list(partners))
    pairing = Pairing({}, {}, [name for name in found if name not in partners])
    for name, partner in partners.items():
        video, (source, trajectory) = found[name], readers[partner]()
        try:
            frame_count = video.frame_count()
        except VideoError as error:
            pairing.unreadable[name] = str(error)
            continue
        if stride is None and name in lists:
            frames = _listed_frames(lists[name], frame_count, trajectory, source)
        else:
            frames = _strided_frames(video, frame_count, stride, trajectory, source)
        cameras = trajectory.camera_from_world[frames], trajectory.intrinsics[frames[0]].copy()
        pairing.cases[name] = Case(video, source, frames, *cameras)
    return pairing


def centre_crop(intrinsics: Intrinsics, height: int, width: int) -> Intrinsics:
    """The intrinsics of the largest central window of this shape, given that pixels are square."""
    focal, centre = np.diagonal(intrinsics)[:2], intrinsics[:2, 2]
    size = np.array([width, height])
    cropped_focal = (focal * size).max() / size
    return pinhole(*cropped_focal, *((centre - 0.5) * cropped_focal / focal + 0.5))


def _find_references(
    root: Path, subset: str | None
) -> dict[str, Callable[[], tuple[str, Trajectory]]]:
    """Readers by name, so that only the references that have a video are parsed."""
    if subset or root.name == "shards" or (root / "shards").is_dir():
        clips = clipset.open(root.parent if root.name == "shards" else root, subset)
        return {clip_id: partial(_read_clip, clips, clip_id) for clip_id in clips.ids}
    return {name: partial(_read_file, path) for name, path in find_files(root, ".txt").items()}


def _read_file(path: Path) -> tuple[str, Trajectory]:
    return str(path), read_pose_file(path)


def _read_clip(clips: "ClipSet", clip_id: str) -> tuple[str, Trajectory]:
    clip = clips[clip_id]
    kind = "estimated" if clip.reference_camera_from_world is None else "reference"
    source = f"the {kind} cameras of {clip_id} in {clips.output.root}"
    return source, clip.trajectory(prefer_reference=True)


def _find_frame_lists(videos: Path, given: Path | None, names: list[str]) -> dict[str, Path]:
    beside = videos.absolute().parent / FRAME_LIST_FOLDER
    if given is None and not (beside.is_dir() and videos.name in ("generated", "targets")):
        return {}
    files = find_files(given or beside, ".txt")
    lists = {name: files[partner] for name, partner in pair_names(names, files).items()}
    if given is not None and (missing := [name for name in names if name not in lists]):
        raise InputError(f"{given}: holds no frame list named {missing[0]}.txt")
    return lists


def _listed_frames(path: Path, frame_count: int, reference: Trajectory, source: str) -> list[int]:
    wanted = read_pose_file(path).timestamps_us
    if len(wanted) != frame_count:
        raise InputError(f"{path}: lists {len(wanted)} frames, and its video has {frame_count}")
    if len(missing := np.setdiff1d(wanted, reference.timestamps_us)):
        raise InputError(f"{path}: timestamp {missing[0]} is not in {source}")
    return np.searchsorted(reference.timestamps_us, wanted).tolist()


def _strided_frames(
    video: Video, frame_count: int, stride: int | None, reference: Trajectory, source: str
) -> list[int]:
    counts = f"{video.path} has {frame_count} frames and there are {len(reference)} in {source}"
    if stride is None and frame_count < len(reference):
        raise InputError(f"{counts}; say which they are with --stride or --frames")
    frames = [index * (stride or 1) for index in range(frame_count)]
    if frames[-1] >= len(reference):
        raise InputError(f"{counts}: too few" + (f" for --stride {stride}" if stride else ""))
    return frames
