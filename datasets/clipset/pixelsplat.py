"""pixelSplat's `.torch` chunks as input: each a list of clips, with cameras and encoded images."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from clipset.display import Image
from clipset.errors import InputError, PoseFileError
from clipset.media import Times, decode_images
from clipset.posefile import COLUMNS, Trajectory, checked_trajectory
from clipset.storage import Location
from clipset.text import read_json
from clipset.torch_archive import TorchArchive, open_archive

INDEX_NAME = "index.json"
_EXPECTED = "a pixelSplat chunk"


@dataclass(frozen=True)
class PackedClip:
    """One clip in a chunk. It is a `Media` that brings its own cameras."""

    path: Location
    key: str

    def files(self) -> list[Location]:
        return [self.path]

    def reference(self) -> Trajectory:
        with self._open() as (archive, clip):
            times, cameras = archive.array(clip["timestamps"]), archive.array(clip["cameras"])
            count, url = len(clip["images"]), clip.get("url") or ""
        if not count or (times.shape, cameras.shape) != ((count,), (count, COLUMNS - 1)):
            raise PoseFileError(
                f"{self}: its {count} images do not match its cameras {cameras.shape} "
                f"and timestamps {times.shape}"
            )
        rows = np.column_stack([times.astype(np.float64), cameras])
        places = [f"{self}, frame {number}" for number in range(count)]
        return checked_trajectory(url.strip() if isinstance(url, str) else "", rows, places)

    def locate(self, timestamps_us: Times) -> tuple[Times, Times]:
        numbers = np.arange(len(timestamps_us))
        return numbers, numbers

    def read(self, keys: Iterable[int], max_size: int | None) -> Iterator[Image]:
        with self._open() as (archive, clip):

            def encoded(number: int) -> tuple[bytes, str]:
                return archive.array(clip["images"][number]).tobytes(), f"{self}, frame {number}"

            yield from decode_images(encoded(0), map(encoded, keys), max_size)

    def digests(self) -> tuple[bytes, bytes]:
        """Of its images, and of them with its cameras. Its chunk is ten times its size."""
        images, whole = hashlib.sha256(), hashlib.sha256()
        with self._open() as (archive, clip):
            for tensor in (clip["timestamps"], clip["cameras"]):
                whole.update(archive.array(tensor).tobytes())
            for tensor in clip["images"]:
                images.update(encoded := archive.array(tensor).tobytes())
                whole.update(encoded)
        return images.digest(), whole.digest()

    def __str__(self) -> str:
        return f"{self.path}, clip {self.key}"

    @contextmanager
    def _open(self) -> Iterator[tuple[TorchArchive, dict[str, Any]]]:
        with open_archive(self.path, _EXPECTED) as archive:
            found = [clip for clip in archive.content if clip["key"] == self.key]
            if len(found) != 1:
                raise InputError(f"{self.path}: holds {len(found)} clips named {self.key}")
            yield archive, found[0]


def read_keys(chunk: Location) -> list[str]:
    """The clips in a chunk. No image is read."""
    with open_archive(chunk, _EXPECTED) as archive:
        keys = [clip["key"] for clip in archive.content]
        if not all(isinstance(key, str) and key for key in keys):
            raise ValueError("a clip's key is not a name")
    return keys


def indexed_keys(folder: Location) -> dict[str, list[str]]:
    """The clips by chunk name, as far as the folder's index lists them: that saves opening each."""
    keys = defaultdict(list)
    with suppress(OSError, ValueError, AttributeError, TypeError):  # The chunks are the truth.
        for key, chunk_name in read_json(folder / INDEX_NAME).items():
            keys[chunk_name].append(key)
        return keys
    return {}
