"""A ScanNet scan, as its own reader exports a .sens file: an image, depth and a pose a frame."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from jaxtyping import Float

from clipset.cameras import invert
from clipset.errors import InputError
from clipset.formats.interface import Format
from clipset.formats.pose_file import checked_transforms
from clipset.formats.reading import Found, Source
from clipset.formats.reading.calibration import Camera
from clipset.formats.reading.scene_files import (
    image_size,
    number_rows,
    numbered_files,
)
from clipset.formats.reading.sensor import SensorDepth
from clipset.formats.reading.views import ImageFolder, ImageScene, SceneImages, View, Views
from clipset.formats.sensor_camera import sensor_camera
from clipset.store.storage import Location
from clipset.store.storage.fetching import read_ahead
from clipset.video.image_list import nominal_times_us

# The second is the name in the subset of 25,000 frames.
MARKERS = frozenset({"intrinsic_color.txt", "intrinsics_color.txt"})
SENSOR_SIZES = [(1296, 968), (640, 480)]


class ScanNetScene(ImageScene):
    __slots__ = ()
    layout = "ScanNet"


def find_scans(found: Found) -> Iterator[Source]:
    claimed = []
    for index in found.marked(MARKERS):
        scene = index.parent.parent if index.parent.name.startswith("intrinsic") else index.parent
        if (images := scene / "color") not in found.image_folders:
            continue
        poses, depth = scene / "pose", scene / "depth"
        folders = (ImageFolder(images, "", found.image_folders[images]),)
        yield ScanNetScene(
            found.id_of(scene),
            found.top,
            SceneImages(scene, index, folders, _read_views),
            poses if (has_poses := poses.is_dir()) else None,
            side_files=(index, poses) if has_poses else (index,),
            depth_files=(depth, _depth_calibration(index)) if depth.is_dir() else (),
        )
        labels = (scene / f"{kind}{end}" for kind in ("label", "instance") for end in ("", "-filt"))
        claimed += [images, poses, depth, index, scene / "intrinsic", *labels]
    found.claim(claimed)


def _depth_calibration(index: Location) -> Location:
    return index.parent / index.name.lower().replace("color", "depth")


def _read_views(scene: SceneImages) -> Views:
    images, poses, depth = (numbered_files(scene.path / n) for n in ("color", "pose", "depth"))
    if not images:
        raise InputError(f"{scene.path / 'color'}: its images are not named by their numbers")
    posed = [number for number in images if number in poses]
    matrices = read_ahead(_read_pose, [poses[number] for number in posed], scene.path)
    cameras, camera = dict(zip(posed, matrices, strict=True)), _camera(scene.index, images)
    has_own_camera = depth and (index := _depth_calibration(scene.index)).is_file()
    return Views(
        [View(file, cameras.get(n), camera, depth.get(n)) for n, file in images.items()],
        nominal_times_us(list(images)),
        is_in_metres=True,
        sensor=SensorDepth({}, camera=_camera(index, depth) if has_own_camera else None),
    )


def _camera(path: Location, images: dict[int, Location]) -> Camera:
    return sensor_camera(path, SENSOR_SIZES, partial(image_size, images[min(images)]))


def _read_pose(path: Location) -> Float[np.ndarray, "4 4"] | None:
    """`camera_from_world`. Where tracking was lost, the file holds -inf."""
    if len(numbers := [number for _, row in number_rows(path) for number in row]) not in (12, 16):
        raise InputError(f"{path}: expected the 16 numbers of a matrix, and found {len(numbers)}")
    if not np.isfinite(matrix := np.reshape(numbers, (-1, 4))).all():
        return None
    if matrix[3:, :3].any():
        raise InputError(f"{path}: the matrix does not end in 0 0 0 1; is it transposed?")
    return invert(checked_transforms([str(path)], matrix[None, :3])[0])


FORMAT = Format(find=find_scans, markers=MARKERS)
