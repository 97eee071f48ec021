"""Which reference camera belongs to each frame of each video."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from clipset.cameras import Intrinsics, pinhole
from clipset.errors import InputError, VideoError
from clipset.formats.pose_file import Trajectory, read_pose_file
from clipset.store.storage import Location
from eval.generated import (
    CAMERAS,
    GENERATED,
    VideoRecord,
    frame_lists_of,
    part_of,
    planned_videos,
    read_record,
)
from eval.pose_errors import Cameras
from eval.videos import Video, find_files, find_videos, is_one_video, missing_names, pair_names

if TYPE_CHECKING:
    from clipset.store.collection import ClipSet

Readers = dict[str, Callable[[], tuple[str, Trajectory]]]


@dataclass(frozen=True)
class PosedVideo:
    """A video, with a reference camera for each of its frames."""

    video: Video
    source: str
    """Where the cameras come from."""
    frames: list[int]
    """Their numbers there."""
    camera_from_world: Cameras
    intrinsics: Intrinsics
    """Of each frame, before any crop."""


@dataclass(frozen=True)
class Pairing:
    videos: dict[str, PosedVideo]
    unreadable: dict[str, tuple[str, Cameras]]
    """The reason, and the cameras that the video was to follow."""
    records: dict[str, VideoRecord]
    """Of both kinds of video."""
    missing: dict[str, Cameras | None] | None
    """Absent videos, with their cameras if known. None where nothing says which should exist."""
    unpaired: list[str]
    references_without_video: list[str]


def pair_with_references(
    videos: Path,
    reference: Location,
    subset: str | None,
    stride: int | None,
    frame_lists: Path | None,
) -> Pairing:
    if stride is not None and frame_lists is not None:
        raise InputError("--stride and --frames both say which frames a video has; give one")
    if stride is not None and stride < 1:
        raise InputError("--stride must be at least 1")
    videos = part_of(videos, GENERATED)
    reference = part_of(reference, CAMERAS) if isinstance(reference, Path) else reference
    found, readers = find_videos(videos), _find_references(reference, subset)
    is_single = is_one_video(videos)
    if reference.is_file() and is_single:
        partners = dict(zip(found, readers, strict=True))
    else:
        partners = pair_names(found, readers)
    if not partners:
        raise InputError(f"no video in {videos} has the name of a reference in {reference}")
    lists, unused_lists = _find_frame_lists(videos, frame_lists, list(found), list(partners))
    posed_videos, reasons, shows_whole_references = {}, {}, True
    for name, partner in partners.items():
        source, trajectory = readers[partner]()
        try:
            frames = _frames_shown(found[name], lists.get(name), stride, trajectory, source)
        except VideoError as error:
            reasons[name] = str(error)
            continue
        path, intrinsics = trajectory.camera_from_world[frames], trajectory.intrinsics[frames]
        posed_videos[name] = PosedVideo(found[name], source, frames, path, intrinsics)
        shows_whole_references &= len(frames) == len(trajectory)
    lengths = Counter(len(posed.frames) for posed in posed_videos.values())

    def cameras_asked_for(partner: str, frame_list: Path | None) -> Cameras:
        source, trajectory = readers[partner]()
        if frame_list is not None:
            return trajectory.camera_from_world[_listed_frames(frame_list, trajectory, source)]
        usual = lengths.most_common(1)[0][0] if stride and lengths else None
        return trajectory.camera_from_world[::stride][:usual]

    missing: dict[str, Cameras | None] | None = None
    if is_single:
        missing = {}
    elif lists:
        absent = pair_names(unused_lists, readers.keys() - partners.values())
        planned = planned_videos(videos)
        planned = list(pair_names(planned, readers)) if subset else planned
        missing = dict.fromkeys(name for name in planned if name not in found)
        missing |= {name: cameras_asked_for(absent[name], unused_lists[name]) for name in absent}
    elif shows_whole_references and not _is_dataset(reference, subset):
        missing = _paths_of_these_lengths(missing_names(partners, readers), readers, set(lengths))
    return Pairing(
        posed_videos,
        {
            name: (reason, cameras_asked_for(partners[name], lists.get(name)))
            for name, reason in reasons.items()
        },
        {name: read_record(found[name].path) for name in partners},
        missing,
        [name for name in found if name not in partners],
        sorted(readers.keys() - partners.values()),
    )


def centre_crop(intrinsics: Intrinsics, height: int, width: int) -> Intrinsics:
    """The intrinsics of the largest central window of this shape, given that pixels are square."""
    focal, centre = np.diagonal(intrinsics)[:2], intrinsics[:2, 2]
    size = np.array([width, height])
    cropped_focal = (focal * size).max() / size
    return pinhole(*cropped_focal, *((centre - 0.5) * cropped_focal / focal + 0.5))


def _is_dataset(root: Location, subset: str | None) -> bool:
    if subset or not isinstance(root, Path):  # Pose files are read only from a disk.
        return True
    return root.name == "shards" or (root / "shards").is_dir()


def _find_references(root: Location, subset: str | None) -> Readers:
    """By name, so that only the references that are needed are parsed."""
    if _is_dataset(root, subset):
        from clipset.store.collection import open_some_clips

        clips = open_some_clips(root.parent if root.name == "shards" else root, subset)
        return {clip_id: partial(_read_clip, clips, clip_id) for clip_id in clips.ids}
    assert isinstance(root, Path)
    return {name: partial(_read_file, path) for name, path in find_files(root, ".txt").items()}


def _read_file(path: Path) -> tuple[str, Trajectory]:
    return str(path), read_pose_file(path)


def _read_clip(clips: "ClipSet", clip_id: str) -> tuple[str, Trajectory]:
    clip = clips[clip_id]
    kind = "estimated" if clip.reference_camera_from_world is None else "reference"
    source = f"the {kind} cameras of {clip_id} in {clips.dataset.root}"
    return source, clip.trajectory(prefer_reference=True)


def _paths_of_these_lengths(
    partners: dict[str, str], readers: Readers, lengths: set[int]
) -> dict[str, Cameras | None] | None:
    """None unless all are as long as the videos, which shows that they were made for them."""
    paths: dict[str, Cameras | None] = {}
    for name, partner in partners.items():
        with suppress(InputError):  # Other text files may lie among them.
            paths[name] = path = readers[partner]()[1].camera_from_world
            if len(path) not in lengths:
                return None
    return paths


def _find_frame_lists(
    videos: Path, given: Path | None, names: list[str], needed: list[str]
) -> tuple[dict[str, Path], dict[str, Path]]:
    """By name: the lists that have a video, and those that lack theirs."""
    folder = given or frame_lists_of(videos)
    if folder is None:
        return {}, {}
    files = find_files(folder, ".txt")
    partners = pair_names(names, files)
    if given is not None and (unlisted := [name for name in needed if name not in partners]):
        raise InputError(f"{given}: holds no frame list named {unlisted[0]}.txt")
    used, unused = (
        {name: files[partner] for name, partner in each.items()}
        for each in (partners, missing_names(partners, files))
    )
    return used, unused


def _frames_shown(
    video: Video, frame_list: Path | None, stride: int | None, reference: Trajectory, source: str
) -> list[int]:
    """Their numbers in the reference."""
    if (count := video.frame_count()) < 2:  # It would score a perfect 0.
        raise VideoError(f"{video.path}: has one frame, and so no path")
    if frame_list is None:
        return _strided_frames(video, count, stride, reference, source)
    frames = _listed_frames(frame_list, reference, source)
    if len(frames) != count:
        raise InputError(f"{frame_list}: lists {len(frames)} frames, and its video has {count}")
    if stride and frames != list(range(0, stride * count, stride)):
        raise InputError(
            f"{frame_list}: lists other frames of {source} than --stride {stride}; "
            "leave --stride out"
        )
    return frames


def _listed_frames(path: Path, reference: Trajectory, source: str) -> list[int]:
    wanted = read_pose_file(path).timestamps_us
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
