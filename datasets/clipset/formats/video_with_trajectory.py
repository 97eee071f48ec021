"""A video with a trajectory file of the same name. Such poses come without intrinsics."""

from collections import defaultdict
from collections.abc import Iterator

from clipset.errors import InputError
from clipset.formats.interface import Format
from clipset.formats.reading import Found, Source
from clipset.formats.reading.heads import Head, judge_head
from clipset.formats.reading.namesakes import ByName
from clipset.formats.reading.poses import Poses
from clipset.formats.trajectories import read_poses
from clipset.formats.trajectories.frames import poses_of_video
from clipset.store.storage import Location
from clipset.support.names import POSE_SUFFIX, VIDEO_SUFFIXES, as_id, stem_and_suffix
from clipset.video.media import Media, Video

TRAJECTORY_SUFFIXES = frozenset({POSE_SUFFIX, ".csv", ".tsv", ".tum", ".kitti"})


class TrajectorySource(Source):
    __slots__ = ()
    media: Media
    layout = "video with trajectory"

    def reference(self) -> Poses:
        return poses_of_video(read_poses(self.path), self.media.timestamps_us())


def find_trajectories(found: Found) -> Iterator[Source]:
    suffixes = [stem_and_suffix(file.name)[1] for file in found.files]
    named = list(zip(found.files, suffixes, strict=True))
    if not (texts := [file for file, suffix in named if suffix in TRAJECTORY_SUFFIXES]):
        return
    videos = ByName([Video(file) for file, suffix in named if suffix in VIDEO_SUFFIXES])
    texts = [text for text in texts if _name(text) in videos.named]
    answers = found.cache.read_each(judge_head, [(text,) for text in texts])
    by_video: dict[Location, list[Location]] = defaultdict(list)
    for text, answer in zip(texts, answers, strict=True):
        head = Head(doubt=answer.strerror) if isinstance(answer, OSError) else Head(*answer)
        nearest = videos.nearest(_name(text), text)
        if head.is_trajectory and len(nearest) == 1:
            by_video[nearest[0].path].append(text)
        elif head.is_trajectory:
            found.pass_over(text, "a trajectory with the name of several videos")
        elif head.doubt:
            found.pass_over(text, f"not read as a trajectory: {head.doubt}")
    found.claim(file for video, texts in by_video.items() for file in (video, *texts))
    for video, texts in by_video.items():
        first, *rivals = [text for text in texts if text.parent == video.parent] or texts
        fault = None
        if rivals:
            fault = InputError(f"{video}: both {first} and {rivals[0]} hold its poses; keep one")
        # A text file gives its name to the clip, as a RealEstate10K pose file does.
        is_text = stem_and_suffix(first.name)[1] == POSE_SUFFIX
        clip_id = _name(first) if is_text else stem_and_suffix(found.id_of(video))[0]
        yield TrajectorySource(clip_id, found.top, Video(video), first, fault)


def _name(text: Location) -> str:
    return as_id(stem_and_suffix(text.name)[0])


FORMAT = Format(VIDEO_SUFFIXES | TRAJECTORY_SUFFIXES, find_trajectories)
