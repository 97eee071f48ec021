"""Carrying tracks from one frame to another, by the cheapest method that finds them."""

import numpy as np

from annotate.geometry.sift import Matches
from annotate.geometry.tracking.flow import MIN_GUIDES, GuidedFlow, flows_agree, optical_flow
from annotate.geometry.tracking.matching import on_epipolar_lines
from annotate.geometry.tracking.patches import Image, Warps
from annotate.geometry.tracking.search import ActiveTracks, PatchSearch, TrackIds

# Shares of the tracks found again, under which the next slower method is tried.
_GUIDE_BELOW = 0.8
_NEW_TEMPLATES_BELOW = 0.7
_SIFT_BELOW, _SIFT_BELOW_IF_FAST = 0.3, 0.6
_FAST_PIXELS = 12.0
_SCOUTS = 80
_CHANCE_SHARE = 0.03
"""This share of the patches finds a look-alike in any picture."""


def advance(
    search: PatchSearch,
    active: ActiveTracks,
    source: int,
    target: int,
    image: Image,
    was_wide: bool = False,
) -> tuple[ActiveTracks, bool]:
    """The tracks that are found in `target`, and whether the step was too wide for flow.

    If the last step `was_wide`, a few tracks are sent ahead to tell whether flow is worth trying.
    """
    if not len(active):
        return active, False
    if was_wide and len(active) > 2 * _SCOUTS:
        scouts = active[np.arange(len(active)) % (len(active) // _SCOUTS) == 0]
        is_found = search.align(scouts, _flowed(search, scouts, source, target), image)[1]
        if is_found.mean() < _SIFT_BELOW / 2:
            matched = search.matcher.match(source, target)
            if len(matched[0]):
                return across_wide_step(search, active, source, target, image, matched), True
    predicted = _flowed(search, active, source, target)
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
            return across_wide_step(search, active, source, target, image, matched), True
    if len(found) < max(_CHANCE_SHARE * len(active), MIN_GUIDES):
        return found[np.full(len(found), len(found) >= _CHANCE_SHARE * len(active))], False
    wanted = _NEW_TEMPLATES_BELOW * len(active) - len(found)
    return found + _guided(search, active[~is_found], source, target, image, guides, wanted), False


def _flowed(search: PatchSearch, active: ActiveTracks, source: int, target: int) -> Warps:
    warps, greys = active.warps.copy(), search.greys
    warps[:, :, 2] = optical_flow(greys[source], greys[target], active.positions, levels=4)
    return warps


def across_wide_step(
    search: PatchSearch,
    active: ActiveTracks,
    source: int,
    target: int,
    image: Image,
    guides: Matches,
) -> ActiveTracks:
    """The tracks that SIFT's `guides` lead to, and that agree with their epipolar geometry."""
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
    before, after = search.greys[source], search.greys[target]
    flow = GuidedFlow(before, after, lost.positions, guides)
    steps = flow.warps
    predicted = steps.copy()
    predicted[:, :, :2] = steps[:, :, :2] @ lost.warps[:, :, :2]
    found, is_found = search.align(lost, predicted, image)
    if len(found) >= wanted:
        return found

    # One patch that changes is being hidden. When many do, the cause is blur or a new viewpoint,
    # and they go on with new templates.
    rest = flow.leading_back(~is_found & search.is_inside(steps[:, :, 2]))
    observed = source, lost.ids[rest], lost.positions[rest]
    return found + search.transfer(observed, steps[rest], image)


def _rows_of(ids: TrackIds, among: TrackIds) -> np.ndarray:
    order = np.argsort(among)
    return order[np.searchsorted(among, ids, sorter=order)]
