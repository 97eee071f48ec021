"""Holding on to the faint backdrop of a camera that barely moves, while things cross the picture.

Corners are found by contrast, so over plain ground most of them may lie on what drives past, and a
change of exposure ends the few others. They are therefore looked for in every frame anew.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from jaxtyping import Int

from annotate.geometry.tracking.patches import upright_warps
from annotate.geometry.tracking.search import (
    ActiveTracks,
    Observations,
    PatchSearch,
    observed,
    tabulate,
)
from annotate.geometry.tracking.table import REGIONS_ACROSS, Tracks, region_count, region_of

_FAST_PIXELS = 1.0  # In one frame.
_RIVAL_SHARE = 0.3
"""Of a frame's tracks. Fewer fast ones are outvoted."""
# Shares of the picture's regions: with fast tracks in any frame, and with slow ones in the best.
_MAX_CROSSED, _MIN_CLEAR = 0.75, 0.5
_MAX_UNHIDDEN = 0.5
_SLACK = 0.3  # How much less a patch may correlate when it is known where it must be.
_AGREEING_PIXELS = 1.0
_MIN_PATCHES = 12
_MIN_SPANNED = 0.3
"""The share of the picture that they must surround. Logos and the horizon surround less."""


def hold_backdrop(search: PatchSearch, tracks: Tracks) -> list[Observations] | None:
    """The slow tracks alone, if one frame's are found in all others except behind the fast."""
    is_fast = tracks.mean_by_track(np.linalg.norm(tracks.velocity, axis=1)) > _FAST_PIXELS
    fast, slow = tracks.only(is_fast), tracks.only(~is_fast)
    if not (np.diff(fast.frame_starts) > _RIVAL_SHARE * np.diff(tracks.frame_starts)).any():
        return None
    crossed, clear = (_region_counts(each) > 1 for each in (fast, slow))
    clearest, regions = int(clear.sum(axis=1).argmax()), region_count(tracks.size)
    if (
        crossed.sum(axis=1).max() > _MAX_CROSSED * regions
        or clear[clearest].sum() < _MIN_CLEAR * regions
    ):
        return None

    found = [observed(slow, clearest)]
    patches = ActiveTracks.extract(*found[0][1:], search.image(clearest))
    for frames in (range(clearest - 1, -1, -1), range(clearest + 1, tracks.frame_count)):
        found += (held := list(_follow(search, patches, frames)))
        if len(held) < len(frames):
            return None
    # A thing hides the backdrop that it crosses. What stays in sight over it is an overlay.
    counts = _region_counts(tabulate(found, search.greys))
    if (counts * crossed).sum() > _MAX_UNHIDDEN * (counts.max(axis=0) * crossed).sum():
        return None
    others = slow.where(~np.isin(slow.track, patches.ids))
    return found + [observed(others, frame) for frame in range(tracks.frame_count)]


def _follow(search: PatchSearch, patches: ActiveTracks, frames: range) -> Iterator[Observations]:
    """The patches that move as one, in each of `frames` until they are lost."""
    start = patches.positions
    motion: np.ndarray = np.eye(2, 3)
    for frame in frames:
        predicted = upright_warps(cv2.transform(start[None], motion)[0])
        found, is_found = search.align(patches, predicted, search.image(frame), _SLACK)
        if len(found) < _MIN_PATCHES:
            return
        motion, agrees = cv2.estimateAffinePartial2D(
            start[is_found], found.positions, ransacReprojThreshold=_AGREEING_PIXELS
        )
        found = found[agrees[:, 0] > 0]
        if len(found) < _MIN_PATCHES:
            return
        if cv2.contourArea(cv2.convexHull(found.positions)) < _MIN_SPANNED * search.greys[0].size:
            return
        yield frame, found.ids, found.positions


def _region_counts(tracks: Tracks) -> Int[np.ndarray, "frame region"]:
    counts = np.zeros((tracks.frame_count, REGIONS_ACROSS**2), int)
    np.add.at(counts, (tracks.frame, region_of(tracks.pixels, tracks.size)), 1)
    return counts
