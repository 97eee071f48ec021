"""Looking for patches in the frames of one chunk."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from jaxtyping import Bool, Int

from annotate.geometry.overlays import Greys, logos_without_cameras, picture_area
from annotate.geometry.sift import Positions
from annotate.geometry.tracking.matching import FrameMatcher
from annotate.geometry.tracking.patches import RADIUS, Image, Patches, Warps, upright_warps
from annotate.geometry.tracking.table import Tracks

TrackIds = Int[np.ndarray, "patch"]
PerPatch = Bool[np.ndarray, "patch"]
Observations = tuple[int, TrackIds, Positions]
"""A frame, and tracks that it sees, at OpenCV's pixel positions."""

_MAX_STRETCH = 2.5
_MAX_CORRECTION_PIXELS = 2.0
# After blur or a new viewpoint, a patch may correlate this much less.
_TRANSFER_SLACK = 0.1


def observed(tracks: Tracks, frame: int) -> Observations:
    rows = tracks.rows_of(frame)
    return frame, tracks.track[rows], tracks.pixels[rows] - np.float32(0.5)


def tabulate(observations: list[Observations], greys: Greys) -> Tracks:
    return Tracks.of(*_columns(observations), len(greys), (greys.shape[2], greys.shape[1]))


def with_observations(tracks: Tracks, further: list[Observations]) -> Tracks:
    if not further:
        return tracks
    own = tracks.frame, tracks.track, tracks.pixels
    frame, track, pixels = map(np.concatenate, zip(own, _columns(further), strict=True))
    more = Tracks.of(frame, track, pixels, tracks.frame_count, tracks.size)
    return replace(more, track_count=tracks.track_count, pictures=tracks.pictures)


def _columns(observations: list[Observations]) -> tuple[np.ndarray, TrackIds, Positions]:
    where, ids, positions = zip(*observations, strict=True)
    frame = np.repeat(where, [len(seen) for seen in ids])
    return frame, np.concatenate(ids), np.concatenate(positions) + np.float32(0.5)


@dataclass(frozen=True)
class TrackerSettings:
    cells: int
    """The picture is cut into about this many squares, each of which gets one corner."""
    min_gradient: float
    """In grey levels a pixel, along a corner's weaker direction."""
    min_correlation: float
    blur: float


SETTINGS = (
    TrackerSettings(cells=900, min_gradient=0.8, min_correlation=0.9, blur=0.8),
    TrackerSettings(cells=1800, min_gradient=0.4, min_correlation=0.8, blur=1.2),
    TrackerSettings(cells=1800, min_gradient=0.2, min_correlation=0.7, blur=2.0),
)
"""For each attempt at a clip."""


@dataclass(frozen=True)
class ActiveTracks:
    """Tracks in one frame, with what they look like."""

    ids: TrackIds
    warps: Warps
    patches: Patches

    @classmethod
    def extract(cls, ids: TrackIds, positions: Positions, image: Image) -> "ActiveTracks":
        warps = upright_warps(positions)
        return cls(ids, warps, Patches.extract(image, warps))

    @property
    def positions(self) -> Positions:
        return self.warps[:, :, 2].copy()

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, wanted: PerPatch) -> "ActiveTracks":
        return ActiveTracks(self.ids[wanted], self.warps[wanted], self.patches[wanted])

    def __add__(self, other: "ActiveTracks") -> "ActiveTracks":
        ids, warps = np.r_[self.ids, other.ids], np.r_[self.warps, other.warps]
        return ActiveTracks(ids, warps, self.patches + other.patches)


class PatchSearch:
    def __init__(self, greys: Greys, settings: TrackerSettings) -> None:
        self.greys, self.settings = greys, settings
        # Compression lifts a black bar to this level where it meets the picture.
        y, x = picture_area(greys, black=24, min_lit=0.4, relative=True)
        self.first_pixel, self.last_pixel = np.array([[x.start, y.start], [x.stop - 1, y.stop - 1]])
        self._logos, self.edges_stay = logos_without_cameras(greys)
        self.matcher = FrameMatcher(greys, ~self._logos)

    def image(self, frame: int) -> Image:
        return cv2.GaussianBlur(self.greys[frame].astype(np.float32), (0, 0), self.settings.blur)

    def is_inside(self, positions: Positions) -> PerPatch:
        """Whether patches there show the scene, and no border or overlay."""
        low, high = self.first_pixel + RADIUS, self.last_pixel - RADIUS
        is_inside = ((positions >= low) & (positions <= high)).all(axis=1)
        x, y = positions[is_inside].astype(int).T
        is_inside[is_inside] = ~self._logos[y, x]
        return is_inside

    def align(
        self, tracks: ActiveTracks, predicted: Warps, image: Image, slack: float = 0.0
    ) -> tuple[ActiveTracks, PerPatch]:
        """The tracks that are found near `predicted`, and which ones those are."""
        warps, correlation = tracks.patches.align(image, predicted)
        stretch = np.linalg.norm(warps[:, :, :2], axis=1)
        correction = np.linalg.norm(warps[:, :, 2] - predicted[:, :, 2], axis=1)
        is_found = (
            (correlation > self.settings.min_correlation - slack)
            & (correction < _MAX_CORRECTION_PIXELS)
            & ((stretch < _MAX_STRETCH) & (stretch > 1 / _MAX_STRETCH)).all(axis=1)
            & self.is_inside(warps[:, :, 2])
        )
        return ActiveTracks(tracks.ids, warps, tracks.patches)[is_found], is_found

    def transfer(self, observed: Observations, predicted: Warps, image: Image) -> ActiveTracks:
        """The tracks of `observed` in `image`, with new templates from the frame that saw them."""
        source, ids, positions = observed
        tracks = ActiveTracks.extract(ids, positions, self.image(source))
        return self.align(tracks, predicted, image, _TRANSFER_SLACK)[0]
