"""What is left of a video that is partly annotated, wherever its cuts are found now."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from jaxtyping import Bool

from annotate.planning.clips import ClipPlan, piece_id
from annotate.planning.shots.finding import runs
from clipset.store.clip import Clip

# Pose files often leave out a few frames at either end of their video.
MAX_UNCOVERED_US = 1_000_000

Stretch = Clip | ClipPlan


def remainder(input_id: str, plans: list[ClipPlan], stored: list[Clip]) -> list[ClipPlan]:
    """The parts of `plans` that no `stored` clip holds.

    Ids would not tell: another version of c2v, or of its decoder, may have cut elsewhere.
    """
    spans, left = _spans(stored), []
    for plan in plans:
        is_free = ~_is_within(plan, spans)
        left += [plan] if is_free.all() else [_part(input_id, plan, run) for run in runs(is_free)]
    return left


def overlap(first: Stretch, second: Stretch) -> bool:
    """Whether two stretches of one video have a moment in common."""
    (start, end), (other_start, other_end) = _spans([first, second])
    return bool(start <= other_end and other_start <= end)


def is_covered(stretch: Stretch, others: Iterable[Stretch]) -> bool:
    """Whether the `others` span most of its frames, and all but less than a second."""
    free_share = 1 - _is_within(stretch, _spans(others)).mean()
    return bool(free_share < 0.5 and free_share * np.ptp(stretch.timestamps_us) < MAX_UNCOVERED_US)


def _spans(stretches: Iterable[Stretch]) -> np.ndarray:
    return np.array([each.source_frames[[0, -1]] for each in stretches]).reshape(-1, 2)


def _is_within(stretch: Stretch, spans: np.ndarray) -> Bool[np.ndarray, "frame"]:
    frames = stretch.source_frames[:, None]
    return np.count_nonzero((spans[:, 0] <= frames) & (frames <= spans[:, 1]), axis=1) > 0


def _part(input_id: str, plan: ClipPlan, run: range) -> ClipPlan:
    return replace(plan.part(run), id=piece_id(input_id, plan.source_frames[run]))
