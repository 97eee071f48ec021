"""What is known of the lens through which an input's frames were taken."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from annotate.geometry.known_lens import KnownLens, divided_by_size
from annotate.settings import Settings
from clipset.cameras import Intrinsics
from clipset.errors import InputError
from clipset.formats.calibration_file import given_camera
from clipset.formats.exif import exif_calibration
from clipset.formats.reading.calibration import Calibration, Camera, Size
from clipset.video.image_list import ImageList
from clipset.video.media import Media, Times
from clipset.video.photographs import Photographs

# In image sides, about a pixel. A clip is solved around one principal point.
_SAME_PRINCIPAL = 0.002


@dataclass(frozen=True)
class Optics:
    lenses: tuple[KnownLens, ...]
    """One for each frame."""
    is_approximate: bool

    @classmethod
    def of(cls, calibration: Calibration, size: Size, count: int, name: str) -> "Optics":
        """For a clip of `count` frames of this size. `name` is that of its pixels, for errors."""
        cameras, place = calibration.cameras, f"{name}: the calibration in {calibration.place}"
        divided = {camera: divided_by_size(camera, size, place) for camera in set(cameras)}
        principals = np.array([(each.cx, each.cy) for each in divided.values()])
        cx, cy = np.median(principals, axis=0).tolist()
        common = (cx, cy) if np.abs(principals - (cx, cy)).max() > _SAME_PRINCIPAL else None
        lenses = {camera: KnownLens.of(each, common) for camera, each in divided.items()}
        each_frame = tuple(lenses[camera] for camera in cameras) * (count // len(cameras))
        return cls(each_frame, calibration.is_approximate)

    @property
    def intrinsics(self) -> Intrinsics:
        """Those of the undistorted frames."""
        matrices = {lens: lens.intrinsics for lens in set(self.lenses)}
        return np.array([matrices[lens] for lens in self.lenses])

    @property
    def needs_rectifying(self) -> bool:
        return any(lens.needs_rectifying for lens in self.lenses)

    def as_recorded(self) -> "Optics | None":
        """With the distortion left in. None for several lenses, which cannot be estimated."""
        if len({replace(lens.recorded, fx=1, fy=1) for lens in self.lenses}) > 1:
            return None
        cameras = (replace(each.recorded, model="PINHOLE", coefficients=()) for each in self.lenses)
        return replace(self, lenses=tuple(map(KnownLens.of, cameras)))

    def part(self, frames: range) -> "Optics":
        return replace(self, lenses=self.lenses[frames.start : frames.stop])


def only_cameras(stated: Calibration, count: int, chosen: Times) -> Calibration:
    """Those of the `chosen` ones of an input's `count` poses, or frames if it has no poses."""
    if len(cameras := stated.cameras) == 1:
        return stated
    if len(cameras) != count:
        raise InputError(f"{stated.place}: has {len(cameras)} cameras for {count} frames")
    return replace(stated, cameras=[cameras[number] for number in chosen.tolist()])


def best_calibration(
    stated: Calibration | None, media: Media, size: Callable[[], Size], settings: Settings
) -> Calibration | None:
    """--intrinsics, the layout's calibration, --fov, its nominal one, or else the photographs'.

    `media` is narrowed to one clip. Asking for its `size` decodes a frame.
    """
    if settings.intrinsics:
        return Calibration([given_camera(settings.intrinsics)], "--intrinsics")
    if settings.fov and (stated is None or stated.is_approximate):
        width, height = size()
        focal = width / 2 / math.tan(math.radians(settings.fov) / 2)
        return Calibration([Camera(focal, focal, width / 2, height / 2, size())], "--fov")
    if stated is None and isinstance(media, ImageList | Photographs):
        return exif_calibration(media.files(), size())
    return stated
