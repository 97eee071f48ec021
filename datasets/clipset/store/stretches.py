"""Comparing clips of one video by the frames that they take from it."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np
from jaxtyping import Bool, Int64

# Pose files often leave out a few frames at either end of their video.
MAX_UNCOVERED_US = 1_000_000
_HASH_CHARACTERS = 24

Span = tuple[int, int]
"""A clip's first and last frame in its video."""


class Spanning(Protocol):
    """A clip that is stored, planned or removed."""

    @property
    def source_frames(self) -> Int64[np.ndarray, "frame"]: ...


class Stretch(Spanning, Protocol):
    """One whose frames are all known."""

    @property
    def timestamps_us(self) -> Int64[np.ndarray, "frame"]: ...


def video_digest(digest: str) -> str:
    """The part of a clip's digest that stands for its pixels, which all clips of a video share."""
    return digest.partition("-")[0][:_HASH_CHARACTERS]


def span_of(stretch: Spanning) -> Span:
    return int(stretch.source_frames[0]), int(stretch.source_frames[-1])


def shared_part(first: Span, second: Span) -> float:
    """The share of the shorter one that the other has too."""
    shared = min(first[1], second[1]) - max(first[0], second[0]) + 1
    return max(0, shared) / min(last - start + 1 for start, last in (first, second))


def overlap(first: Spanning, second: Spanning) -> bool:
    """Whether they have a moment in common."""
    return shared_part(span_of(first), span_of(second)) > 0


def is_covered(stretch: Stretch, others: Iterable[Spanning]) -> bool:
    """Whether the `others` span most of its frames, and all but less than a second."""
    free_share = 1 - is_within(stretch, map(span_of, others)).mean()
    return bool(free_share < 0.5 and free_share * np.ptp(stretch.timestamps_us) < MAX_UNCOVERED_US)


def is_within(stretch: Stretch, spans: Iterable[Span]) -> Bool[np.ndarray, "frame"]:
    frames, (firsts, lasts) = stretch.source_frames[:, None], np.reshape([*spans], (-1, 2)).T
    return np.count_nonzero((firsts <= frames) & (frames <= lasts), axis=1) > 0
