"""The record of removed clips: just enough to know their footage when it turns up again."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from clipset.errors import InputError
from clipset.store.folder import DatasetFolder, read_records, write_records
from clipset.store.shards import ShardError
from clipset.store.stretches import Span, shared_part, video_digest
from clipset.support.names import listed_id

# Of a hash's 64, on average. Coding a video again changes about one.
_MAX_RECODED_BITS, _MAX_STILL_BITS = 3, 12


class RemovedClipError(ShardError):
    """It was removed after its dataset was opened."""


@dataclass(frozen=True)
class Removal:
    id: str
    source: str
    origin: dict[str, Any]
    frames: Span
    has_poses: bool
    hashes: list[tuple[int, int]] = field(default_factory=list)
    """A few of its frames, each as its number in the video and its perceptual hash."""
    is_undistorted: bool = False

    @property
    def digest(self) -> str:
        return self.origin["digest"]

    @property
    def key(self) -> tuple[str, str]:
        return self.id, self.digest

    @property
    def source_frames(self) -> np.ndarray:
        """The first and the last."""
        return np.array(self.frames)

    @property
    def is_still(self) -> bool:
        """Whether its frames look alike, so that another take may look like them too."""
        frozen = {frame: self.hashes[0][1] for frame, _ in self.hashes}
        return self.looks_like(frozen, _MAX_STILL_BITS)

    def looks_like(self, hashes: Mapping[int, int], bits: float = _MAX_RECODED_BITS) -> bool:
        """Whether a video with these hashes, by frame, shows the same."""
        gaps = [(own ^ hashes[frame]).bit_count() for frame, own in self.hashes if frame in hashes]
        return 2 * len(gaps) > len(self.hashes) and sum(gaps) <= bits * len(gaps)

    def is_shown_by(self, frames: Span, has_poses: bool) -> bool:
        """Whether another clip of its video would bring it back.

        Pose files of one video may share a few frames, and are still different clips.
        """
        return shared_part(self.frames, frames) > (0.5 if has_poses and self.has_poses else 0)


class UnfinishedRemoval(NamedTuple):
    request: str
    """What the user asked for."""
    removals: list[Removal]


class Removals:
    """Finds those of a video, whatever it is called now."""

    def __init__(self, removals: Iterable[Removal]) -> None:
        self._by_mark: dict[tuple[str, ...], list[Removal]] = defaultdict(list)
        self.by_digest: dict[str, list[Removal]] = defaultdict(list)
        self.by_source: dict[str, list[Removal]] = defaultdict(list)
        self.input_ids: set[str] = set()
        for each in removals:
            self.by_digest[each.digest].append(each)
            self.by_source[listed_id(each.source)].append(each)
            self.input_ids.add(each.origin["input_id"])
            marks = list(_marks(each.digest, each.origin["input_id"]))
            if each.has_poses and "-" not in each.digest:  # 0.2.0 kept no hash of its video alone.
                marks.append(("name", each.source))
            for mark in marks:
                self._by_mark[mark].append(each)

    def of_video(self, digest: str, input_id: str) -> list[Removal]:
        marks = _marks(digest, input_id)
        return list({e.key: e for mark in marks for e in self._by_mark.get(mark, ())}.values())

    def suspects(self, source: str, spans: Collection[Span]) -> list[Removal]:
        """Those that a video of this name holds, whatever its bytes, if it looks like them.

        Where the camera stood still, its clips must also start and end where they did.
        """
        named = self.by_source.get(listed_id(source), ())
        ends = {frame for span in spans for frame in span}
        return [e for e in named if e.hashes and (ends.issuperset(e.frames) or not e.is_still)]

    def namesakes(self, source: str) -> list[Removal]:
        """Those whose video is known only by this name."""
        return self._by_mark.get(("name", source), [])


def _marks(digest: str, input_id: str) -> Iterator[tuple[str, ...]]:
    yield "pixels", video_digest(digest)
    if poses := digest.partition("-")[2]:  # A video that was downloaded again has other bytes.
        yield "poses", poses, input_id


def read_removals(dataset: DatasetFolder) -> list[Removal]:
    """Those that are under way too."""
    unfinished = read_unfinished(dataset).removals  # First, since a writer moves them to the log.
    logged = _parsed(read_records(dataset.removed), dataset)
    return list({each.key: each for each in (*logged, *unfinished)}.values())


def write_removals(dataset: DatasetFolder, removals: Iterable[Removal]) -> None:
    write_records(dataset, dataset.removed, map(vars, removals))


def read_unfinished(dataset: DatasetFolder) -> UnfinishedRemoval:
    """Empty, unless a removal is under way or was killed."""
    first, *records = read_records(dataset.pending_removal) or [{}]
    return UnfinishedRemoval(first.get("request", ""), _parsed(records, dataset))


def begin_removal(dataset: DatasetFolder, request: str, removals: list[Removal]) -> None:
    """From now on no new reader sees these clips, and the next writer erases them."""
    lines = map(json.dumps, [{"request": request}, *map(vars, removals)])
    dataset.write(dataset.pending_removal, "\n".join(lines) + "\n")


def _parsed(records: list[dict[str, Any]], dataset: DatasetFolder) -> list[Removal]:
    try:
        for each in records:
            each["frames"] = tuple(each["frames"])
        return [Removal(**each) for each in records]
    except (KeyError, TypeError):
        raise InputError(f"{dataset.removed}: not what c2v remove wrote; restore it") from None
