"""The folder that `c2v generate` writes, and what it records about each video."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clipset.errors import InputError
from clipset.text import read_json
from eval.videos import is_one_video

GENERATED, TARGETS, CAMERAS = "generated", "targets", "cameras"
CONDITIONING, RECORDS = "conditioning", "records"


@dataclass(frozen=True)
class Record:
    exposed: bool | None = None
    """Whether the model trained on the video's footage. None where that is not known."""
    copied_frames: int = 0
    """How many leading frames are copies of a given image."""
    target: dict[str, Any] | None = None
    """The digest of the source video as `footage`, and the target's `source_frames` in it."""
    is_real: bool = False
    """Whether the video is that target itself, which no model made."""

    def marks(self) -> dict[str, Any]:
        """What the video's row of a report says of it."""
        return {"exposed": self.exposed, "target": self.target}


def part_of(path: Path, part: str) -> Path:
    """That folder of a whole output. Any other path stands for itself."""
    is_output = (path / GENERATED).is_dir() and (path / CAMERAS).is_dir()
    return path / part if is_output else path


def output_holding(path: Path, part: str) -> Path | None:
    """The output in whose folder `part` this path lies."""
    outputs = (folder.parent for folder, _ in _places(path.resolve(), part))
    return next((output for output in outputs if (output / GENERATED).is_dir()), None)


def frame_lists_of(videos: Path) -> Path | None:
    """The folder of their pose files, if `videos` is all or a part of an output's videos."""
    places = _places(videos.parent if is_one_video(videos) else videos, GENERATED, TARGETS)
    lists = (folder.parent / CAMERAS / below for folder, below in places)
    return next(filter(Path.is_dir, lists), None)


def read_record(video: Path) -> Record:
    """An empty one for a video from elsewhere."""
    for folder, below in _places(video, GENERATED, TARGETS):
        if (path := folder.parent / RECORDS / below.parent / f"{below.stem}.json").is_file():
            record = _parse_record(path)
            return record if folder.name == GENERATED else Record(False, 0, record.target, True)
    return Record()


def _parse_record(path: Path) -> Record:
    match read_json(path):
        case {
            "exposed": bool() | None as exposed,
            "copied_frames": int(copied_frames),
            "target": {"footage": str(), "source_frames": list()} | None as target,
        }:
            keys = "footage", "source_frames"
            return Record(exposed, copied_frames, target and {key: target[key] for key in keys})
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
    # As named, and where its links lead: either may be the one inside an output.
    for whole in dict.fromkeys((Path(os.path.normpath(path.absolute())), path.resolve())):
        for folder in (whole, *whole.parents):
            if folder.name in parts:
                yield folder, whole.relative_to(folder)
