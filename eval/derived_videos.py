"""Videos that lie in no file: a clip's frames as a target, and a frame that stands still."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import PIL.Image

from clipset.images import central_window
from clipset.video.display import Image
from eval.videos import Fit, Video

if TYPE_CHECKING:
    from clipset.store.clip import Clip
    from clipset.store.collection import ClipSet
    from clipset.store.storage import Location


@dataclass(frozen=True)
class ClipName:
    """Small enough to travel with every task, which a clip and its layers are not."""

    dataset: "Location"
    id: str
    stamp: str
    """Differs for each opening of the dataset, so that no process keeps an outdated index."""

    def open(self) -> "Clip":
        return _open(self.dataset, self.stamp)[self.id]


@cache
def _open(dataset: "Location", stamp: str) -> "ClipSet":
    from clipset.store.collection import open_clips

    return open_clips(dataset)


@dataclass(frozen=True, kw_only=True)
class ClipVideo(Video):
    clip: ClipName = field(repr=False)
    numbers: tuple[int, ...]
    height: int
    width: int
    fit: Fit

    @classmethod
    def of(cls, clip: ClipName, numbers: Sequence[int], size: Sequence[int], fit: Fit) -> Self:
        shape: dict[str, Any] = {"height": size[0], "width": size[1], "fit": fit}
        return cls(Path(f"clip {clip.id}"), clip=clip, numbers=tuple(numbers), **shape)

    def target(self) -> dict[str, Any]:
        """As `c2v generate` records it."""
        from clipset.curation.splits import video_digest

        clip = self.clip.open()
        frames = clip.source_frames[list(self.numbers)].tolist()
        return {"footage": video_digest(clip.digest), "source_frames": frames}

    def _count(self) -> int:
        return len(self.numbers)

    def _frames(self) -> Iterator[Image]:
        for frame in self.clip.open().each_frame(list(self.numbers)):
            if self.fit == "crop":
                height, width, _ = frame.shape
                rows, columns, _ = central_window(height, width, self.height, self.width)
                frame = frame[rows, columns]
            # With antialiasing, as the loaders of c2v and of the published models resize.
            picture = PIL.Image.fromarray(frame)
            yield np.array(picture.resize((self.width, self.height), PIL.Image.Resampling.BILINEAR))

    def _hashes(self) -> Iterator[bytes]:
        yield hashlib.sha256(self.clip.open().blob("video")).digest()
        yield repr((self.numbers, self.height, self.width, self.fit)).encode()


@dataclass(frozen=True, kw_only=True)
class StillVideo(Video):
    """What a camera that never moves would show in place of the `original`."""

    original: Video

    def _count(self) -> int:
        return self.original.frame_count()

    def _frames(self) -> Iterator[Image]:
        return repeat(next(self.original.frames()), self._count())

    def _hashes(self) -> Iterator[bytes]:
        yield b"still" + self.original.digest()
