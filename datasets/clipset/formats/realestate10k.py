"""RealEstate10K: a pose file for each clip, with a cut video, a whole one or a folder of frames."""

import codecs
import hashlib
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from clipset.errors import InputError, MissingVideoError, PoseFileError
from clipset.formats.interface import Format
from clipset.formats.pose_file import Trajectory, read_pose_file, write_pose_file
from clipset.formats.reading import Found, ReadCache, Source
from clipset.formats.reading.heads import HEAD_BYTES, Head, first_line, judge_head
from clipset.formats.reading.listing import list_input
from clipset.formats.reading.namesakes import ByName, Pixels, names_of
from clipset.formats.reading.poses import Poses
from clipset.formats.video import find_videos
from clipset.formats.video_with_trajectory import TrajectorySource
from clipset.formats.writing.scene import Scene
from clipset.store.storage import Location, file_state
from clipset.support.names import POSE_SUFFIX, REALESTATE_ID, VIDEO_SUFFIXES, as_id, stem_and_suffix
from clipset.video.media import Video

_ONLY_POSE_FILES = "frames are paired with RealEstate10K pose files only"


class PosedSource(Source):
    __slots__ = ()
    layout = "RealEstate10K"

    def reference(self) -> Trajectory | Poses | None:
        """A file with one of the dataset's ids is paired unread, and may hold something else."""
        try:
            return read_pose_file(self.path)
        except PoseFileError:
            head = judge_head(self.path)
            if head.is_pose_file or self.media is None or not first_line(self.path):
                raise
        if head.is_trajectory and isinstance(self.media, Video):
            return TrajectorySource(self.id, self.top, self.media, self.path).reference()
        if doubt := _ONLY_POSE_FILES if head.is_trajectory else head.doubt:
            warnings.warn(f"passed over {self.path}, not read as poses: {doubt}", stacklevel=1)
        return None

    def former_hashes(self, pixel_hashes: list[bytes]) -> list[list[bytes]]:
        """With the pose file as it is, and as it may have been before an editor saved it again."""
        text = self.path.read_bytes()
        lines = text.removeprefix(codecs.BOM_UTF8).rstrip().splitlines()
        forms = (end.join(lines) + last for end in (b"\n", b"\r\n") for last in (end, b""))
        return [[hashlib.sha256(form).digest(), *pixel_hashes] for form in (text, *forms)]


def export_realestate10k(scene: Scene, folder: Path) -> None:
    write_pose_file(folder / f"{scene.name}.txt", scene.trajectory)
    (folder / f"{scene.name}.mp4").write_bytes(scene.clip.blob("video"))


def video_names(folder: Location) -> set[str]:
    """The names under which pose files would find the videos below a folder."""
    files = list_input(folder, VIDEO_SUFFIXES, ReadCache()).files
    return {name for file in files for name in names_of(Video(file))}


def find_posed(found: Found) -> Iterator[Source]:
    """A source for each pose file. Other videos are left, with the texts of their names."""
    top, (texts, ids, all_videos) = found.top, _take_texts_and_videos(found)
    videos, folders = ByName(all_videos), ByName([*found.frame_folders])
    heads = _heads(texts, ids, videos, folders, found.cache)
    claimed: set[int] = set()  # By identity, since hashing a path is a tenth of the listing.
    uncut_names, doubt = set(), None
    for text, clip_id, head in zip(texts, ids, heads, strict=True):
        own = videos if clip_id in videos.named else folders if clip_id in folders.named else None
        if isinstance(head, OSError):
            if own is None and not isinstance(head, FileNotFoundError):
                yield PosedSource(clip_id, top, None, text, head)
                if REALESTATE_ID.fullmatch(clip_id):
                    # Annotated without poses now, its video would be there twice after a rerun.
                    doubt = OSError(f"may be the video of {text}, which cannot be read")
            head = Head(own is not None)  # If it has pixels, it fails when its turn comes.
        if not head.is_pose_file:
            if own is videos:
                found.files.append(text)
            elif own and (head.is_trajectory or head.doubt):
                found.pass_over(text, _ONLY_POSE_FILES)
            elif head.is_trajectory or (head.doubt and _is_named_as_poses(text)):
                found.pass_over(
                    text, "poses that belong to no video by name, and to no known layout"
                )
            continue
        uncut_names.add(head.video_name)
        nearest = (own or videos).nearest(clip_id if own else head.video_name, text)
        claimed.update(map(id, nearest))
        if len(nearest) != 1 and clip_id in found.ids:
            continue  # People keep the published pose files beside what was made from them.
        if len(nearest) != 1:
            yield PosedSource(clip_id, top, None, text, _fault(text, clip_id, head, nearest))
        elif own is videos and clip_id != head.video_name:
            yield PosedSource(clip_id, top, Video(nearest[0].path, is_cut=True), text)
        else:
            yield PosedSource(clip_id, top, nearest[0], text)
    claimed.update(id(video) for name in uncut_names for video in videos.named.get(name, ()))
    found.files += [video.path for video in all_videos if id(video) not in claimed]
    if doubt:
        yield from (replace(source, fault=doubt) for source in find_videos(found))


def _is_named_as_poses(text: Location) -> bool:
    return bool(re.search("pose|traj|extrinsic", f"{text.parent.name}/{text.name}", re.IGNORECASE))


def _take_texts_and_videos(found: Found) -> tuple[list[Location], list[str], list[Pixels]]:
    """With the texts' ids, in one pass over what may be 160,000 files."""
    texts, ids, others = [], [], []
    videos: list[Pixels] = []
    for file in found.files:
        stem, suffix = stem_and_suffix(file.name)
        if suffix == POSE_SUFFIX:
            texts.append(file)
            ids.append(as_id(stem))
        elif suffix in VIDEO_SUFFIXES:
            videos.append(Video(file))
        else:
            others.append(file)
    found.files = others
    return texts, ids, videos


def _heads(
    texts: list[Location], ids: list[str], videos: ByName, folders: ByName, cache: ReadCache
) -> list[Head | OSError]:
    """A dataset of cut clips or frames is paired without reading any of it."""
    # A video of another name may be the uncut one that a first line links to.
    has_other_videos = bool(videos.named.keys() - ids)

    def is_evident(text: Location, clip_id: str) -> bool:
        if has_other_videos or not REALESTATE_ID.fullmatch(clip_id):
            return False
        state = (clip_id in videos.named or clip_id in folders.named) and file_state(text)
        return bool(state and state[0] > HEAD_BYTES)  # A smaller one may be a caption.

    heads: list[Head | OSError] = [Head(True)] * len(texts)
    unclear = [index for index, text in enumerate(texts) if not is_evident(text, ids[index])]
    answers = cache.read_each(judge_head, [(texts[index],) for index in unclear])
    for index, answer in zip(unclear, answers, strict=True):
        heads[index] = answer if isinstance(answer, OSError) else Head(*answer)
    return heads


def _fault(text: Location, clip_id: str, head: Head, nearest: list[Pixels]) -> InputError:
    if nearest:
        return InputError(f"{text}: could belong to {nearest[0].path} or {nearest[1].path}")
    names = clip_id + (f" or {head.video_name}" if head.video_name else "")
    return MissingVideoError(f"{text}: found no video or folder of frames named {names}")


FORMAT = Format(VIDEO_SUFFIXES | {POSE_SUFFIX}, find_posed, export_realestate10k, has_video=True)
