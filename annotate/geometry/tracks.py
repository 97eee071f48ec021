"""Feature tracks through consecutive frames."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Bool, Float

from annotate.geometry.interface import Frames
from annotate.geometry.tracking import flow
from annotate.geometry.tracking.flow import Gray, Positions
from annotate.geometry.tracking.overlays import picture_box, without_overlays
from annotate.geometry.tracking.patches import RADIUS, Image, Patches, Warps, upright_warps
from annotate.geometry.tracking.table import Tracks

__all__ = ["Tracks", "track_frames"]

TRACKING_SIZE = 640
"""Longer frames are scaled down to this, so that a pixel means much the same in every clip."""

# Shares of the tracks found again, under which the next dearer method is tried.
_GUIDE_BELOW = 0.8
_DESCRIBE_BELOW = 0.4
_RENEW_BELOW = 0.7
_MAX_STRETCH = 2.0


@dataclass(frozen=True)
class _Settings:
    cells: int
    """The picture is cut into about this many squares, each of which gets one corner."""
    min_gradient: float
    """In grey levels a pixel, along a corner's weaker direction."""
    min_correlation: float
    blur: float


_SETTINGS = (
    _Settings(cells=900, min_gradient=0.8, min_correlation=0.9, blur=0.8),
    _Settings(cells=1800, min_gradient=0.4, min_correlation=0.8, blur=1.2),
    _Settings(cells=1800, min_gradient=0.2, min_correlation=0.7, blur=2.0),
)
ATTEMPTS = len(_SETTINGS)


def track_frames(frames: Frames, attempt: int = 0) -> Tracks:
    """Tracks of corners in RGB `frames`. Each further attempt takes more and fainter ones."""
    grays = np.stack([_gray(frame) for frame in frames])
    tracker = _Tracker(_SETTINGS[min(attempt, ATTEMPTS - 1)], picture_box(grays))
    numbers, positions = zip(*map(tracker.advance, grays), strict=True)
    frame = np.repeat(np.arange(len(frames)), [len(seen) for seen in numbers])
    pixels = np.concatenate(positions) + np.float32(0.5)
    size = grays.shape[2], grays.shape[1]
    tracks = Tracks.of(frame, np.concatenate(numbers), pixels, len(frames), size)
    return without_overlays(tracks).compact()


def _gray(frame: np.ndarray) -> Gray:
    gray = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    factor = TRACKING_SIZE / max(gray.shape)
    if factor >= 1:
        return gray
    size = [max(1, round(side * factor)) for side in gray.shape[::-1]]
    return cv2.resize(gray, size, interpolation=cv2.INTER_AREA)


class _Tracker:
    """The live tracks."""

    def __init__(self, settings: _Settings, box: Float[np.ndarray, "2 2"]) -> None:
        self.settings = settings
        self.low, self.high = box[0] + RADIUS, box[1] - RADIUS
        self.cell = max(6, round(np.sqrt(np.prod(box[1] - box[0]) / settings.cells)))
        self.born = 0
        self.refill_below = np.inf
        self.numbers = np.zeros(0, np.int64)
        self.warps = upright_warps(np.zeros((0, 2), np.float32))
        self.patches = Patches.cut(np.zeros((1, 1), np.float32), self.warps)
        self.previous = np.zeros((0, 0), np.uint8)

    def advance(self, gray: Gray) -> tuple[np.ndarray, Positions]:
        """The numbers and positions of the tracks in the next frame."""
        image = cv2.GaussianBlur(gray.astype(np.float32), (0, 0), self.settings.blur)
        if len(self.numbers):
            self._find_again(gray, image)
        if len(self.numbers) <= self.refill_below:
            corners = self._new_corners(image)
            self._add(self.born + np.arange(len(corners)), corners, image)
            self.born += len(corners)
            self.refill_below = 0.92 * len(self.numbers)
        self.previous = gray
        return self.numbers, self.warps[:, :, 2].copy()

    def _find_again(self, gray: Gray, image: Image) -> None:
        start = self.warps[:, :, 2]
        predicted = self.warps.copy()
        predicted[:, :, 2] = flow.follow(self.previous, gray, start, start, levels=4)
        warps, is_found = self._align(self.patches, image, predicted)
        is_followed = np.zeros_like(is_found)
        if is_found.mean() < _GUIDE_BELOW:
            guides = start[is_found], warps[is_found, :, 2]
            if is_found.mean() < _DESCRIBE_BELOW:
                described = flow.match_descriptors(self.previous, gray)
                guides = described if len(described[0]) > len(guides[0]) else guides
            if len(guides[0]) >= flow.MIN_GUIDES:
                lost = ~is_found
                predicted[lost], is_followed[lost] = flow.follow_guided(
                    self.previous, gray, self.warps[lost], guides
                )
                warps[lost], is_found[lost] = self._align(
                    self.patches[lost], image, predicted[lost]
                )
        # One patch that changes is being hidden. When many do, the cause is blur or a new
        # viewpoint: they go on from where the flow puts them, with new templates.
        is_renewed = is_followed & ~is_found & self._is_inside(predicted[:, :, 2])
        is_renewed &= is_found.mean() < _RENEW_BELOW
        renewed = self.numbers[is_renewed]
        self.numbers, self.warps = self.numbers[is_found], warps[is_found]
        self.patches = self.patches[is_found]
        self._add(renewed, predicted[is_renewed, :, 2], image)

    def _align(
        self, patches: Patches, image: Image, predicted: Warps
    ) -> tuple[Warps, Bool[np.ndarray, "patch"]]:
        warps, correlation = patches.align(image, predicted)
        stretch = np.linalg.norm(warps[:, :, :2], axis=1)
        return warps, (
            (correlation > self.settings.min_correlation)
            & (np.linalg.norm(warps[:, :, 2] - predicted[:, :, 2], axis=1) < 2.0)
            & ((stretch < _MAX_STRETCH) & (stretch > 1 / _MAX_STRETCH)).all(axis=1)
            & self._is_inside(warps[:, :, 2])
        )

    def _is_inside(self, positions: Positions) -> Bool[np.ndarray, "point"]:
        return ((positions >= self.low) & (positions <= self.high)).all(axis=1)

    def _add(self, numbers: np.ndarray, positions: Positions, image: Image) -> None:
        if len(numbers):
            warps = upright_warps(positions)
            self.numbers = np.concatenate([self.numbers, numbers])
            self.warps = np.concatenate([self.warps, warps])
            self.patches += Patches.cut(image, warps)

    def _new_corners(self, image: Image) -> Positions:
        """The strongest corner of each empty cell, so that no one object has most of them."""
        strength = cv2.cornerMinEigenVal(image, 5)
        is_peak = strength >= cv2.dilate(strength, np.ones((5, 5), np.uint8))
        # OpenCV's derivative is twice the slope.
        y, x = np.nonzero(is_peak & (strength > (2 * self.settings.min_gradient) ** 2))
        corners = np.stack([x, y], axis=1)[np.argsort(-strength[y, x], kind="stable")]
        live = self.warps[:, :, 2].round().astype(int)
        is_taken = np.zeros(image.shape, np.uint8)
        is_taken[live[:, 1], live[:, 0]] = 1
        is_taken = cv2.dilate(is_taken, np.ones((self.cell // 2 | 1,) * 2, np.uint8))
        corners = corners[self._is_inside(corners) & (is_taken[corners[:, 1], corners[:, 0]] == 0)]
        cells = np.concatenate([live, corners]) // self.cell @ [1, image.shape[1]]
        firsts = np.unique(cells, return_index=True)[1] - len(live)
        return corners[firsts[firsts >= 0]].astype(np.float32)
