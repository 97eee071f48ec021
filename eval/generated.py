"""The folder that `c2v generate` writes, and what it records about each video."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clipset.errors import InputError
from clipset.support.text import read_json
from eval.videos import is_one_video, name_below

GENERATED, TARGETS, CAMERAS = "generated", "targets", "cameras"
CONDITIONING, RECORDS = "conditioning", "records"


@dataclass(frozen=True)
class VideoRecord:
    exposed: bool | None = None
    """Whether the model trained on the video's footage. None where that is not known."""
    copied_frames: int = 0
    """How many leading frames are copies of a given image."""
    target: dict[str, Any] | None = None
    """The digest of the source video as `footage`, and the target's `source_frames` in it."""
    is_real: bool = False
    """Whether the video is that target itself, which no model made."""
    depth: str | None = None
    """Where the model's depth came from: the "views" that it read, the whole "clip", or "given"."""
    source: str | None = None
    """What the videos whose targets were cut from one video have in common."""

    def marks(self) -> dict[str, Any]:
        """What the video's row of a report says of it."""
        marks = {"exposed": self.exposed, "target": self.target, "depth": self.depth}
        return marks | {"source_video": self.source}


def part_of(path: Path, part: str) -> Path:
    """That subfolder, if `c2v generate` wrote to `path`. Any other path stands for itself."""
    return path / part if (path / GENERATED).is_dir() and (path / CAMERAS).is_dir() else path


def root_holding(path: Path, part: str) -> Path | None:
    """The folder of `c2v generate` in whose subfolder `part` this path lies."""
    roots = (folder.parent for folder, _ in _places(path.resolve(), part))
    return next((root for root in roots if (root / GENERATED).is_dir()), None)


def frame_lists_of(videos: Path) -> Path | None:
    """The folder of their pose files, if `videos` is all or some of `c2v generate`'s."""
    places = _places(videos.parent if is_one_video(videos) else videos, GENERATED, TARGETS)
    lists = (folder.parent / CAMERAS / below for folder, below in places)
    return next(filter(Path.is_dir, lists), None)


def planned_videos(videos: Path) -> list[str]:
    """The names of all that `c2v generate` set out to write below `videos`, finished or not."""
    for folder, below in _places(videos, GENERATED):
        if (folder.parent / CAMERAS).is_dir() and (split := folder.parent / "split.json").is_file():
            match read_json(split):
                case {"clips": dict(clips)}:
                    root, paths = folder / below, (folder / f"{clip}.mp4" for clip in clips)
                    return [name_below(root, path) for path in paths if root in path.parents]
            raise InputError(f"{split}: not the split that c2v generate writes")
    return []


def read_record(video: Path) -> VideoRecord:
    """An empty one for a video from elsewhere."""
    for folder, below in _places(video, GENERATED, TARGETS):
        if (path := folder.parent / RECORDS / below.parent / f"{below.stem}.json").is_file():
            record = _parse_record(path)
            real = VideoRecord(
                exposed=False, target=record.target, is_real=True, source=record.source
            )
            return record if folder.name == GENERATED else real
    return VideoRecord()


def _parse_record(path: Path) -> VideoRecord:
    match read_json(path):
        case {
            "exposed": bool() | None as exposed,
            "copied_frames": int(copied_frames),
            "target": {"footage": str(), "source_frames": list()} | None as target,
            **others,
        } if others.get("depth") in (None, "views", "clip", "given"):
            source = target and str(target.get("link") or target["footage"])
            target = target and {key: target[key] for key in ("footage", "source_frames")}
            depth = str(others["depth"]) if others.get("depth") else None
            return VideoRecord(exposed, copied_frames, target, depth=depth, source=source)
    raise InputError(f"{path}: not the record that c2v generate writes for a video")


def target_difference(first: dict[str, Any] | None, second: dict[str, Any] | None) -> str | None:
    """In words, where two records' targets are known to differ."""
    if first is None or second is None or first == second:
        return None
    if first["footage"] != second["footage"]:
        return "they are of different source videos"
    frames = (", ".join(map(str, each["source_frames"])) for each in (first, second))
    return "source frames " + " against ".join(frames)


def count_exposure(rows: Sequence[dict[str, Any]]) -> dict[str, int]:
    marks = [row.get("exposed") for row in rows]
    return {"exposed": marks.count(True), "exposure_unknown": marks.count(None)}


def _places(path: Path, *parts: str) -> Iterator[tuple[Path, Path]]:
    """Each folder above `path` that is named as one of `parts`, and the path from there on."""
    # As named, and where its links lead: either may be the one that `c2v generate` wrote.
    for whole in dict.fromkeys((Path(os.path.normpath(path.absolute())), path.resolve())):
        for folder in (whole, *whole.parents):
            if folder.name in parts:
                yield folder, whole.relative_to(folder)
