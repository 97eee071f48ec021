"""Carrying tracks from each frame to the next, by the cheapest method that finds them."""

from collections.abc import Iterator

import numpy as np

from annotate.geometry.tracking.corners import find_corners
from annotate.geometry.tracking.flow import MIN_GUIDES, follow, follow_guided
from annotate.geometry.tracking.patches import Image
from annotate.geometry.tracking.search import Features, Search, Sighting

# Shares of the tracks found again, under which the next dearer method is tried.
_GUIDE_BELOW = 0.8
_RENEW_BELOW = 0.7
_DESCRIBE_BELOW = 0.3
_CHANCE_SHARE = 0.03
"""This share of the patches finds a look-alike in any picture."""

_REFILL_BELOW = 0.92
_MIN_CELL_PIXELS = 6


def follow_corners(search: Search) -> Iterator[Sighting]:
    """The tracks of every frame in turn."""
    area = np.prod(search.last_pixel - search.first_pixel)
    cell = max(_MIN_CELL_PIXELS, round(np.sqrt(area / search.settings.cells)))
    live = Features.cut(np.zeros(0, int), np.zeros((0, 2), np.float32), search.image(0))
    born, enough = 0, 0.0
    for frame in range(len(search.grays)):
        image = search.image(frame)
        if len(live):
            live = _find_again(search, live, frame, image)
        if len(live) <= enough:
            corners = find_corners(image, live.positions, cell, search.settings.min_gradient)
            corners = corners[search.is_inside(corners)]
            live += Features.cut(born + np.arange(len(corners)), corners, image)
            born, enough = born + len(corners), _REFILL_BELOW * len(live)
        yield frame, live.numbers, live.positions


def _find_again(search: Search, live: Features, frame: int, image: Image) -> Features:
    before, after = search.grays[frame - 1 : frame + 1]
    predicted = live.warps.copy()
    predicted[:, :, 2] = follow(before, after, live.positions, levels=4)
    found, is_found = search.align(live, predicted, image)
    if len(found) >= _GUIDE_BELOW * len(live):
        return found

    if len(found) < _CHANCE_SHARE * len(live):
        is_found = np.zeros_like(is_found)
        found = live[is_found]
    guides = live.positions[is_found], found.positions
    if len(found) < _DESCRIBE_BELOW * len(live):
        matched = search.match(frame - 1, frame)
        guides = matched if 2 * len(matched[0]) > len(found) else guides
    if len(guides[0]) < MIN_GUIDES:
        return found

    lost = live[~is_found]
    steps, returns = follow_guided(before, after, lost.positions, guides)
    predicted = steps.copy()
    predicted[:, :, :2] = steps[:, :, :2] @ lost.warps[:, :, :2]
    more, is_found = search.align(lost, predicted, image)
    found += more
    if len(found) >= _RENEW_BELOW * len(live):
        return found

    # One patch that changes is being hidden. When many do, the cause is blur or a new viewpoint,
    # and they go on with new templates.
    rest = returns & ~is_found
    sighting = frame - 1, lost.numbers[rest], lost.positions[rest]
    return found + search.carry(sighting, steps[rest], image)
