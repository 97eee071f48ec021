"""pixelSplat's `.torch` chunks, which MVSplat reads too: lists of clips with encoded images."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from clipset.errors import InputError, PoseFileError
from clipset.formats.interface import Format
from clipset.formats.pose_file import COLUMNS, Trajectory, checked_trajectory
from clipset.formats.reading import Found, Source
from clipset.formats.writing.scene import Scene, encode_jpeg, write_json
from clipset.images import resize_and_crop
from clipset.store.storage import Location
from clipset.support.names import CHUNK_SUFFIX, as_id
from clipset.support.text import read_json
from clipset.support.torch_archive import TorchArchive, open_archive
from clipset.video.display import Image
from clipset.video.image_files import decode_images
from clipset.video.media import Media, Times

INDEX_NAME = "index.json"
_EXPECTED = "a pixelSplat chunk"
SIZE = 360, 640  # Their loaders skip images of any other size.
CHUNK_BYTES = 100_000_000

Example = dict[str, Any]


@dataclass(frozen=True)
class PackedClip(Media):
    """One clip in a chunk. Its frames are known by their numbers, since each has a camera."""

    path: Location
    key: str

    def timestamps_us(self) -> Times:
        return self.reference().timestamps_us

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

    def hashes(self, *first: str) -> list[bytes]:
        """Of this clip's `first` tensors and its images, since its chunk is ten times its size."""
        with self._open() as (archive, clip):
            digest = hashlib.sha256()
            for tensor in (*(clip[name] for name in first), *clip["images"]):
                digest.update(archive.array(tensor).tobytes())
        return [digest.digest()]

    def __str__(self) -> str:
        return f"{self.path}, clip {self.key}"

    @contextmanager
    def _open(self) -> Iterator[tuple[TorchArchive, dict[str, Any]]]:
        with open_archive(self.path, _EXPECTED) as archive:
            found = [clip for clip in archive.content if clip["key"] == self.key]
            if len(found) != 1:
                raise InputError(f"{self.path}: holds {len(found)} clips named {self.key}")
            yield archive, found[0]


class PackedSource(Source):
    __slots__ = ()
    media: PackedClip

    def reference(self) -> Trajectory:
        return self.media.reference()

    def former_hashes(self, pixel_hashes: list[bytes]) -> list[list[bytes]]:
        return [self.media.hashes("timestamps", "cameras")]


def find_packed(found: Found) -> Iterator[Source]:
    top, chunks = found.top, found.take({CHUNK_SUFFIX})
    chunks = [found.asked_for] if found.asked_for else chunks
    indices = {folder: indexed_keys(folder) for folder in {chunk.parent for chunk in chunks}}
    unlisted = [chunk for chunk in chunks if chunk.name not in indices[chunk.parent]]
    answers = found.cache.read_each(read_keys, [(chunk,) for chunk in unlisted])
    read = dict(zip(unlisted, answers, strict=True))
    for chunk in chunks:
        keys = read[chunk] if chunk in read else indices[chunk.parent][chunk.name]
        if isinstance(keys, InputError | OSError):
            name = as_id("/".join(chunk.parts[len(top.parts) :]))
            yield PackedSource(name, top, PackedClip(chunk, name), fault=keys)
        else:
            yield from (PackedSource(as_id(key), top, PackedClip(chunk, key)) for key in keys)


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


def pack_example(scene: Scene, _folder: Path) -> tuple[str, Example]:
    import torch  # The other formats do without it.

    trajectory, images, cameras = scene.trajectory, [], []
    for view, frame in enumerate(scene.clip.each_frame(scene.numbers)):
        (image,), lens = resize_and_crop(frame[None], trajectory.intrinsics[view], *SIZE)
        images.append(torch.from_numpy(encode_jpeg(image)))
        pose = trajectory.camera_from_world[view, :3].ravel()
        cameras.append([*lens[[0, 1, 0, 1], [0, 1, 2, 2]], 0, 0, *pose])
    return scene.part, {
        "key": scene.name,
        "url": trajectory.source,
        "timestamps": torch.from_numpy(trajectory.timestamps_us),
        "cameras": torch.from_numpy(np.array(cameras, np.float32)),
        "images": images,
    }


def write_chunks(results: Iterator[tuple[str, Example]], folder: Path) -> None:
    parts: dict[str, _Chunks] = defaultdict(_Chunks)
    for part, example in results:
        parts[part].add(example, folder / part)
    for part, chunks in parts.items():
        chunks.flush(folder / part)
        write_json(folder / part / INDEX_NAME, chunks.index)


@dataclass
class _Chunks:
    index: dict[str, str] = field(default_factory=dict)
    waiting: list[Example] = field(default_factory=list)
    waiting_bytes: int = 0
    written: int = 0

    def add(self, example: Example, folder: Path) -> None:
        if self.waiting_bytes >= CHUNK_BYTES:
            self.flush(folder)
        self.waiting.append(example)
        self.waiting_bytes += sum(map(len, example["images"]))

    def flush(self, folder: Path) -> None:
        import torch

        name = f"{self.written:06d}{CHUNK_SUFFIX}"
        folder.mkdir(exist_ok=True)
        with (folder / name).open("xb") as file:
            torch.save(self.waiting, file)
        self.index |= {example["key"]: name for example in self.waiting}
        self.waiting, self.waiting_bytes, self.written = [], 0, self.written + 1


FORMAT = Format(
    frozenset({CHUNK_SUFFIX}), find_packed, pack_example, write_chunks, is_for_training=True
)
