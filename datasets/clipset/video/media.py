"""Where a clip's pixels come from: a video file or a folder of frames."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Self

import numpy as np
from jaxtyping import Int64

from clipset.errors import TimestampError
from clipset.store.storage import Location, file_state
from clipset.store.storage.fetching import FetchedFile, fetched, read_ahead
from clipset.support.names import is_frame_name
from clipset.video import Timeline, VideoFile, frame_times_us, frames_at, read_timeline
from clipset.video.display import Image, Size
from clipset.video.image_files import decode_images, read_image_file
from clipset.video.layout import Layout, tagged_layout
from clipset.video.sizes import shape_changes, usual_size

Times = Int64[np.ndarray, "frame"]
Shots = tuple[Times, list[Times]]
"""The time of every frame, and the frames of each shot."""

# Half a frame at 20 fps. Further off, the camera has moved enough to spoil its pose.
MAX_TIME_ERROR_US = 25_000


class Media(ABC):
    """A source's pixels. A kind of them needs `path`, `timestamps_us` and `read`.

    Make it a frozen dataclass: it is compared, hashed and sent to workers.
    """

    __slots__ = ()
    path: Location

    @abstractmethod
    def timestamps_us(self) -> Times:
        """The rising times of all its frames, which are also their keys for `read`."""

    @abstractmethod
    def read(self, keys: Iterable[int], max_size: int | None) -> Iterator[Image]:
        """Upright RGB frames of one size, whose long side is at most `max_size`."""

    def files(self) -> list[Location]:
        """Every file that the pixels depend on."""
        return [self.path]

    def states(self) -> list[object]:
        """Changes whenever the pixels may have, and costs no reading."""
        return list(map(file_state, self.files()))

    def hashes(self) -> list[bytes]:
        """Changes only when the pixels' bytes do."""
        return list(read_ahead(file_digest, self.files(), self.path))

    def locate(self, timestamps_us: Times) -> tuple[Times, Times]:
        """For the timestamps of poses: the numbers of the frames, and their keys for `read`."""
        times = self.timestamps_us()
        numbers = match_times(timestamps_us, times, self.path)
        return numbers, times[numbers]

    def shots(self, scan: Callable[[VideoFile], Shots]) -> Shots:
        """Frames are one sequence. Only a video can have cuts, which `scan` finds."""
        return (times := self.timestamps_us()), [np.arange(len(times))]

    def tagged_layout(self) -> Layout | None:
        """What its file says that it holds, if that is not the view of one camera."""
        return None

    @contextmanager
    def opened(self) -> Iterator[Self]:
        """The same, with the work done that all the sources which share it would repeat."""
        yield self

    def narrowed(self, keys: Times) -> "Media":
        """The same, carrying no more than these keys need, since it travels with every task."""
        return self


@dataclass(frozen=True, slots=True)
class Video(Media):
    path: Location
    is_cut: bool = False
    """Whether it starts at the pose file's first timestamp, and not at timestamp 0."""
    timeline: Timeline | None = field(default=None, compare=False)
    """Where it is known already."""
    _file: VideoFile | None = field(default=None, compare=False)
    _digest: bytes | None = field(default=None, compare=False)
    _size: Size | None = field(default=None, compare=False)

    def timestamps_us(self) -> Times:
        return self.timeline.times_us if self.timeline else frame_times_us(self.path)

    def read(self, keys: Iterable[int], max_size: int | None) -> Iterator[Image]:
        file = self._file or self.path
        return frames_at(file, keys, max_size, self.timeline, self._size, finds_combs=True)

    def hashes(self) -> list[bytes]:
        return [self._digest or file_digest(self.path)]

    def locate(self, timestamps_us: Times) -> tuple[Times, Times]:
        times, start_us = self.timestamps_us(), timestamps_us[0] if self.is_cut else 0
        numbers = match_times(timestamps_us, times - times[0] + start_us, self.path)
        return numbers, times[numbers]

    def shots(self, scan: Callable[[VideoFile], Shots]) -> Shots:
        """A new shape starts a new shot."""
        times, shots = scan(file := self._file or self.path)
        changes = shape_changes((self.timeline or read_timeline(file)).sizes_at(times))
        parts = (np.split(shot, np.searchsorted(shot, changes)) for shot in shots)
        return times, [part for part in chain.from_iterable(parts) if len(part)]

    def tagged_layout(self) -> Layout | None:
        return tagged_layout(self._file or self.path)

    @contextmanager
    def opened(self) -> Iterator[Self]:
        with fetched(self.path) as file:
            yield replace(self, timeline=read_timeline(file), _file=file, _digest=file_digest(file))

    def narrowed(self, keys: Times) -> Self:
        timeline = self.timeline or read_timeline(self.path)
        size = usual_size(self.path, keys, timeline)
        return replace(self, timeline=timeline.to_reach(keys[0], keys[-1]), _file=None, _size=size)


@dataclass(frozen=True, slots=True)
class FrameFolder(Media):
    """Images named by their timestamps in microseconds."""

    path: Location
    listed_state: str | None = None
    """In a bucket: changes with any of its frames, as the listing that found it showed them."""

    def timestamps_us(self) -> Times:
        return np.array(sorted(self._by_timestamp()))

    def read(self, keys: Iterable[int], max_size: int | None) -> Iterator[Image]:
        files = self._by_timestamp()
        wanted = [files.get(key, self.path / str(key)) for key in (min(files), *keys)]
        encoded = read_ahead(read_image_file, wanted, self.path)
        return decode_images(next(encoded), encoded, max_size)

    def files(self) -> list[Location]:
        frames = (file for file in self.path.iterdir() if is_frame_name(file.name))
        return sorted(frames, key=lambda file: file.name)

    def states(self) -> list[object]:
        return [self.listed_state] if self.listed_state else Media.states(self)

    def _by_timestamp(self) -> dict[int, Location]:
        if not (files := self.files()):
            raise FileNotFoundError(f"{self.path}: its frames are gone")
        return {int(file.stem): file for file in files}


def file_digest(path: Location | FetchedFile) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def match_times(wanted_us: Times, shown_us: Times, path: Location) -> Times:
    """The number of the frame nearest to each wanted time: a different one each, and close."""
    after = np.searchsorted(shown_us, wanted_us).clip(max=len(shown_us) - 1)
    before = (after - 1).clip(min=0)
    is_before = np.abs(shown_us[before] - wanted_us) <= np.abs(shown_us[after] - wanted_us)
    numbers = np.where(is_before, before, after)

    tolerance_us = np.median(np.diff(shown_us)) / 2 + 1 if len(shown_us) > 1 else MAX_TIME_ERROR_US
    # A video with just one frame a pose was cut for them, and is often timed at an even rate.
    if len(shown_us) != len(wanted_us):
        tolerance_us = min(tolerance_us, MAX_TIME_ERROR_US)
    errors_us = np.abs(shown_us[numbers] - wanted_us)
    if (is_far := errors_us > tolerance_us).any():
        first = int(np.argmax(is_far))
        raise TimestampError(
            f"{path}: has no frame at timestamp {wanted_us[first]} of its pose file; the nearest "
            f"of its {len(shown_us)} frames is {errors_us[first] / 1000:.0f} ms away"
        )
    if (is_repeat := np.diff(numbers) == 0).any():
        raise TimestampError(
            f"{path}: has one frame for timestamp {wanted_us[np.argmax(is_repeat)]} and the next; "
            "its frame rate is lower than its pose file's"
        )
    return numbers
