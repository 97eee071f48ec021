"""A clip's metres per unit, from depth in metres for a few of its frames."""

from collections.abc import Callable, Sequence

import numpy as np

from annotate.geometry.scale import median_and_spread
from clipset.images import resize
from clipset.store.clip import Clip

MetresOf = Callable[[int], np.ndarray]
"""Gives a frame's depth in metres, at any size. 0 is unknown."""

KEYFRAMES = 8
# A frame counts if both have depth for this share of it.
MIN_SHARED = 0.02


def fit_metres(clip: Clip, numbers: Sequence[int], metres_of: MetresOf) -> dict[str, float | None]:
    """Each frame has one vote, since a model errs by the frame far more than by the pixel."""
    parts = np.array_split(np.asarray(numbers), min(KEYFRAMES, len(numbers)))
    votes = [vote for part in parts if (vote := _vote(clip, part, metres_of)) is not None]
    if not votes:
        return {"metres_per_unit": None, "metres_spread": None}
    metres, spread = median_and_spread(votes)
    # One frame agrees with itself, which says nothing.
    return {"metres_per_unit": metres, "metres_spread": spread if votes[1:] else None}


def _vote(clip: Clip, part: np.ndarray, metres_of: MetresOf) -> float | None:
    """The log of metres per unit, by the middle frame of a part of the clip or else an end."""
    for number in part[[len(part) // 2, 0, -1]].tolist():
        stored = clip.still_depth(number)
        if np.mean(stored > 0) >= MIN_SHARED:
            metres = resize(metres_of(number), *stored.shape, nearest=True)
            is_shared = (stored > 0) & (metres > 0)
            if is_shared.mean() < MIN_SHARED:
                return None
            return float(np.median(np.log(metres[is_shared] / stored[is_shared])))
    return None
