"""Following corners through the frames, and starting new tracks where they run short."""

import numpy as np
from scipy.spatial import KDTree

from annotate.geometry.sift import Positions
from annotate.geometry.tracking.corners import find_corners
from annotate.geometry.tracking.patches import Image
from annotate.geometry.tracking.search import ActiveTracks, Observations, PatchSearch, PerPatch
from annotate.geometry.tracking.steps import across_wide_step, advance

_FEW_TRACKS, _VERY_FEW_TRACKS = 150, 60
_HIDDEN_BELOW = 0.3  # The share of the tracks that a frame keeps.
_SAME_CORNER_PIXELS = 3.0
_REFILL_BELOW = 0.92
_MIN_CELL_PIXELS = 6


def track_corners(search: PatchSearch) -> list[Observations]:
    """What the frames see, in no order. A frame may come up more than once."""
    tracker = _Tracker(search)
    for frame in range(len(search.greys)):
        tracker.step_to(frame)
    return tracker.observations


class _Tracker:
    def __init__(self, search: PatchSearch) -> None:
        self.observations: list[Observations] = []
        self._search, self._born, self._enough = search, 0, 0.0
        area = np.prod(search.last_pixel - search.first_pixel)
        self._cell = max(_MIN_CELL_PIXELS, round(np.sqrt(area / search.settings.cells)))
        self._active = self._hidden = self._start(np.zeros((0, 2), np.float32), search.image(0))
        self._is_wide = False
        self._newest = 0
        """The first of the tracks that were born in the last frame."""

    def step_to(self, frame: int) -> None:
        search, before, image = self._search, self._active, self._search.image(frame)
        active, self._is_wide = advance(search, before, frame - 1, frame, image, self._is_wide)
        if self._is_wide and len(active) < _FEW_TRACKS:
            active = self._reinforced(before, active, frame, image)
        is_starved = len(active) < min(_FEW_TRACKS, _HIDDEN_BELOW * len(before))
        if len(self._hidden):
            again = advance(search, self._hidden, frame - 2, frame, image)[0]
            active += again[_is_apart(again.positions, active.positions)]
            self._enough = np.inf
        # What a flash, a blurred frame or a jerk has hidden may be back in the next frame.
        self._hidden = before[~np.isin(before.ids, active.ids) & is_starved]
        self._newest = self._born
        if len(active) <= self._enough:
            active += self._corners(image, active, self._cell)
            if len(active) < _FEW_TRACKS // 2:
                # Where most of the picture is plain, the rest must give more.
                active += self._corners(image, active, max(self._cell // 2, _MIN_CELL_PIXELS))
            self._enough = _REFILL_BELOW * len(active)
        self._active = active
        self._record(frame, active)

    def _reinforced(
        self, before: ActiveTracks, found: ActiveTracks, frame: int, image: Image
    ) -> ActiveTracks:
        """`found`, and more tracks across a wide step that few have crossed."""
        search, source, source_image = self._search, frame - 1, self._search.image(frame - 1)
        is_poor = len(found) < _VERY_FEW_TRACKS
        guides = (search.matcher.finely if is_poor else search.matcher.match)(source, frame)
        if not len(guides[0]):
            return found
        # Corners are chosen by contrast, and SIFT also finds what is faint.
        is_new = _is_apart(guides[0], before.positions[np.isin(before.ids, found.ids)])
        is_new &= search.is_inside(guides[0]) & search.is_inside(guides[1])
        late = self._start(guides[0][is_new], source_image)
        self._record(source, late)
        tried = late + before[~np.isin(before.ids, found.ids) & is_poor]
        found += across_wide_step(search, tried, source, frame, image, guides)
        if len(found) >= _VERY_FEW_TRACKS:
            return found

        # Where patches have changed too much to be aligned, SIFT's own positions must do.
        is_left = ~np.isin(late.ids, found.ids)
        found += ActiveTracks.extract(late.ids[is_left], guides[1][is_new][is_left], image)
        if source:
            # Only a track that three frames see carries the scale.
            young = before + late
            young = young[(young.ids >= self._newest) & np.isin(young.ids, found.ids)]
            earlier = search.image(source - 1)
            self._record(source - 1, advance(search, young, source, source - 1, earlier)[0])
        return found

    def _corners(self, image: Image, active: ActiveTracks, cell: int) -> ActiveTracks:
        corners = find_corners(image, active.positions, cell, self._search.settings.min_gradient)
        return self._start(corners[self._search.is_inside(corners)], image)

    def _start(self, positions: Positions, image: Image) -> ActiveTracks:
        ids = self._born + np.arange(len(positions))
        self._born += len(positions)
        return ActiveTracks.extract(ids, positions, image)

    def _record(self, frame: int, tracks: ActiveTracks) -> None:
        self.observations.append((frame, tracks.ids, tracks.positions))


def _is_apart(positions: Positions, taken: Positions) -> PerPatch:
    return KDTree(taken).query(positions)[0] > _SAME_CORNER_PIXELS
