"""A format of your own: one NumPy archive for each clip, with its frames and its cameras.

c2v export DATASET FOLDER --format examples.data_format:FORMAT
c2v annotate FOLDER NEW_DATASET --format examples.data_format:FORMAT
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clipset import Trajectory
from clipset.formats.interface import Format
from clipset.formats.reading import Found, Source
from clipset.formats.writing.scene import Scene
from clipset.images import fit_size, resize
from clipset.store.storage import Location
from clipset.video.media import Media

CAMERAS = ("timestamps_us", "intrinsics", "camera_from_world")


def load(path: Location, *names: str) -> list[np.ndarray]:
    with path.open("rb") as file, np.load(file) as archive:
        return [archive[name] for name in names]


@dataclass(frozen=True)
class ArchivedFrames(Media):
    path: Location

    def timestamps_us(self) -> np.ndarray:
        return load(self.path, "timestamps_us")[0]

    def read(self, keys: Iterable[int], max_size: int | None) -> Iterator[np.ndarray]:
        times, frames = load(self.path, "timestamps_us", "frames")
        for frame in frames[np.searchsorted(times, list(keys))]:
            yield resize(frame, *fit_size(*frame.shape[:2], max_size))


class Archive(Source):
    def reference(self) -> Trajectory:
        return Trajectory("", *load(self.path, *CAMERAS))


def find(found: Found) -> list[Source]:
    return [Archive(file.stem, found.top, ArchivedFrames(file)) for file in found.take({".npz"})]


def write(scene: Scene, folder: Path) -> None:
    cameras = {name: getattr(scene.trajectory, name) for name in CAMERAS}
    np.savez(folder / f"{scene.name}.npz", frames=scene.clip.frames(scene.numbers), **cameras)


FORMAT = Format(frozenset({".npz"}), find, write)
