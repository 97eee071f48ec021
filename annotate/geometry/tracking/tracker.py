"""Carrying tracks from each frame to the next, by the cheapest method that finds them."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from annotate.geometry.sift import Matches, Positions
from annotate.geometry.tracking.corners import find_corners
from annotate.geometry.tracking.flow import MIN_GUIDES, flows_agree, guided_flow, optical_flow
from annotate.geometry.tracking.matching import on_epipolar_lines
from annotate.geometry.tracking.patches import Image
from annotate.geometry.tracking.search import (
    ActiveTracks,
    Observations,
    PatchSearch,
    PerPatch,
    TrackIds,
)

# Shares of the tracks found again, under which the next slower method is tried.
_GUIDE_BELOW = 0.8
_NEW_TEMPLATES_BELOW = 0.7
_SIFT_BELOW, _SIFT_BELOW_IF_FAST = 0.3, 0.6
_FAST_PIXELS = 12.0
_CHANCE_SHARE = 0.03
"""This share of the patches finds a look-alike in any picture."""

_HIDDEN_ABOVE = 0.7
_FEW_TRACKS = 200
_SAME_CORNER_PIXELS = 3.0
_REFILL_BELOW = 0.92
_MIN_CELL_PIXELS = 6


def track_corners(search: PatchSearch) -> Iterator[Observations]:
    """The tracks of every frame in turn. Tracks born late give a frame further observations."""
    area = np.prod(search.last_pixel - search.first_pixel)
    cell = max(_MIN_CELL_PIXELS, round(np.sqrt(area / search.settings.cells)))
    active = ActiveTracks.extract(np.zeros(0, int), np.zeros((0, 2), np.float32), search.image(0))
    hidden, born, enough = active, 0, 0.0
    for frame in range(len(search.greys)):
        image, before = search.image(frame), active
        active, is_wide = _advance(search, before, frame - 1, frame, image)
        is_lost = ~np.isin(before.ids, active.ids)
        if is_wide and len(active) < _FEW_TRACKS:
            # Corners are chosen by contrast, and SIFT also finds what is faint.
            start = search.matcher.match(frame - 1, frame)[0]
            start = start[search.is_inside(start) & _is_apart(start, before.positions[~is_lost])]
            late = ActiveTracks.extract(
                born + np.arange(len(start)), start, search.image(frame - 1)
            )
            yield frame - 1, late.ids, late.positions
            active += _across_wide_step(search, late, frame - 1, frame, image)
            born += len(late)
        if len(hidden):
            again = _advance(search, hidden, frame - 2, frame, image)[0]
            active += again[_is_apart(again.positions, active.positions)]
            enough = np.inf
        # What a flash, a blurred frame or a jerk has hidden may be back in the next frame.
        hidden = before[is_lost & (is_lost.mean() > _HIDDEN_ABOVE if len(before) else False)]
        if len(active) <= enough:
            corners = find_corners(image, active.positions, cell, search.settings.min_gradient)
            corners = corners[search.is_inside(corners)]
            active += ActiveTracks.extract(born + np.arange(len(corners)), corners, image)
            born, enough = born + len(corners), _REFILL_BELOW * len(active)
        yield frame, active.ids, active.positions


def _advance(
    search: PatchSearch, active: ActiveTracks, source: int, target: int, image: Image
) -> tuple[ActiveTracks, bool]:
    """The tracks that are found in `target`, and whether the step was too wide for flow."""
    if not len(active):
        return active, False
    predicted = active.warps.copy()
    predicted[:, :, 2] = optical_flow(*search.greys[[source, target]], active.positions, levels=4)
    found, is_found = search.align(active, predicted, image)
    if len(found) >= _GUIDE_BELOW * len(active):
        return found, False

    guides = active.positions[is_found], found.positions
    is_lost = len(found) < _SIFT_BELOW * len(active)
    is_fast = (
        np.median(np.linalg.norm(predicted[:, :, 2] - active.positions, axis=1)) > _FAST_PIXELS
    )
    if is_lost or (is_fast and len(found) < _SIFT_BELOW_IF_FAST * len(active)):
        matched = search.matcher.match(source, target, thorough=is_lost)
        if len(matched[0]) and not flows_agree(guides, matched):
            # Flow stops at the nearest look-alike, such as the next window of a row.
            return _across_wide_step(search, active, source, target, image), True
    if len(found) < max(_CHANCE_SHARE * len(active), MIN_GUIDES):
        return found[np.full(len(found), len(found) >= _CHANCE_SHARE * len(active))], False
    wanted = _NEW_TEMPLATES_BELOW * len(active) - len(found)
    return found + _guided(search, active[~is_found], source, target, image, guides, wanted), False


def _across_wide_step(
    search: PatchSearch, active: ActiveTracks, source: int, target: int, image: Image
) -> ActiveTracks:
    guides = search.matcher.match(source, target)
    found = _guided(search, active, source, target, image, guides, len(active))
    start = active.positions[_rows_of(found.ids, active.ids)]
    return found[on_epipolar_lines((start, found.positions), guides)]


def _guided(
    search: PatchSearch,
    lost: ActiveTracks,
    source: int,
    target: int,
    image: Image,
    guides: Matches,
    wanted: float,
) -> ActiveTracks:
    """Those of `lost` that `guides` lead to; with new templates too, if fewer than `wanted`."""
    if not len(lost):
        return lost
    steps, is_consistent = guided_flow(*search.greys[[source, target]], lost.positions, guides)
    predicted = steps.copy()
    predicted[:, :, :2] = steps[:, :, :2] @ lost.warps[:, :, :2]
    found, is_found = search.align(lost, predicted, image)
    if len(found) >= wanted:
        return found

    # One patch that changes is being hidden. When many do, the cause is blur or a new viewpoint,
    # and they go on with new templates.
    rest = is_consistent & ~is_found
    observed = source, lost.ids[rest], lost.positions[rest]
    return found + search.transfer(observed, steps[rest], image)


def _rows_of(ids: TrackIds, among: TrackIds) -> np.ndarray:
    order = np.argsort(among)
    return order[np.searchsorted(among, ids, sorter=order)]


def _is_apart(positions: Positions, taken: Positions) -> PerPatch:
    return KDTree(taken).query(positions)[0] > _SAME_CORNER_PIXELS
