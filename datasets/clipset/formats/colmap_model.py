"""The cameras and images of a COLMAP model, in text or binary. Its points are not read."""

import io
import os
import struct
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np

from clipset.errors import InputError
from clipset.formats.pose_file import require_finite
from clipset.formats.reading.calibration import CAMERA_MODELS, Camera, colmap_camera
from clipset.formats.reading.scene_files import files_of
from clipset.formats.reading.views import View
from clipset.formats.trajectories.pose_list import quaternion_transforms
from clipset.store.storage import Location

MARKERS = frozenset({"cameras.bin", "images.bin", "cameras.txt", "images.txt"})
_MODEL_NAMES = {model.id: name for name, model in CAMERA_MODELS.items()}
_OBSERVATION_BYTES = 24
_MAX_NAME_BYTES = 4096


class _Image(NamedTuple):
    name: str
    camera_id: int
    pose: tuple[float, ...]
    """Camera from world: qw qx qy qz tx ty tz."""
    place: str


def read_model(images_file: Location) -> Iterator[tuple[str, View]]:
    """Each registered image's name, and its view without a file."""
    is_binary = images_file.name.lower().endswith(".bin")
    name = "cameras.bin" if is_binary else "cameras.txt"
    files = (file for file in files_of(images_file.parent) if file.name.lower() == name)
    cameras_file = next(files, images_file.parent / name)
    cameras = dict((binary_cameras if is_binary else _text_cameras)(cameras_file))
    if not (images := list((_binary_images if is_binary else _text_images)(images_file))):
        raise InputError(f"{images_file}: holds no images")
    poses, places = np.array([each.pose for each in images]), [each.place for each in images]
    require_finite(places, poses)
    transforms = quaternion_transforms(poses[:, [1, 2, 3, 0]], poses[:, 4:], places)
    for image, camera_from_world in zip(images, transforms, strict=True):
        if image.camera_id not in cameras:
            raise InputError(f"{image.place}: its camera {image.camera_id} is not in {name}")
        view = View(images_file, camera_from_world, cameras[image.camera_id])
        yield image.name.replace("\\", "/").removeprefix("./"), view


def _lines(path: Location) -> Iterator[tuple[str, str]]:
    """One at a time, since a model's observations can run to gigabytes."""
    with io.TextIOWrapper(path.open("rb"), "utf-8-sig", errors="surrogateescape") as text:
        for number, line in enumerate(map(str.strip, text), 1):
            if line and line[0] != "#":
                yield f"{path}, line {number}", line


def _text_cameras(path: Location) -> Iterator[tuple[int, Camera]]:
    for place, line in _lines(path):
        try:
            number, model, width, height, *rest = line.partition("#")[0].split()
            camera_id, size = int(number), (int(width), int(height))
            parameters = list(map(float, rest))
        except ValueError:
            raise InputError(f"{place}: expected an id, a model, a size and parameters") from None
        yield camera_id, colmap_camera(model, size, parameters, place)


def _text_images(path: Location) -> Iterator[_Image]:
    """Not by pairs of lines: an image without observations has an empty one, or none."""
    for place, line in _lines(path):
        fields = line.split(maxsplit=9)
        ends_in_point_id = line.rsplit(maxsplit=1)[-1].lstrip("-").isdecimal()
        if ends_in_point_id and (len(fields) % 3 == 0 or len(fields[-1].split(maxsplit=1)) > 1):
            continue
        try:
            image = _Image(fields[9], int(fields[8]), tuple(map(float, fields[1:8])), place)
        except (ValueError, IndexError):
            raise InputError(
                f"{place}: expected an id, qw qx qy qz, tx ty tz, a camera's id and a name"
            ) from None
        yield image


def binary_cameras(path: Location) -> Iterator[tuple[int, Camera]]:
    with path.open("rb") as file:
        for _ in range(_unpack(file, "Q", path)[0]):
            camera_id, model_id, width, height = _unpack(file, "IiQQ", path)
            if (model := _MODEL_NAMES.get(model_id)) is None:
                raise InputError(
                    f"{path}: camera model {model_id} is neither a perspective one nor a fisheye"
                )
            parameters = _unpack(file, f"{CAMERA_MODELS[model].parameter_count}d", path)
            yield camera_id, colmap_camera(model, (width, height), parameters, str(path))


def _binary_images(path: Location) -> Iterator[_Image]:
    size = path.stat().st_size
    with path.open("rb") as file:
        for _ in range(_unpack(file, "Q", path)[0]):
            _, *pose, camera_id = _unpack(file, "I7dI", path)
            letters = bytearray()
            while (letter := file.read(1)) not in (b"\0", b"") and len(letters) < _MAX_NAME_BYTES:
                letters += letter
            skipped = _unpack(file, "Q", path)[0] * _OBSERVATION_BYTES
            if letter != b"\0" or file.tell() + skipped > size:
                raise _damage(path)
            file.seek(skipped, io.SEEK_CUR)
            name = os.fsdecode(bytes(letters))
            yield _Image(name, camera_id, tuple(pose), f"{path}, image {name}")


def _unpack(file: IO[bytes], layout: str, path: Location) -> tuple[Any, ...]:
    try:
        return struct.unpack(f"<{layout}", file.read(struct.calcsize(f"<{layout}")))
    except struct.error:
        raise _damage(path) from None


def _damage(path: Location) -> InputError:
    return InputError(f"{path}: truncated, damaged or not part of a COLMAP model")
