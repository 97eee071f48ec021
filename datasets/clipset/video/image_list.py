"""Image files of any names as the frames of one sequence."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from clipset.images import fit_size, resize
from clipset.store.storage import Location
from clipset.store.storage.fetching import read_ahead
from clipset.video.display import Image
from clipset.video.image_files import decode_image, decode_images, read_image_file
from clipset.video.media import Media, Times

# Images without times are taken to be this many a second.
NOMINAL_FPS = 30


def nominal_times_us(numbers: Sequence[int] | np.ndarray) -> Times:
    """Times for the frames with these numbers, where a layout has no clock."""
    return np.rint(np.asarray(numbers) * (1e6 / NOMINAL_FPS)).astype(np.int64)


class Fit(NamedTuple):
    """What makes an image one of its clip's frames."""

    turns: int
    """Quarter turns, clockwise."""
    height: int
    width: int


@dataclass(frozen=True, slots=True)
class ImageList(Media):
    path: Location
    """The folder that `names` start from."""
    names: tuple[str, ...]
    times_us: tuple[int, ...]
    """Rising, and one for each name."""
    obeys_exif: bool = True
    """Whether images are turned as their tags say. COLMAP calibrates the pixels as they lie."""
    fits: tuple[Fit, ...] = ()
    """One for each name. Without them, the images must have one size."""

    def timestamps_us(self) -> Times:
        return np.array(self.times_us, np.int64)

    def read(self, keys: Iterable[int], max_size: int | None) -> Iterator[Image]:
        if self.fits:
            return self._fitted(np.searchsorted(self.times_us, list(keys)).tolist(), max_size)
        names = dict(zip(self.times_us, self.names, strict=True))
        wanted = [self.path / names[key] for key in (self.times_us[0], *keys)]
        encoded = read_ahead(read_image_file, wanted, self.path)
        return decode_images(next(encoded), encoded, max_size, self.obeys_exif)

    def files(self) -> list[Location]:
        return [self.path / name for name in self.names]

    def narrowed(self, keys: Times) -> Self:
        kept = np.unique(np.searchsorted(self.times_us, keys)).tolist()
        names, times = (self.names[n] for n in kept), (self.times_us[n] for n in kept)
        fits = tuple(self.fits[n] for n in kept) if self.fits else ()
        return replace(self, names=tuple(names), times_us=tuple(times), fits=fits)

    def _fitted(self, numbers: list[int], max_size: int | None) -> Iterator[Image]:
        files = [self.path / self.names[number] for number in numbers]
        for number, file in zip(
            numbers, read_ahead(read_image_file, files, self.path), strict=True
        ):
            image, fit = decode_image(*file, self.obeys_exif, max_size), self.fits[number]
            upright = np.ascontiguousarray(np.rot90(image, -fit.turns))
            yield resize(upright, *fit_size(fit.height, fit.width, max_size))
