"""A scene that is a set of image files with cameras, whichever files describe them."""

import posixpath
from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from clipset.errors import InputError
from clipset.formats.reading.calibration import Calibration, Camera
from clipset.formats.reading.poses import Poses
from clipset.formats.reading.scene_files import images_in
from clipset.formats.reading.sensor import SensorDepth
from clipset.formats.reading.source import Source
from clipset.store.storage import Location, file_state
from clipset.support.names import as_id, stem_and_suffix
from clipset.video.display import Image
from clipset.video.image_list import Fit, ImageList
from clipset.video.image_sorting import natural_key
from clipset.video.media import Media, Times


class View(NamedTuple):
    image: Location
    camera_from_world: Float[np.ndarray, "4 4"] | None = None
    camera: Camera | None = None
    depth: Location | None = None
    fit: Fit | None = None
    """For an image that may be turned or resized. The cameras are those of the result."""
    depth_turns: int = 0

    @property
    def is_posed(self) -> bool:
        return self.camera_from_world is not None


@dataclass(frozen=True)
class Views:
    """All the images of a scene in their order, with or without poses."""

    views: list[View]
    times_us: Times
    _: KW_ONLY
    is_in_metres: bool = False
    missing_images: int = 0
    """How many more the scene's files name."""
    sensor: SensorDepth = field(default_factory=lambda: SensorDepth({}))
    """How to read the views' depth files."""


class ImageFolder(NamedTuple):
    path: Location
    alias: str = ""
    """What the scene's files call it."""
    listed_state: str | None = None


@dataclass(frozen=True)
class SceneImages(Media):
    """Which images they are, and their order, is read when it is first needed."""

    path: Location
    """The scene's folder."""
    index: Location
    """The file from which `read_views` starts."""
    folders: tuple[ImageFolder, ...]
    read_views: Callable[["SceneImages"], Views]

    @cached_property
    def content(self) -> Views:
        return self.read_views(self)

    @cached_property
    def images(self) -> dict[str, Location]:
        """Those in its folders, in natural order, by the paths that the scene's files use."""
        named = {
            as_id(posixpath.join(folder.alias, file.name)): file
            for folder in self.folders
            for file in images_in(folder.path)
        }
        if not named:
            raise InputError(f"{self.path}: holds none of the images of {self.index.name}")
        return {name: named[name] for name in sorted(named, key=natural_key)}

    def image_named(self, name: str) -> Location | None:
        """Whatever its suffix, since images are often converted after their cameras were found."""
        name = as_id(name)
        found = self.images.get(name) or self._by_stem.get(name)
        return found or self._by_stem.get(stem_and_suffix(name)[0])

    def timestamps_us(self) -> Times:
        return self.content.times_us

    def read(self, keys: Iterable[int], max_size: int | None) -> Iterator[Image]:
        wanted = list(keys)
        return self.narrowed(np.array(wanted, np.int64)).read(wanted, max_size)

    def files(self) -> list[Location]:
        return [view.image for view in self.content.views]

    def states(self) -> list[object]:
        return [
            folder.listed_state or [(f.name, file_state(f)) for f in images_in(folder.path)]
            for folder in self.folders
        ]

    def narrowed(self, keys: Times) -> ImageList:
        views, numbers = self.content.views, np.unique(np.searchsorted(self.timestamps_us(), keys))
        names = tuple(posixpath.relpath(str(views[n].image), str(self.path)) for n in numbers)
        times = tuple(self.timestamps_us()[numbers].tolist())
        fits = tuple(filter(None, (views[number].fit for number in numbers)))
        return ImageList(self.path, names, times, False, fits if len(fits) == len(names) else ())

    @cached_property
    def _by_stem(self) -> dict[str, Location]:
        return {stem_and_suffix(name)[0]: file for name, file in self.images.items()}


class ImageScene(Source):
    """Without a `pose_file` it has no poses."""

    __slots__ = ()
    media: SceneImages

    @property
    def has_poses(self) -> bool:
        return self.pose_file is not None

    def reference(self) -> Poses | None:
        if not self.has_poses:
            return None
        content = self.media.content
        posed = {n: v.camera_from_world for n, v in enumerate(content.views) if v.is_posed}
        if not posed:
            raise InputError(f"{self.path}: has a pose for none of the images in {self.media.path}")
        left_out = len(content.views) - len(posed) + content.missing_images
        times, cameras = content.times_us[list(posed)], np.array(list(posed.values()))
        sizes = [fit and fit[1:] for fit in (content.views[number].fit for number in posed)]
        breaks = tuple(n for n in range(1, len(sizes)) if sizes[n] != sizes[n - 1])
        return Poses(times, cameras, content.is_in_metres, left_out, breaks=breaks)

    def calibration(self) -> Calibration | None:
        views = self.media.content.views
        cameras = [v.camera for v in views if v.camera and (v.is_posed or not self.has_poses)]
        shared = cameras[:1] if len(set(cameras)) == 1 else cameras
        return Calibration(shared, str(self.media.index)) if cameras else None

    def sensor_depth(self) -> SensorDepth | None:
        content = self.media.content
        files = {number: view.depth for number, view in enumerate(content.views) if view.depth}
        return replace(content.sensor, files=files) if files else None
