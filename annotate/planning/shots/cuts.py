"""Finding where one shot of a video ends and the next begins, and what only interrupts one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np

from annotate.planning.shots.changes import Changes
from annotate.planning.shots.frame_matching import View, is_one_scene
from clipset.video.display import Image

Read = Callable[[list[int]], Iterable[Image]]
"""Gives frames by number, at `CONFIRM_SIZE`."""

LONGEST_FLASH = 4
# Where frames lie far apart, two neighbours may not match though the frames around them do.
_REACH = 3


@dataclass(frozen=True)
class Cuts:
    starts: list[int]
    """The frames that begin a new shot."""
    flashes: list[int]
    """Frames that show nothing of the shot which goes on after them."""


def find_cuts(changes: Changes, read: Read) -> Cuts:
    """A jerk changes the picture as a cut does, so a cut must also break the scene's geometry."""
    is_blank = changes.are_blank()
    pairs = _pairs_across_suspects(changes)
    needed = {frame for each in pairs.values() for a, b in each for frame in range(a, b + 1)}
    views = _Views(sorted(needed), read)
    cuts, start, resumed = Cuts([], []), 0, 0
    for frame, candidates in pairs.items():
        if frame <= resumed or is_blank[frame - 1]:
            continue
        views.forget_before(frame - LONGEST_FLASH - 1)
        linked = (b for a, b in candidates if a >= start and is_one_scene(views[a], views[b]))
        if (after := next(linked, None)) is None:
            cuts.starts.append(start := frame)
            continue
        resumed = after
        cuts.flashes.extend(
            between
            for between in range(frame, after)
            if is_blank[between] or not is_one_scene(views[between], views[after])
        )
    return cuts


def _pairs_across_suspects(changes: Changes) -> dict[int, list[tuple[int, int]]]:
    """For each suspect, the pairs of frames that would show it to be no cut, nearest first."""
    is_blank, is_spike = changes.are_blank(), changes.are_spikes()
    is_far_apart = changes.are_far_apart()
    is_suspect = is_spike | changes.are_recoloured()
    is_suspect[1:-1] |= is_blank[1:-1] & ~is_blank[2:]

    def is_shown(frame: int) -> bool:
        return 0 <= frame < len(is_blank) and not is_blank[frame]

    pairs = {}
    for frame in np.flatnonzero(is_suspect).tolist():
        reach = _REACH if is_far_apart[frame] else 1
        befores = set(range(frame - reach, frame))
        # One blank frame is a flash. Several that come gently are a fade.
        afters = set(range(frame, frame + reach + int(is_blank[frame])))
        if is_spike[frame]:  # The other end of a flash is a spike too.
            near = range(max(1, frame - LONGEST_FLASH), frame + LONGEST_FLASH + 1)
            ends = [end for end in near if end < len(is_spike) and is_spike[end]]
            befores |= {end - 1 for end in ends if end <= frame}
            afters |= {end for end in ends if end >= frame}
        across = product(filter(is_shown, befores), filter(is_shown, afters))
        pairs[frame] = sorted(across, key=lambda pair: (pair[1] - pair[0], pair[1]))
    return pairs


class _Views:
    """Reads the `frames` once and in order, and holds only those that are still wanted."""

    def __init__(self, frames: list[int], read: Read) -> None:
        self._unread = zip(frames, read(frames), strict=True)
        self._held: dict[int, View] = {}
        self._first = 0

    def __getitem__(self, frame: int) -> View:
        while frame not in self._held:
            number, image = next(self._unread)
            if number >= self._first:
                self._held[number] = View(image)
        return self._held[frame]

    def forget_before(self, frame: int) -> None:
        self._first = frame
        self._held = {number: view for number, view in self._held.items() if number >= frame}
