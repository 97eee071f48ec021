"""Looking for patches in the frames of one chunk."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Bool, Int, UInt8

from annotate.geometry.tracking.descriptors import Described
from annotate.geometry.tracking.flow import Guides, Positions
from annotate.geometry.tracking.overlays import overlay_mask, picture_box
from annotate.geometry.tracking.patches import RADIUS, Image, Patches, Warps, upright_warps

Numbers = Int[np.ndarray, "patch"]
PerPatch = Bool[np.ndarray, "patch"]
Sighting = tuple[int, Numbers, Positions]
"""A frame, and tracks that it sees, at OpenCV's pixel positions."""

_MAX_STRETCH = 2.5
_MAX_CORRECTION_PIXELS = 2.0
# A patch that is carried over has met blur or a new viewpoint, and cannot look quite the same.
_CARRY_SLACK = 0.1


@dataclass(frozen=True)
class Settings:
    cells: int
    """The picture is cut into about this many squares, each of which gets one corner."""
    min_gradient: float
    """In grey levels a pixel, along a corner's weaker direction."""
    min_correlation: float
    blur: float


@dataclass(frozen=True)
class Features:
    """Tracks in one frame, with what they look like."""

    numbers: Numbers
    warps: Warps
    patches: Patches

    @classmethod
    def cut(cls, numbers: Numbers, positions: Positions, image: Image) -> "Features":
        warps = upright_warps(positions)
        return cls(numbers, warps, Patches.cut(image, warps))

    @property
    def positions(self) -> Positions:
        return self.warps[:, :, 2].copy()

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, wanted: PerPatch) -> "Features":
        return Features(self.numbers[wanted], self.warps[wanted], self.patches[wanted])

    def __add__(self, other: "Features") -> "Features":
        numbers, warps = np.r_[self.numbers, other.numbers], np.r_[self.warps, other.warps]
        return Features(numbers, warps, self.patches + other.patches)


class Search:
    def __init__(self, grays: UInt8[np.ndarray, "frame height width"], settings: Settings) -> None:
        self.grays, self.settings = grays, settings
        self.first_pixel, self.last_pixel = picture_box(grays)
        self._is_clear = ~overlay_mask(grays)
        self._described: dict[int, Described] = {}

    def image(self, frame: int) -> Image:
        return cv2.GaussianBlur(self.grays[frame].astype(np.float32), (0, 0), self.settings.blur)

    def is_inside(self, positions: Positions) -> PerPatch:
        """Whether patches there show the scene, and no border or overlay."""
        low, high = self.first_pixel + RADIUS, self.last_pixel - RADIUS
        is_inside = ((positions >= low) & (positions <= high)).all(axis=1)
        x, y = positions[is_inside].astype(int).T
        is_inside[is_inside] = self._is_clear[y, x]
        return is_inside

    def align(
        self, features: Features, predicted: Warps, image: Image, slack: float = 0.0
    ) -> tuple[Features, PerPatch]:
        """The features that are found near `predicted`, and which ones those are."""
        warps, correlation = features.patches.align(image, predicted)
        stretch = np.linalg.norm(warps[:, :, :2], axis=1)
        correction = np.linalg.norm(warps[:, :, 2] - predicted[:, :, 2], axis=1)
        is_found = (
            (correlation > self.settings.min_correlation - slack)
            & (correction < _MAX_CORRECTION_PIXELS)
            & ((stretch < _MAX_STRETCH) & (stretch > 1 / _MAX_STRETCH)).all(axis=1)
            & self.is_inside(warps[:, :, 2])
        )
        return Features(features.numbers, warps, features.patches)[is_found], is_found

    def carry(self, sighting: Sighting, predicted: Warps, image: Image) -> Features:
        """The tracks of `sighting` in `image`, found by the patches that they had there."""
        source, numbers, positions = sighting
        features = Features.cut(numbers, positions, self.image(source))
        return self.align(features, predicted, image, _CARRY_SLACK)[0]

    def match(self, source: int, target: int) -> Guides:
        for frame in {source, target} - self._described.keys():
            self._described[frame] = Described.of(self.grays[frame], self._is_clear)
        return self._described[source].match(self._described[target])
