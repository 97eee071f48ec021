"""Tying together runs of frames that a jump or a flash has parted."""

from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np

from annotate.geometry.sift import Matches
from annotate.geometry.tracking.flow import MIN_GUIDES, guided_flow
from annotate.geometry.tracking.search import Observations, PatchSearch

_BREAK_BELOW = 0.15  # The share of a frame's tracks that reach the next.
_SPREAD_CANDIDATES = 16
_MAX_BREAKS = 4
_BRIDGES = 6


def bridge_breaks(search: PatchSearch, seen: list[Observations]) -> Iterator[Observations]:
    """Further observations, in the frames of one run that look most like frames of another."""
    breaks = [
        frame
        for (_, before, _), (frame, after, _) in pairwise(seen)
        if np.isin(before, after).sum() <= _BREAK_BELOW * len(before)
    ]
    if not breaks:
        return
    spread = np.linspace(0, len(seen) - 1, _SPREAD_CANDIDATES, dtype=int)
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
        yield _transfer(search, seen[earlier], later, (start, end))
        yield _transfer(search, seen[later], earlier, (end, start))


def _transfer(
    search: PatchSearch, seen: Observations, target: int, guides: Matches
) -> Observations:
    source, ids, positions = seen
    if not len(ids):
        return target, ids, positions
    warps, is_sure = guided_flow(search.greys[source], search.greys[target], positions, guides)
    sure = source, ids[is_sure], positions[is_sure]
    found = search.transfer(sure, warps[is_sure], search.image(target))
    return target, found.ids, found.positions
