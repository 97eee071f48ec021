"""Carrying tracks from each frame to the next, by the cheapest method that finds them."""

from collections.abc import Iterator

import numpy as np

from annotate.geometry.tracking.corners import find_corners
from annotate.geometry.tracking.flow import MIN_GUIDES, guided_flow, optical_flow
from annotate.geometry.tracking.patches import Image
from annotate.geometry.tracking.search import ActiveTracks, Observations, PatchSearch

# Shares of the tracks found again, under which the next slower method is tried.
_GUIDE_BELOW = 0.8
_NEW_TEMPLATES_BELOW = 0.7
_SIFT_BELOW = 0.3
_CHANCE_SHARE = 0.03
"""This share of the patches finds a look-alike in any picture."""

_REFILL_BELOW = 0.92
_MIN_CELL_PIXELS = 6


def track_corners(search: PatchSearch) -> Iterator[Observations]:
    """The tracks of every frame in turn."""
    area = np.prod(search.last_pixel - search.first_pixel)
    cell = max(_MIN_CELL_PIXELS, round(np.sqrt(area / search.settings.cells)))
    active = ActiveTracks.extract(np.zeros(0, int), np.zeros((0, 2), np.float32), search.image(0))
    born, enough = 0, 0.0
    for frame in range(len(search.greys)):
        image = search.image(frame)
        if len(active):
            active = _advance(search, active, frame, image)
        if len(active) <= enough:
            corners = find_corners(image, active.positions, cell, search.settings.min_gradient)
            corners = corners[search.is_inside(corners)]
            active += ActiveTracks.extract(born + np.arange(len(corners)), corners, image)
            born, enough = born + len(corners), _REFILL_BELOW * len(active)
        yield frame, active.ids, active.positions


def _advance(search: PatchSearch, active: ActiveTracks, frame: int, image: Image) -> ActiveTracks:
    before, after = search.greys[frame - 1 : frame + 1]
    predicted = active.warps.copy()
    predicted[:, :, 2] = optical_flow(before, after, active.positions, levels=4)
    found, is_found = search.align(active, predicted, image)
    if len(found) >= _GUIDE_BELOW * len(active):
        return found

    if len(found) < _CHANCE_SHARE * len(active):
        is_found = np.zeros_like(is_found)
        found = active[is_found]
    guides = active.positions[is_found], found.positions
    if len(found) < _SIFT_BELOW * len(active):
        matched = search.match(frame - 1, frame)
        guides = matched if 2 * len(matched[0]) > len(found) else guides
    if len(guides[0]) < MIN_GUIDES:
        return found

    lost = active[~is_found]
    steps, is_consistent = guided_flow(before, after, lost.positions, guides)
    predicted = steps.copy()
    predicted[:, :, :2] = steps[:, :, :2] @ lost.warps[:, :, :2]
    more, is_found = search.align(lost, predicted, image)
    found += more
    if len(found) >= _NEW_TEMPLATES_BELOW * len(active):
        return found

    # One patch that changes is being hidden. When many do, the cause is blur or a new viewpoint,
    # and they go on with new templates.
    rest = is_consistent & ~is_found
    observed = frame - 1, lost.ids[rest], lost.positions[rest]
    return found + search.transfer(observed, steps[rest], image)
