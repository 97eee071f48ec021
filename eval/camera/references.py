"""Which reference camera belongs to each frame of each video."""

import uuid
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from clipset.cameras import Intrinsics
from clipset.errors import InputError, VideoError
from clipset.store.storage import Location
from eval.camera.frames_shown import FrameChoice, extra_frames_note
from eval.camera.framing import Framing, find_framing, restored
from eval.camera.reference_files import Readers, References, find_references
from eval.derived_videos import ClipName
from eval.generated import (
    CAMERAS,
    GENERATED,
    VideoRecord,
    frame_lists_of,
    part_of,
    planned_videos,
    read_record,
)
from eval.naming import Partners, pair_samples
from eval.pose_errors import Cameras
from eval.videos import (
    ExtraFrames,
    Fit,
    Video,
    find_files,
    find_videos,
    is_one_video,
    missing_names,
    pair_names,
)


@dataclass(frozen=True)
class PosedVideo:
    """A video, with a reference camera for each of its frames."""

    video: Video
    source: str
    """Where the cameras come from."""
    frames: list[int]
    """Their numbers there."""
    camera_from_world: Cameras
    intrinsics: Intrinsics | None
    """Of each frame, before any crop."""
    clip: ClipName | None = None

    def showing(self, target: Video) -> "PosedVideo":
        """With the video's real footage in its place, cut and unstretched as the video is."""
        if target.frame_count() > len(self.frames):
            target = replace(target, kept=self.video.kept)
        return replace(self, video=replace(target, pixel_aspect=self.video.pixel_aspect))


@dataclass(frozen=True)
class Pairing:
    videos: dict[str, PosedVideo]
    unreadable: dict[str, tuple[str, Cameras]] = field(default_factory=dict)
    """The reason, and the cameras that the video was to follow."""
    records: dict[str, VideoRecord] = field(default_factory=dict)
    """Of both kinds of video."""
    missing: dict[str, Cameras | None] | None = None
    """Absent videos, with their cameras if known. None where nothing says which should exist."""
    unpaired: list[str] = field(default_factory=list)
    references_without_video: list[str] = field(default_factory=list)
    partners: dict[str, str] = field(default_factory=dict)
    """The name of each video's reference, whether the video exists or not."""
    framing: Framing | None = None

    def notes(self) -> list[str]:
        """What was taken for granted about the videos."""
        posed = self.videos.values()
        notes = [str(self.framing)] if self.framing else []
        notes += extra_frames_note(each.video for each in posed)
        if any(each.intrinsics is None for each in posed):
            notes.append("The references have no intrinsics, so each focal length is estimated.")
        return notes


def pair_with_references(
    videos: Path,
    reference: Location,
    subset: str | None,
    stride: int | None,
    frame_lists: Path | None,
    *,
    split: str | Location | None = None,
    fit: Literal["auto"] | Fit = "auto",
    extra_frames: ExtraFrames | None = None,
    targets: Mapping[str, Video] | None = None,
) -> Pairing:
    """A video's real footage in `targets` shows better than the video how both were framed."""
    _check_options(stride, frame_lists, split, fit, extra_frames)
    videos = part_of(videos, GENERATED)
    reference = part_of(reference, CAMERAS) if isinstance(reference, Path) else reference
    found, references = find_videos(videos), find_references(reference, subset)
    readers, windows = _within_split(references, split, reference)
    is_single = is_one_video(videos)
    if is_for_all := reference.is_file() and (is_single or references.are_moves):
        named = Partners(dict.fromkeys(found, *readers), {name: name for name in found})
    else:
        named = pair_samples(found, readers, references.are_moves)
    if not (partners := named.of):
        raise InputError(f"no video in {videos} has the name of a reference in {reference}")
    lists, unused_lists = dict[str, Path](), dict[str, Path]()
    if split is None:
        lists, unused_lists = _find_frame_lists(videos, frame_lists, list(found), list(partners))

    def choice(partner: str, frame_list: Path | None) -> FrameChoice:
        return FrameChoice(stride, frame_list, windows.get(partner), extra_frames)

    posed_videos, reasons, shows_whole_references, stamp = {}, {}, True, uuid.uuid4().hex
    records = {name: read_record(found[name].path) for name in partners}
    for name, partner in partners.items():
        source, trajectory = readers[partner]()
        footage = records[name].source or references.source_video(partner, trajectory)
        records[name] = replace(records[name], source=footage or (name if is_for_all else partner))
        try:
            video, frames = choice(partner, lists.get(name)).match(found[name], trajectory, source)
        except VideoError as error:
            reasons[name] = str(error)
            continue
        path, lenses = trajectory.camera_from_world[frames], trajectory.intrinsics[frames]
        clips = references.clips
        clip = None if clips is None else ClipName(clips.dataset.root, partner, stamp)
        known = None if np.isnan(lenses).any() else lenses
        posed_videos[name] = PosedVideo(video, source, frames, path, known, clip)
        shows_whole_references &= len(frames) == len(trajectory)
    lengths = Counter(len(posed.frames) for posed in posed_videos.values())

    def cameras_asked_for(partner: str, frame_list: Path | None) -> Cameras:
        source, trajectory = readers[partner]()
        if listed := choice(partner, frame_list).listed(trajectory, source):
            return trajectory.camera_from_world[listed]
        usual = lengths.most_common(1)[0][0] if stride and lengths else None
        return trajectory.camera_from_world[::stride][:usual]

    missing: dict[str, Cameras | None] | None = None
    absent = missing_names(named.by_plain_name(), readers)
    if is_single:
        missing = {}
    elif windows:
        missing = {name: cameras_asked_for(partner, None) for name, partner in absent.items()}
    elif lists:
        absent = pair_names(unused_lists, readers.keys() - partners.values())
        planned = planned_videos(videos)
        planned = list(pair_names(planned, readers)) if subset else planned
        missing = dict.fromkeys(name for name in planned if name not in found)
        missing |= {name: cameras_asked_for(absent[name], unused_lists[name]) for name in absent}
    elif shows_whole_references and references.clips is None and not references.are_moves:
        missing = _paths_of_these_lengths(absent, readers, set(lengths))
    # What `c2v generate` recorded is a crop.
    foreign = [
        posed.showing(targets[name]) if targets and name in targets else posed
        for name, posed in posed_videos.items()
        if records[name].target is None
    ]
    framing = find_framing(foreign, fit)
    if framing and framing.fit == "stretch":
        posed_videos = {name: restored(posed) for name, posed in posed_videos.items()}
    return Pairing(
        posed_videos,
        {
            name: (reason, cameras_asked_for(partners[name], lists.get(name)))
            for name, reason in reasons.items()
        },
        records,
        missing,
        [name for name in found if name not in partners],
        sorted(readers.keys() - partners.values()),
        {} if is_for_all else absent | partners,
        framing,
    )


def _check_options(
    stride: int | None, frame_lists: object, split: object, fit: str, extra_frames: str | None
) -> None:
    options = {"--split": split, "--stride": stride, "--frames": frame_lists}
    if len(given := [name for name, value in options.items() if value is not None]) > 1:
        raise InputError(f"{given[0]} and {given[1]} both say which frames a video has; give one")
    if stride is not None and stride < 1:
        raise InputError("--stride must be at least 1")
    if fit not in ("auto", "crop", "stretch"):
        raise InputError(f"--fit must be auto, crop or stretch, not {fit}")
    if extra_frames not in (None, "drop", "spread"):
        raise InputError(f"--extra-frames must be drop or spread, not {extra_frames}")


def _within_split(
    references: References, split: str | Location | None, root: Location
) -> tuple[Readers, dict[str, list[int]]]:
    """The references that a split names, and its frames of each."""
    if split is None:
        return references.readers, {}
    from clipset.samples.split import Split

    windows = Split.load(split).windows
    partners = pair_names(windows, references.readers)
    if lacking := [key for key in windows if key not in partners]:
        raise InputError(f"{root}: lacks {len(lacking)} clips of {split}, such as {lacking[0]}")
    frames = {partner: list(windows[key].target) for key, partner in partners.items()}
    return {partner: references.readers[partner] for partner in frames}, frames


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
    named = pair_samples(names, files)
    if given is not None and (unlisted := [name for name in needed if name not in named.of]):
        raise InputError(f"{given}: holds no frame list named {unlisted[0]}.txt")
    used, unused = (
        {name: files[partner] for name, partner in each.items()}
        for each in (named.of, missing_names(named.by_plain_name(), files))
    )
    return used, unused
