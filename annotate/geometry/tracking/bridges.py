"""Tying together runs of frames that few tracks join, through frames that look alike."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
from jaxtyping import Bool, Int

from annotate.geometry.sift import Matches
from annotate.geometry.threads import map_in_threads
from annotate.geometry.tracking.flow import GuidedFlow
from annotate.geometry.tracking.matching import on_epipolar_lines
from annotate.geometry.tracking.search import Observations, PatchSearch, observed
from annotate.geometry.tracking.table import Tracks, evenly_spaced

FrameNumbers = Int[np.ndarray, "chosen"]

# A link is weak if so few tracks, and so small a share of a frame's, carry the scale across it.
_WEAK_TRACKS, _WEAK_SHARE = 40, 0.15
_BROKEN_TRACKS = 12
_NEAR_FRAMES = 3
_SPREAD_CANDIDATES = 16
_TRIED_PAIRS, _BRIDGES = 8, 3
_MIN_MATCHES = 20


def chunk_bridges(search: PatchSearch, tracks: Tracks) -> list[Observations]:
    """Further observations: from frames close by over a weak link, and from any over a break.

    A frame that is far off may show a look-alike, such as the other side of a building. Where
    there is a path, it is left to the cameras to tell.
    """
    counts = np.diff(tracks.frame_starts)
    is_weak = tracks.passing < min(_WEAK_TRACKS, _WEAK_SHARE * np.median(counts))
    near = {
        (earlier, earlier + step)
        for frame in np.flatnonzero(is_weak).tolist()
        for step in range(2, _NEAR_FRAMES + 1)
        for earlier in range(max(frame - step + 1, 0), min(frame, tracks.frame_count - step))
    }
    found = exchanged(search, tracks, sorted(near))
    if len(broken := breaks(tracks)):
        spread = evenly_spaced(tracks.frame_count, _SPREAD_CANDIDATES)
        frames = np.unique([*spread, *search.matcher.described(), *(broken - 1), *broken])
        found += bridges(search, tracks, broken, frames)
    return found


def breaks(tracks: Tracks) -> FrameNumbers:
    """The frames that too few tracks join to those before them to give even a rough pose."""
    first, last = tracks.spans[:, tracks.lengths >= 2]
    crossing = tracks.passing + np.bincount(first, minlength=tracks.frame_count)
    frames = np.flatnonzero(crossing < _BROKEN_TRACKS) + 1
    return frames[
        (frames > first.min(initial=tracks.frame_count)) & (frames <= last.max(initial=0))
    ]


def bridges(
    search: PatchSearch,
    tracks: Tracks,
    links: FrameNumbers,
    frames: FrameNumbers,
    may_match: Bool[np.ndarray, "chosen chosen"] | bool = True,
) -> list[Observations]:
    """Ties each run between two `links` to the most alike of `frames` before it, and after it."""
    matcher, chosen = search.matcher, set()
    match_coarsely = partial(matcher.match, thorough=False)
    likeness = matcher.likeness(frames.tolist())
    is_open = may_match & (tracks.shared_counts[np.ix_(frames, frames)] < _WEAK_TRACKS)
    for start, stop in pairwise(np.r_[0, links, tracks.frame_count]):
        is_inside = (frames >= start) & (frames < stop)
        for is_outside in (frames < start, frames >= stop):
            own, other = np.nonzero(is_inside[:, None] & is_outside & is_open)
            best = np.argsort(-likeness[own, other], kind="stable")[:_TRIED_PAIRS]
            pairs = np.sort(frames[np.c_[own, other][best]], axis=1).tolist()
            found = map_in_threads(lambda pair: match_coarsely(*pair), pairs)
            counts = {(a, b): len(own[0]) for (a, b), own in zip(pairs, found, strict=True)}
            ranked = sorted(counts, key=lambda pair: -counts[pair])[:_BRIDGES]
            chosen |= {pair for pair in ranked if 2 * counts[pair] >= counts[ranked[0]]}
    return exchanged(search, tracks, sorted(chosen))


def exchanged(
    search: PatchSearch, tracks: Tracks, pairs: Iterable[Sequence[int]]
) -> list[Observations]:
    """Where each frame of a pair sees the other's tracks, if they match."""
    found = map_in_threads(lambda pair: _exchange(search, tracks, *pair), pairs)
    return [seen for both in found for seen in both]


def _exchange(search: PatchSearch, tracks: Tracks, one: int, other: int) -> list[Observations]:
    start, end = search.matcher.match(one, other, thorough=False)
    if len(start) < _MIN_MATCHES:
        return []
    return [
        _transfer(search, tracks, one, other, (start, end)),
        _transfer(search, tracks, other, one, (end, start)),
    ]


def _transfer(
    search: PatchSearch, tracks: Tracks, source: int, target: int, guides: Matches
) -> Observations:
    """Where `target` sees those tracks of `source` that it does not have yet."""
    _, ids, positions = observed(tracks, source)
    is_new = ~np.isin(ids, observed(tracks, target)[1])
    ids, positions = ids[is_new], positions[is_new]
    if not len(ids):
        return target, ids, positions
    flow = GuidedFlow(search.greys[source], search.greys[target], positions, guides)
    is_sure = flow.leading_back(search.is_inside(flow.warps[:, :, 2]))
    sure = source, ids[is_sure], positions[is_sure]
    found = search.transfer(sure, flow.warps[is_sure], search.image(target))
    start = positions[np.isin(ids, found.ids)]
    found = found[on_epipolar_lines((start, found.positions), guides)]
    return target, found.ids, found.positions
