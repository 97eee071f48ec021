"""From an input to its clips: which frames each one has."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from annotate import cuts, watchdog
from annotate.geometry.interface import Frames
from annotate.settings import Settings
from clipset.display import Image
from clipset.errors import InputError, VideoError
from clipset.inputs import Source
from clipset.media import Media, Times
from clipset.pixelsplat import PackedClip
from clipset.posefile import Trajectory
from clipset.video import frame_times_us, iter_frames

# Eleven minutes at 30 fps. At the default size a row's columns then stay well under 2 GiB.
MAX_POSED_FRAMES = 20_000


@dataclass(frozen=True)
class ClipPlan:
    id: str
    media: Media
    keys: Times
    """What `media.read` knows the frames by."""
    source_frames: Times
    timestamps_us: Times
    max_size: int
    reference: Trajectory | None

    def __len__(self) -> int:
        return len(self.keys)

    def decode(self, frames: Iterable[int]) -> Frames:
        """The frames with these numbers in the clip, which must not decrease."""
        keys, slots = np.unique(self.keys[list(frames)], return_inverse=True)
        decoded = np.empty(0, np.uint8)
        for index, image in enumerate(self.media.read(keys.tolist(), self.max_size)):
            if index == 0:
                decoded = np.empty((len(slots), *image.shape), np.uint8)
            decoded[slots == index] = image
        return decoded


def plan(source: Source, settings: Settings) -> list[ClipPlan]:
    """One clip for a pose file; for a video without one, a clip for each stretch of each shot."""
    reference = source.reference()
    if source.fault is not None:
        raise source.fault
    assert source.media is not None
    if reference is not None:
        if len(reference) > MAX_POSED_FRAMES:
            raise InputError(f"{source.path}: past the limit of {MAX_POSED_FRAMES} poses; split it")
        numbers, keys = source.media.locate(reference.timestamps_us)
        times = reference.timestamps_us
        return [
            ClipPlan(source.id, source.media, keys, numbers, times, settings.max_size, reference)
        ]
    if settings.poses == "reference":
        raise InputError(f"{source.path}: has no pose file, which --poses reference needs")

    times, shot_starts, blanks = _scan(source.media)
    kept = np.setdiff1d(thin(times, settings.max_fps), blanks)
    if not len(kept):
        raise VideoError(f"{source.path}: its frames are blank")
    bounds = sorted([0, *shot_starts, *blanks, len(times)])
    shots = [kept[a:b] for a, b in pairwise(np.searchsorted(kept, bounds))]
    pieces = [
        piece
        for shot in shots
        if len(shot)
        for piece in np.array_split(shot, -(-len(shot) // settings.max_clip_frames))
    ]
    return [
        ClipPlan(
            id=source.id if len(pieces) == 1 else f"{source.id}_{piece[0]}",
            media=source.media,
            keys=times[piece],
            source_frames=piece,
            timestamps_us=times[piece] - times[0],
            max_size=settings.max_size,
            reference=None,
        )
        for piece in pieces
    ]


def thin(times_us: Times, max_fps: float) -> Times:
    """The numbers of the frames to keep, so that on average at most `max_fps` are shown."""
    period_us = 1e6 / max_fps
    # Containers round times and phones jitter: 30 fps must not lose frames to a limit of 30.
    slack_us = np.median(np.diff(times_us)) / 4 if len(times_us) > 1 else 0.0
    kept, due_us = [], float(times_us[0])
    for number, time_us in enumerate(times_us.tolist()):
        if time_us >= due_us - slack_us:
            kept.append(number)
            due_us = max(due_us, time_us - 2 * slack_us) + period_us
    return np.array(kept)


def _scan(media: Media) -> tuple[Times, list[int], list[int]]:
    """The time of every frame that decodes, the frames that follow a cut, and the blank ones."""
    frame_times_us(media.path)  # Refuses a truncated file before it is decoded.
    times, changes, blanks, previous = [], [], [], None
    for time_us, image in watchdog.progress(iter_frames(media.path, cuts.SEARCH_SIZE)):
        times.append(time_us)
        blanks.append(cuts.is_blank(image))
        changes.append(0.0 if previous is None else cuts.change(previous, image))
        previous = image

    def read(frames: list[int]) -> Iterable[Image]:
        return watchdog.progress(media.read([times[i] for i in frames], cuts.CONFIRM_SIZE))

    return np.array(times), cuts.find_cuts(np.array(changes), read), np.flatnonzero(blanks).tolist()


def location(path: Path) -> str:
    """Tells two inputs with one id apart, without putting the user's paths into the dataset."""
    return _hash([os.fsencode(os.path.realpath(path))])


def stamp(source: Source) -> str:
    """Changes whenever the input's files may have. It costs no reading."""
    stats = [path.stat() for path in source.files() if path.exists()]
    signature = [(stat.st_size, stat.st_mtime_ns) for stat in stats], source.fault is None
    return _hash([repr(signature).encode()])


def digest(source: Source) -> str:
    """Changes only when the contents of the input's files do."""
    if isinstance(source.media, PackedClip):
        return _hash([source.media.digest()])
    return _hash(_file_digest(path, path.stat().st_ctime_ns) for path in source.files())


@lru_cache(maxsize=1024)  # Several clips share one long video.
def _file_digest(path: Path, _changed_ns: int) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _hash(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:24]
