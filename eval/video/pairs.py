"""Finding each generated video's target: in a folder of videos, or among a dataset's frames."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from clipset.errors import InputError
from eval.camera.references import Pairing
from eval.derived_videos import ClipVideo
from eval.generated import VideoRecord, planned_videos, read_record, target_difference
from eval.naming import Partners, pair_samples
from eval.videos import ExtraFrames, Video, find_videos, is_one_video, missing_names


@dataclass(frozen=True)
class VideoPair:
    video: Video
    target: Video
    record: VideoRecord
    """The video's, but with the target that it is scored against."""


@dataclass(frozen=True)
class VideoPairs:
    pairs: dict[str, VideoPair]
    missing: list[str] = field(default_factory=list)
    unpaired: list[str] = field(default_factory=list)
    """All names without a partner, on either side."""
    plain_names: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def pair_with_folder(
    generated: Path, targets: Path, extra_frames: ExtraFrames | None = None
) -> VideoPairs:
    ours, theirs = find_videos(generated), find_videos(targets)
    if is_one_video(generated) and is_one_video(targets):
        named = Partners(dict(zip(ours, theirs, strict=True)), {name: name for name in ours})
    else:
        named = pair_samples(ours, theirs)
    if not (partners := named.of):
        raise InputError(f"no video in {generated} has the name of one in {targets}")
    pairs = {}
    for name, partner in partners.items():
        video, target = _of_one_length(ours[name], theirs[partner], extra_frames), theirs[partner]
        shown = read_record(target.path)
        pairs[name] = _pair(video, target, shown.target, shown.is_real)
    absent = [] if is_one_video(generated) else list(missing_names(named.by_plain_name(), theirs))
    absent += [name for name in planned_videos(generated) if name not in ours]
    unpaired = (ours.keys() - partners.keys()) | (theirs.keys() - set(partners.values()))
    return VideoPairs(pairs, absent, sorted(unpaired), named.plain_names)


def pair_with_clips(pairing: Pairing) -> VideoPairs:
    """`pairing` is with a dataset, whose frames are framed and sized as each video is."""
    pairs, fit = {}, pairing.framing.fit if pairing.framing else "crop"
    for reason, _ in pairing.unreadable.values():
        raise InputError(reason)
    for name, posed in pairing.videos.items():
        assert posed.clip is not None
        video = replace(posed.video, pixel_aspect=1.0)
        target = ClipVideo.of(posed.clip, posed.frames, video.size(), fit)
        pairs[name] = _pair(video, target, target.target(), True)
    missing = list(pairing.missing or ())
    return VideoPairs(pairs, missing, pairing.unpaired, pairing.plain_names, pairing.notes())


def _of_one_length(video: Video, target: Video, extra_frames: ExtraFrames | None) -> Video:
    if (count := video.frame_count()) == (wanted := target.frame_count()):
        return video
    if count > wanted and extra_frames:
        return video.reduced(wanted, extra_frames)
    advice = "; give --extra-frames drop or --extra-frames spread" * (count > wanted)
    raise InputError(f"{video.path} has {count} frames and {target.path} has {wanted}{advice}")


def _pair(video: Video, target: Video, shown: dict | None, is_real: bool) -> VideoPair:
    record = read_record(video.path)
    if difference := target_difference(record.target, shown):
        raise InputError(
            f"{video.path} was made for another target than {target.path}: {difference}"
        )
    return VideoPair(video, target, replace(record, target=shown if is_real else None))
