"""What is scored for each row of the table: a model's videos, or a bound made of their targets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from clipset.errors import InputError
from clipset.store.storage import Location
from eval.camera.reference_files import is_dataset
from eval.camera.references import Pairing, pair_with_references
from eval.derived_videos import StillVideo
from eval.generated import CAMERAS, GENERATED, TARGETS, VideoRecord, part_of
from eval.video.pairs import VideoPair, VideoPairs, pair_with_clips, pair_with_folder

REAL, MOTIONLESS = "real footage", "motionless camera"


@dataclass(frozen=True)
class Entry:
    name: str
    frames: VideoPairs | None
    cameras: Pairing | None

    def target_of(self, video: str) -> str:
        """What the samples of one target, in this row and in all others, have in common."""
        sides = (each.partners for each in (self.frames, self.cameras) if each)
        return next((partners[video] for partners in sides if video in partners), video)

    def records(self) -> Iterator[tuple[str, VideoRecord]]:
        if self.frames:
            yield from ((name, pair.record) for name, pair in self.frames.pairs.items())
        if self.cameras:
            yield from self.cameras.records.items()


def source_videos(entries: Sequence[Entry]) -> dict[str, str]:
    """The video that each target was cut from, where any row's records or references say so."""
    sources: dict[str, str] = {}
    for entry in entries:
        for video, record in entry.records():
            # A target stands for its own source where nothing else is known.
            if record.source and record.source != (target := entry.target_of(video)):
                sources.setdefault(target, record.source)
    return sources


def model_names(folders: Sequence[Path]) -> list[str]:
    """As much of the end of each path as tells them all apart."""
    paths = [_root_of(folder.resolve()).parts[1:] for folder in folders]
    for length in range(1, max(map(len, paths)) + 1):
        if len(set(names := ["/".join(path[-length:]) for path in paths])) == len(names):
            return names
    raise InputError("a folder is given twice")


def find_entries(
    folders: Sequence[Path],
    names: Sequence[str],
    targets: Location | None,
    reference: Location | None,
    stride: int | None,
    **how: Any,
) -> list[Entry]:
    """A folder without targets or cameras of its own has those of the first that has them."""
    reference = reference or (targets if targets and is_dataset(targets) else None)
    targets = targets or (reference if reference and is_dataset(reference) else None)
    own = {part: [_own(folder, part) for folder in folders] for part in (TARGETS, CAMERAS)}
    entries = []
    for index, (folder, name) in enumerate(zip(folders, names, strict=True)):
        pixels, poses = (
            given or own[part][index] or next(filter(None, own[part]), None)
            for part, given in ((TARGETS, targets), (CAMERAS, reference))
        )
        if pixels is None and poses is None:
            raise InputError(
                f"{folder}: is no folder of c2v generate, so its videos need --targets, "
                "--reference or both"
            )
        entries.append(_entry(name, part_of(folder, GENERATED), pixels, poses, stride, **how))
    return entries


def _entry(
    name: str,
    videos: Path,
    pixels: Location | None,
    poses: Location | None,
    stride: int | None,
    **how: Any,
) -> Entry:
    frames, cameras, real = None, None, None
    if isinstance(pixels, Path) and not is_dataset(pixels):
        frames = pair_with_folder(videos, part_of(pixels, TARGETS), how["extra_frames"])
        real = {video: pair.target for video, pair in frames.pairs.items()}
    if poses is not None:
        cameras = pair_with_references(videos, poses, None, stride, None, **how, targets=real)
    if pixels is not None and frames is None:
        clips = cameras if pixels == poses else None
        frames = pair_with_clips(
            clips or pair_with_references(videos, pixels, None, stride, None, **how)
        )
    return Entry(name, frames, cameras)


def real_footage(entries: Sequence[Entry]) -> Entry | None:
    """Each target in place of a video of it: what a perfect model would score."""
    pairs, posed, records = {}, {}, {}
    for entry in entries:
        for video, pair in entry.frames.pairs.items() if entry.frames else ():
            if (name := entry.target_of(video)) in pairs:
                continue
            records[name] = replace(pair.record, exposed=False, copied_frames=0, depth=None)
            pairs[name] = VideoPair(pair.target, pair.target, records[name])
            if entry.cameras and (model := entry.cameras.videos.get(video)):
                posed[name] = model.showing(pair.target)
    cameras = Pairing(posed, records={name: records[name] for name in posed}) if posed else None
    return Entry(REAL, VideoPairs(pairs), cameras) if pairs else None


def motionless_frames(real: VideoPairs) -> VideoPairs:
    """The first frame of each target, repeated."""
    return VideoPairs(
        {
            name: replace(pair, video=StillVideo(pair.target.path, original=pair.target))
            for name, pair in real.pairs.items()
        }
    )


def _root_of(folder: Path) -> Path:
    return folder.parent if folder.name == GENERATED else folder


def _own(folder: Path, part: str) -> Path | None:
    root = _root_of(folder)
    return root / part if (root / GENERATED).is_dir() and (root / part).is_dir() else None
