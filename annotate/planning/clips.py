"""From an input to its clips: which frames each one has."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache

import numpy as np

from annotate.execution import watchdog
from annotate.geometry.interface import Frames
from annotate.planning.fingerprints import Digests, digests
from annotate.planning.layouts import require_one_view
from annotate.planning.shots.finding import find_shots
from annotate.settings import Settings
from clipset.cameras import Intrinsics
from clipset.errors import InputError, VideoError
from clipset.formats.pose_file import Trajectory
from clipset.formats.reading import Source
from clipset.video.media import Media, Times

# Eleven minutes at 30 fps. At the default size a row's columns then stay well under 2 GiB.
MAX_CLIP_FRAMES = 20_000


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

    @property
    def intrinsics(self) -> Intrinsics | None:
        return self.reference.intrinsics if self.reference else None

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


Planned = tuple[list[ClipPlan], Digests]


def by_video(sources: Iterable[Source]) -> list[list[Source]]:
    """Groups for `plan_together`, in the order of their first members."""
    groups = defaultdict(list)
    for source in sources:
        groups[source.media or source.id].append(source)
    return list(groups.values())


def plan_together(sources: Sequence[Source], settings: Settings) -> list[Planned | Exception]:
    """Plan sources that share their pixels. A bad input gets its error, and spares the others."""
    outcomes: list[Planned | Exception] = []
    with ExitStack() as closing:
        opened = cache(lambda media: closing.enter_context(media.opened()))
        for source in watchdog.progress(sources):
            try:
                reference, media = _checked_reference(source, settings), opened(source.media)
                plans = _plan(source.id, media, reference, settings)
                first_frame = plans[0].source_frames[0]
                outcomes.append((plans, digests(source, media.hashes(), reference, first_frame)))
            except (InputError, OSError) as error:
                outcomes.append(error.with_traceback(None))
    return outcomes


def _checked_reference(source: Source, settings: Settings) -> Trajectory | None:
    if isinstance(source.fault, OSError):  # It may not even be a pose file.
        raise source.fault
    reference = source.reference()
    if source.fault is not None:
        raise source.fault
    if reference is None and settings.poses == "reference":
        raise InputError(f"{source.path}: has no pose file, which --poses reference needs")
    if reference is not None and len(reference) > MAX_CLIP_FRAMES:
        raise InputError(f"{source.path}: past the limit of {MAX_CLIP_FRAMES} poses; split it")
    return reference


def _plan(
    input_id: str, media: Media, reference: Trajectory | None, settings: Settings
) -> list[ClipPlan]:
    """One clip where there are poses; else a clip for each stretch of each shot."""
    if reference is not None:
        numbers, keys = media.locate(times := reference.timestamps_us)
        media = media.narrowed(keys)
        return [ClipPlan(input_id, media, keys, numbers, times, settings.max_size, reference)]

    times, pieces = _pieces(media, settings)
    return [
        ClipPlan(
            id=input_id if len(pieces) == 1 else piece_id(input_id, piece),
            media=media.narrowed(times[piece]),
            keys=times[piece],
            source_frames=piece,
            timestamps_us=times[piece] - times[0],
            max_size=settings.max_size,
            reference=None,
        )
        for piece in pieces
    ]


def piece_id(input_id: str, source_frames: Times) -> str:
    return f"{input_id}_{source_frames[0]}"


def _pieces(media: Media, settings: Settings) -> tuple[Times, list[Times]]:
    """The times of all frames, and the numbers of those in each clip."""
    times, shots = media.shots(find_shots)
    is_kept = np.isin(np.arange(len(times)), thin(times, settings.max_fps))
    thinned = [shot[is_kept[shot]] for shot in shots]
    longest = min(settings.max_clip_frames, MAX_CLIP_FRAMES)
    pieces = [
        piece
        for shot in thinned
        if len(shot)
        for piece in np.array_split(shot, -(-len(shot) // longest))
    ]
    if not pieces:
        raise VideoError(f"{media.path}: its frames are blank")
    require_one_view(media, times[max(pieces, key=len)])
    return times, pieces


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
