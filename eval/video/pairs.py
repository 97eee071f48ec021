"""Finding each generated video's target: in a folder of videos, or among a dataset's frames."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from clipset.errors import InputError
from eval.camera.frames_shown import extra_frames_note, is_padded
from eval.camera.references import Pairing
from eval.derived_videos import ClipVideo
from eval.generated import VideoRecord, planned_videos, read_record, target_difference
from eval.naming import Partners, pair_samples
from eval.videos import ExtraFrames, Fit, Video, find_videos, is_one_video, missing_names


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
    partners: dict[str, str] = field(default_factory=dict)
    """The name of each video's target, whether the video exists or not."""
    notes: list[str] = field(default_factory=list)
    fit: Fit | None = None
    """How the targets were framed, if they were made from a dataset."""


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
        pairs[name] = _pair(video, target, replace(shown, source=shown.source or partner))
    absent = {} if is_one_video(generated) else missing_names(named.by_plain_name(), theirs)
    missing = [*absent, *(name for name in planned_videos(generated) if name not in ours)]
    notes = extra_frames_note(pair.video for pair in pairs.values())
    unpaired = (ours.keys() - partners.keys()) | (theirs.keys() - set(partners.values()))
    return VideoPairs(pairs, missing, sorted(unpaired), absent | partners, notes)


def pair_with_clips(pairing: Pairing) -> VideoPairs:
    """`pairing` is with a dataset, whose frames are framed and sized as each video is."""
    pairs, fit = {}, pairing.framing.fit if pairing.framing else "crop"
    for reason, _ in pairing.unreadable.values():
        raise InputError(reason)
    for name, posed in pairing.videos.items():
        assert posed.clip is not None
        video = replace(posed.video, pixel_aspect=1.0)
        target = ClipVideo.of(posed.clip, posed.frames, video.size(), fit)
        shown = replace(pairing.records[name], target=target.target(), is_real=True)
        pairs[name] = _pair(video, target, shown)
    missing = list(pairing.missing or ())
    return VideoPairs(pairs, missing, pairing.unpaired, pairing.partners, pairing.notes(), fit)


def _of_one_length(video: Video, target: Video, extra_frames: ExtraFrames | None) -> Video:
    if (count := video.frame_count()) == (wanted := target.frame_count()):
        return video
    if (count > wanted and extra_frames) or is_padded(count, wanted):
        return video.reduced(wanted, extra_frames or "drop")
    advice = "; give --extra-frames drop or --extra-frames spread" * (count > wanted)
    raise InputError(f"{video.path} has {count} frames and {target.path} has {wanted}{advice}")


def _pair(video: Video, target: Video, shown: VideoRecord) -> VideoPair:
    record = read_record(video.path)
    if difference := target_difference(record.target, shown.target):
        raise InputError(
            f"{video.path} was made for another target than {target.path}: {difference}"
        )
    real, source = shown.target if shown.is_real else None, record.source or shown.source
    return VideoPair(video, target, replace(record, target=real, source=source))
