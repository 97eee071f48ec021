"""Tying together runs of frames that few tracks join, through frames that look alike."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from annotate.geometry.sift import Matches
from annotate.geometry.tracking.flow import guided_flow
from annotate.geometry.tracking.matching import on_epipolar_lines
from annotate.geometry.tracking.search import Observations, PatchSearch, observed
from annotate.geometry.tracking.table import Tracks, evenly_spaced

# A link is weak if so few tracks, and so small a share of a frame's, carry the scale across it.
_WEAK_TRACKS, _WEAK_SHARE = 40, 0.15
_SPREAD_CANDIDATES = 16
_TRIED_PAIRS, _BRIDGES = 8, 3
_MIN_MATCHES = 20


def bridge_weak_links(search: PatchSearch, tracks: Tracks) -> Iterator[Observations]:
    """Further observations, in the frames on either side of a weak link that look most alike."""
    weak = _weak_links(tracks)
    if not len(weak):
        return
    matcher = search.matcher
    spread = evenly_spaced(tracks.frame_count, _SPREAD_CANDIDATES)
    frames = np.unique([*spread, *matcher.described(), *(weak - 1), *weak])
    likeness = matcher.likeness(frames.tolist())
    is_apart = tracks.shared_counts[np.ix_(frames, frames)] < _WEAK_TRACKS
    chosen = set()
    # Each run between two weak links is tied to the frames before it, and to those after it.
    bounds = np.r_[0, weak, tracks.frame_count]
    for start, stop in pairwise(bounds):
        is_inside = (frames >= start) & (frames < stop)
        for is_outside in (frames < start, frames >= stop):
            own, other = np.nonzero(is_inside[:, None] & is_outside & is_apart)
            best = np.argsort(-likeness[own, other], kind="stable")[:_TRIED_PAIRS]
            pairs = np.sort(frames[np.c_[own, other][best]], axis=1).tolist()
            counts = {(a, b): len(matcher.match(a, b, thorough=False)[0]) for a, b in pairs}
            ranked = sorted(counts, key=lambda pair: -counts[pair])[:_BRIDGES]
            least = max(_MIN_MATCHES, max(counts.values(), default=0) / 2)
            chosen |= {pair for pair in ranked if counts[pair] >= least}
    for earlier, later in sorted(chosen):
        start, end = matcher.match(earlier, later, thorough=False)
        yield transfer_tracks(search, tracks, earlier, later, (start, end))
        yield transfer_tracks(search, tracks, later, earlier, (end, start))


def transfer_tracks(
    search: PatchSearch, tracks: Tracks, source: int, target: int, guides: Matches
) -> Observations:
    """Where `target` sees those tracks of `source` that it does not have yet."""
    _, ids, positions = observed(tracks, source)
    is_new = ~np.isin(ids, observed(tracks, target)[1])
    ids, positions = ids[is_new], positions[is_new]
    if not len(ids):
        return target, ids, positions
    warps, is_sure = guided_flow(search.greys[source], search.greys[target], positions, guides)
    sure = source, ids[is_sure], positions[is_sure]
    found = search.transfer(sure, warps[is_sure], search.image(target))
    start = positions[np.isin(ids, found.ids)]
    found = found[on_epipolar_lines((start, found.positions), guides)]
    return target, found.ids, found.positions


def _weak_links(tracks: Tracks) -> np.ndarray:
    """The frames that are only weakly joined to those before them."""
    counts = np.diff(tracks.frame_starts)
    is_weak = tracks.passing[1:-1] < min(_WEAK_TRACKS, _WEAK_SHARE * np.median(counts))
    return np.flatnonzero(is_weak) + 2
