"""Tying together runs of frames that a jump or a flash has parted."""

from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np

from annotate.geometry.tracking.flow import MIN_GUIDES, Guides, follow_guided
from annotate.geometry.tracking.search import Search, Sighting

_BREAK_BELOW = 0.15  # The share of a frame's tracks that reach the next.
_SPREAD_CANDIDATES = 16
_MAX_BREAKS = 4
_BRIDGES = 6


def bridge_breaks(search: Search, sightings: list[Sighting]) -> Iterator[Sighting]:
    """Further sightings, in the frames of one run that look most like frames of another."""
    breaks = [
        frame
        for (_, before, _), (frame, after, _) in pairwise(sightings)
        if np.isin(before, after).sum() <= _BREAK_BELOW * len(before)
    ]
    if not breaks:
        return
    spread = np.linspace(0, len(sightings) - 1, _SPREAD_CANDIDATES, dtype=int)
    candidates = np.unique([*spread, *(np.c_[breaks[:_MAX_BREAKS]] + [-1, 0]).ravel()]).tolist()
    matches = {
        (earlier, later): search.match(earlier, later)
        for earlier, later in combinations(candidates, 2)
        if any(earlier < frame <= later for frame in breaks)
    }
    ranked = sorted(matches, key=lambda pair: -len(matches[pair][0]))
    chosen = {
        pair
        for frame in breaks
        for pair in [pair for pair in ranked if pair[0] < frame <= pair[1]][:_BRIDGES]
        if len(matches[pair][0]) >= MIN_GUIDES
    }
    for earlier, later in sorted(chosen):
        start, end = matches[earlier, later]
        yield _carried(search, sightings[earlier], later, (start, end))
        yield _carried(search, sightings[later], earlier, (end, start))


def _carried(search: Search, sighting: Sighting, target: int, guides: Guides) -> Sighting:
    source, numbers, positions = sighting
    if not len(numbers):
        return target, numbers, positions
    warps, returns = follow_guided(search.grays[source], search.grays[target], positions, guides)
    sure = source, numbers[returns], positions[returns]
    found = search.carry(sure, warps[returns], search.image(target))
    return target, found.numbers, found.positions
