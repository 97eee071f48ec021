"""A camera as its calibration states it: in pixels, with a lens in one of COLMAP's models."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clipset.errors import InputError

Size = tuple[int, int]
"""Width and height, in pixels."""
ANY_SIZE = 1, 1
"""The size of a camera whose numbers are divided by width and height."""


class CameraModel(NamedTuple):
    id: int
    """Its number in COLMAP's binary files."""
    focal_count: int
    coefficient_count: int

    @property
    def parameter_count(self) -> int:
        return self.focal_count + 2 + self.coefficient_count


CAMERA_MODELS = {
    "SIMPLE_PINHOLE": CameraModel(0, 1, 0),
    "PINHOLE": CameraModel(1, 2, 0),
    "SIMPLE_RADIAL": CameraModel(2, 1, 1),
    "RADIAL": CameraModel(3, 1, 2),
    "OPENCV": CameraModel(4, 2, 4),
    "OPENCV_FISHEYE": CameraModel(5, 2, 4),
    "FULL_OPENCV": CameraModel(6, 2, 8),
    "FOV": CameraModel(7, 2, 1),
    "SIMPLE_RADIAL_FISHEYE": CameraModel(8, 1, 1),
    "RADIAL_FISHEYE": CameraModel(9, 1, 2),
    "THIN_PRISM_FISHEYE": CameraModel(10, 2, 8),
    "RAD_TAN_THIN_PRISM_FISHEYE": CameraModel(11, 2, 12),
    "SIMPLE_DIVISION": CameraModel(12, 1, 1),
    "DIVISION": CameraModel(13, 2, 1),
    "SIMPLE_FISHEYE": CameraModel(14, 1, 0),
    "FISHEYE": CameraModel(15, 2, 0),
    "EUCM": CameraModel(16, 2, 2),
}


@dataclass(frozen=True, slots=True)
class Camera:
    """In COLMAP's pixels: the centre of the first one is (0.5, 0.5)."""

    fx: float
    fy: float
    cx: float
    cy: float
    size: Size | None = None
    """That of the images that were calibrated, which may have been resized since. None means the
    size at which they lie on disk."""
    model: str = "PINHOLE"
    coefficients: tuple[float, ...] = ()
    """The model's parameters that follow the principal point."""

    @property
    def is_pinhole(self) -> bool:
        return "FISHEYE" not in self.model and not any(self.coefficients)


@dataclass(frozen=True)
class Calibration:
    cameras: Sequence[Camera]
    """One for all frames; or one for each pose; or, without poses, one for each frame."""
    place: str
    """The file that states it, for errors."""
    is_approximate: bool = False
    """It is a nominal value, such as EXIF's, which the footage may overrule."""


def colmap_camera(
    model: str, size: Size | None, parameters: Sequence[float] | np.ndarray, place: str
) -> Camera:
    """`parameters` are in COLMAP's order. `place` names the file in an error."""
    if model not in CAMERA_MODELS:
        known = ", ".join(CAMERA_MODELS)
        raise InputError(f"{place}: the camera model {model[:40]!r} is not one of {known}")
    numbers, form = [float(each) for each in parameters], CAMERA_MODELS[model]
    if len(numbers) != form.parameter_count:
        raise InputError(
            f"{place}: a {model} camera has {form.parameter_count} parameters, not {len(numbers)}"
        )
    if not all(map(math.isfinite, numbers)):
        raise InputError(f"{place}: the camera's parameters hold NaN or infinity")
    focals, (cx, cy, *coefficients) = numbers[: form.focal_count], numbers[form.focal_count :]
    if min(*focals, *(size or (1,))) <= 0:
        raise InputError(f"{place}: a focal length or the image size is not positive")
    return Camera(focals[0], focals[-1], cx, cy, size, model, tuple(coefficients))


def opencv_camera(
    matrix: np.ndarray,
    size: Size | None,
    place: str,
    coefficients: Sequence[float] | np.ndarray = (),
    is_fisheye: bool = False,
) -> Camera:
    """From a camera matrix in OpenCV's pixels, where the centre of the first one is (0, 0).

    `coefficients` are k1 k2 p1 p2 [k3 [k4 k5 k6]], or a fisheye's k1 k2 k3 k4.
    """
    lens = np.trim_zeros(np.ravel(coefficients), "b").tolist()
    pinhole_model = "FULL_OPENCV" if len(lens) > 4 else "OPENCV" if lens else "PINHOLE"
    model = "OPENCV_FISHEYE" if is_fisheye else pinhole_model
    if (missing := CAMERA_MODELS[model].coefficient_count - len(lens)) < 0:
        raise InputError(f"{place}: a lens with {len(lens)} coefficients is not supported")
    numbers = [matrix[0, 0], matrix[1, 1], matrix[0, 2] + 0.5, matrix[1, 2] + 0.5]
    return colmap_camera(model, size, [*numbers, *lens, *[0.0] * missing], place)
