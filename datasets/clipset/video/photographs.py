"""A folder of photographs or frames, without times or poses, as a source's pixels."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from clipset.errors import VideoError
from clipset.images import fit_size, resize
from clipset.store.storage import Location, file_state
from clipset.store.storage.fetching import read_ahead
from clipset.support.terminal import counted
from clipset.video import VideoFile
from clipset.video.display import Image
from clipset.video.image_files import decode_image, read_image_file
from clipset.video.image_list import nominal_times_us
from clipset.video.image_sorting import TOO_FEW, Photo, in_sequences, named_as_footage, read_header
from clipset.video.media import Media, Shots, Times


@dataclass(frozen=True, slots=True)
class Photographs(Media):
    """Its images are sorted when they are first needed: a dataset may have ten million."""

    path: Location
    listed_state: str | None = None
    """In a bucket: changes with any of its images, as the listing that found it showed them."""
    is_asked_for: bool = field(default=False, compare=False)
    """Whether the user named this very folder."""
    is_announced: bool = field(default=False, compare=False)
    """Whether the user has been told which images are left out."""
    _photos: dict[int, Photo] | None = field(default=None, compare=False)

    def timestamps_us(self) -> Times:
        return np.array(list(self._by_time()), np.int64)

    def read(self, keys: Iterable[int], max_size: int | None) -> Iterator[Image]:
        photos = list(map(self._by_time().__getitem__, keys))
        encoded = read_ahead(read_image_file, [self.path / each.name for each in photos], self.path)
        for photo, (content, name) in zip(photos, encoded, strict=True):
            image = decode_image(content, name, shrunk_to=max_size)
            yield resize(image, *fit_size(*photo.size, max_size))

    def files(self) -> list[Location]:
        return [self.path / photo.name for photo in self._by_time().values()]

    def states(self) -> list[object]:
        if self.listed_state:
            return [self.listed_state]
        files, _ = named_as_footage(self.path, self.is_asked_for)
        return [(file.name, file_state(file)) for file in files]

    def shots(self, scan: Callable[[VideoFile], Shots]) -> Shots:
        photos = self._by_time()
        numbers = np.array([photo.sequence for photo in photos.values()])
        return np.array(list(photos)), [np.flatnonzero(numbers == n) for n in np.unique(numbers)]

    @contextmanager
    def opened(self) -> Iterator[Self]:
        photos, left_out = self._sorted()
        if left_out and not self.is_announced:
            file, reason = next(iter(left_out.items()))
            count = counted(len(left_out), "image")
            warnings.warn(f"passed over {count} of a folder, as {file}: {reason}", stacklevel=1)
        yield replace(self, _photos=photos)

    def narrowed(self, keys: Times) -> Self:
        photos = self._by_time()
        return replace(self, _photos={key: photos[key] for key in keys.tolist()})

    def _by_time(self) -> dict[int, Photo]:
        return self._photos or self._sorted()[0]

    def _sorted(self) -> tuple[dict[int, Photo], dict[Location, str]]:
        files, left_out = named_as_footage(self.path, self.is_asked_for)
        photos, others = in_sequences(files, list(read_ahead(read_header, files, self.path)))
        if not photos:
            reasons = dict.fromkeys((others or left_out).values()) or [TOO_FEW]
            raise VideoError(f"{self.path}: {'; '.join(reasons)}")
        times = nominal_times_us(range(len(photos))).tolist()
        return dict(zip(times, photos, strict=True)), left_out | others
