"""The frame on show, beside its depth and with its masks."""

from typing import NamedTuple

import numpy as np

from clipset.errors import InputError
from clipset.images import fit_size, resize
from clipset.masks import MaskLabel
from clipset.pictures import MASK_COLOURS, Picture, colour_depth, draw_frames
from clipset.store.clip import Clip

_LONGER_SIDE = 384
# The panel stretches a picture to its own width, and a taller one would leave a laptop's screen.
_LEAST_ASPECT = 1.4
# Decoding starts at a key frame, so playing reads ahead.
_READ_AHEAD = 16


class Frame(NamedTuple):
    image: Picture
    depth: Picture | None
    masks: np.ndarray | None

    def picture(self, with_masks: bool) -> Picture:
        """The frame and its depth, side by side or one above the other, whichever is larger."""
        image, depth = self.image.copy(), None if self.depth is None else self.depth.copy()
        for label, colour in MASK_COLOURS.items() if with_masks and self.masks is not None else ():
            is_masked = self.masks == label
            image[is_masked] = 0.4 * image[is_masked] + 0.6 * np.array(colour)
            if depth is not None:
                depth[is_masked] = colour
        tiles = [image] if depth is None else [image, depth]
        sheet = min(np.hstack(tiles), np.vstack(tiles), key=_padded_width)
        padding = _padded_width(sheet) - sheet.shape[1]
        return np.pad(sheet, [(0, 0), (padding // 2, padding // 2), (0, 0)], constant_values=255)

    def mask_shares(self) -> dict[MaskLabel, float]:
        if self.masks is None:
            return {}
        return {label: float(np.mean(self.masks == label)) for label in MASK_COLOURS}


def _padded_width(sheet: Picture) -> int:
    return max(sheet.shape[1], round(_LEAST_ASPECT * len(sheet)))


class Previews:
    """`near_and_far` are the ends of the colours of depth, the same for every frame."""

    def __init__(self, clip: Clip, near_and_far: tuple[float, float] | None) -> None:
        self._clip, self._near_and_far = clip, near_and_far
        self._size = fit_size(clip.height, clip.width, _LONGER_SIDE)
        self._read: dict[int, Frame] = {}

    def frame(self, number: int, is_playing: bool) -> Frame:
        if number not in self._read:
            ahead = range(number, min(number + (_READ_AHEAD if is_playing else 1), len(self._clip)))
            try:
                self._read = self._decode(list(ahead))
            except InputError:  # The damage may lie in a later frame.
                self._read = self._decode([number])
        return self._read[number]

    def _decode(self, numbers: list[int]) -> dict[int, Frame]:
        clip = self._clip

        def resized(maps: np.ndarray) -> list[np.ndarray]:
            return [resize(each, *self._size, nearest=True) for each in maps]

        images = draw_frames(clip, numbers, *self._size)
        depths = resized(clip.depth(numbers)) if self._near_and_far else []
        masks = resized(clip.masks(numbers)) if clip.has_masks else []
        return {
            number: Frame(
                images[index],
                colour_depth(depths[index], self._near_and_far) if depths else None,
                masks[index] if masks else None,
            )
            for index, number in enumerate(numbers)
        }
