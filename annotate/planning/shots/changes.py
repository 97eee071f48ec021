"""How each frame differs from those before it, judged by thumbnails, and where that is suspect."""

from array import array
from collections import deque

import cv2
import numpy as np
from jaxtyping import Bool, Float, Float32
from numpy.lib.stride_tricks import sliding_window_view

from clipset.video.display import Image

Palette = Float32[np.ndarray, "colour"]

SEARCH_SIZE = 64
"""The long side of the thumbnails."""
# A change is a spike if it is visible and twice its neighbours'.
VISIBLE_CHANGE, SPIKE_RATIO, NEIGHBOURS = 6.0, 2.0, 4
# Views of one place seldom differ in palette by more than the first. Unrelated ones mostly differ
# by more than the second.
LIKE_PALETTE, UNLIKE_PALETTE = 0.25, 0.55
# Without a spike, a change must be large and take the palette further than its neighbours do.
LARGE_CHANGE, LASTING_RATIO = 35.0, 1.5
# Less deviation than this, in grey levels, leaves nothing to track.
MIN_CONTRAST = 5.0
_PALETTE_LAGS = 4


class Changes:
    """Takes a video's thumbnails in turn, and keeps a few numbers of each."""

    def __init__(self) -> None:
        self._differences, self._distances, self._contrasts = array("f"), array("f"), array("f")
        self._previous: Image | None = None
        self._palettes: deque[Palette] = deque(maxlen=_PALETTE_LAGS)

    def add(self, thumbnail: Image) -> None:
        previous = thumbnail if self._previous is None else self._previous
        self._differences.append(cv2.norm(previous, thumbnail, cv2.NORM_L1) / thumbnail.size)
        self._contrasts.append(cv2.meanStdDev(thumbnail)[1].max())
        own = palette(thumbnail)
        self._distances.extend(palette_distance(own, earlier) for earlier in self._palettes)
        self._distances.extend([np.inf] * (_PALETTE_LAGS - len(self._palettes)))
        self._previous = thumbnail
        self._palettes.appendleft(own)

    @property
    def differences(self) -> Float[np.ndarray, "frame"]:
        """The mean absolute difference from the frame before, in grey levels."""
        return np.array(self._differences)

    @property
    def contrasts(self) -> Float[np.ndarray, "frame"]:
        """The standard deviation of the colour channel that varies most."""
        return np.array(self._contrasts)

    def are_blank(self) -> Bool[np.ndarray, "frame"]:
        """Of one colour, as in the middle of a fade."""
        return self.contrasts < MIN_CONTRAST

    def are_spikes(self) -> Bool[np.ndarray, "frame"]:
        differences = self.differences
        return differences > np.maximum(VISIBLE_CHANGE, SPIKE_RATIO * _usual(differences))

    def are_far_apart(self) -> Bool[np.ndarray, "frame"]:
        """Where the neighbours differ so much that each is a view of its own."""
        return _usual(self.differences) > LARGE_CHANGE / SPIKE_RATIO

    def are_recoloured(self) -> Bool[np.ndarray, "frame"]:
        """Where the palette changes for good, or for a moment to an unrelated one.

        Between frames that lie far apart every pixel changes as at a cut, but the palette stays.
        """
        distances = np.reshape(self._distances, (-1, _PALETTE_LAGS))
        across = distances[:, 0].copy()
        for lag in range(1, _PALETTE_LAGS):
            for ahead in range(min(lag + 1, len(across))):
                pairs, own = distances[ahead:, lag], across[: len(across) - ahead]
                np.minimum(own, pairs, out=own)
        usual = _usual(distances[:, 0])
        is_lasting = across > np.maximum(LIKE_PALETTE, LASTING_RATIO * usual)
        is_passing = distances[:, 0] > np.maximum(UNLIKE_PALETTE, SPIKE_RATIO * usual)
        return (is_lasting | is_passing) & (self.differences > LARGE_CHANGE)


def _usual(changes: Float[np.ndarray, "frame"]) -> Float[np.ndarray, "frame"]:
    """The median of each frame's neighbours, on the side where it is greater."""
    padded = np.pad(changes[1:], (NEIGHBOURS + 1, NEIGHBOURS), constant_values=np.nan)
    sides = np.ma.median(np.ma.masked_invalid(sliding_window_view(padded, NEIGHBOURS)), axis=1)
    return np.maximum(sides.filled(0)[: len(changes)], sides.filled(0)[NEIGHBOURS + 1 :])


def palette(image: Image) -> Palette:
    """The square roots of the shares of its colours."""
    colours = cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb)
    colours[..., 1:] = colours[..., 1:].clip(68, 195)  # Grey lies in the middle of a bin.
    counts = cv2.calcHist([colours], [0, 1, 2], None, [6, 16, 16], [0, 256, 68, 196, 68, 196])
    return np.sqrt(counts.ravel() / counts.sum())


def palette_distance(one: Palette, other: Palette) -> float:
    """Hellinger's: from 0 for the same colours to 1 for none in common."""
    return max(0.0, 1 - float(one @ other)) ** 0.5
