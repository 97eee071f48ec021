"""The camera that a calibration's numbers mean, under the names that tools and people give them.

What is no calibration raises a ValueError or a LookupError, for the caller to name the file.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from clipset.errors import InputError
from clipset.formats.reading.calibration import (
    ANY_SIZE,
    Camera,
    Size,
    colmap_camera,
    opencv_camera,
)

# No coefficient of a lens is as great.
_LEAST_SIDE = 32
# Names are compared in lower case, without separators.
_GROUPS = ("camera", "intrinsics", "distortion")
_MATRIX_KEYS = ("cameramatrix", "k", "intrinsicmatrix", "intrinsics", "mtx")
_LENS_KEY = re.compile(r"dist(ortion)?(coef\w*|param\w*)?|d|coeffs")
_MODEL_KEYS = ("distortionmodel", "distortiontype", "cameramodel", "model", "type")
_SIZE_KEYS = (("w", "h"), ("width", "height"), ("imagewidth", "imageheight"))
_PLAIN_TERMS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
_FISHEYE_TERMS = ("k1", "k2", "k3", "k4")
_FISHEYE = re.compile(r"fisheye|equi(distant)?$|kannalabrandt")
_PLAIN = re.compile(
    r"plumbbob|rationalpolynomial|radtan|radialtangential|(distortion)?(brownconrady|none)|"
)
_NO_PERSPECTIVE = re.compile(r"equirect|spherical|omni|eucm|^ds$|ftheta|(inverse|modified)brown")


def camera_from_numbers(
    numbers: np.ndarray, size: Size | None, place: str, lens: Any = (), is_fisheye: bool = False
) -> Camera:
    """A matrix by rows or by columns; or fx fy cx cy, and then any size and OpenCV's terms."""
    if len(numbers) in (9, 12, 16) and 0 in numbers[:4]:
        matrix = numbers.reshape(-1, 3 if len(numbers) == 9 else 4)[:3, :3]
        matrix = matrix.T if matrix[2, :2].any() else matrix
        if np.tril(matrix, -1).any() or matrix[2, 2] != 1:
            raise ValueError("not a camera matrix")
    else:
        if len(numbers) >= 6 and (numbers[4:6] > numbers[2:4].clip(_LEAST_SIDE)).all():
            size, numbers = (int(numbers[4]), int(numbers[5])), np.delete(numbers, [4, 5])
        if len(numbers) not in (4, 6, 8, 9, 12):
            raise ValueError("neither a matrix nor fx fy cx cy")
        fx, fy, cx, cy = numbers[:4]
        matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        lens = numbers[4:] if len(numbers) > 4 else lens
    if 0 < matrix[:2, 2].min() <= matrix[:2, 2].max() < 1:  # Divided by the size, as c2v's are.
        matrix, size = matrix - [[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]], ANY_SIZE
    return opencv_camera(matrix, size, place, lens, is_fisheye)


def camera_in(content: Any, place: str) -> Camera:
    """From named fields, or from nested lists of numbers."""
    if not isinstance(content, Mapping):
        return camera_from_numbers(_numbers(content), None, place)
    named = _fields(content)
    sides = next(([named[w], named[h]] for w, h in _SIZE_KEYS if w in named), None)
    sides = named.get("resolution", named.get("imagesize")) if sides is None else sides
    size = None if sides is None else (int(_numbers(sides)[0]), int(_numbers(sides)[1]))
    if "params" in named:
        return colmap_camera(named["model"], size, _numbers(named["params"]), place)

    if "flx" in named:  # nerfstudio counts pixels as COLMAP does.
        numbers = _numbers([named[key] for key in ("flx", "fly", "cx", "cy")]) - [0, 0, 0.5, 0.5]
    elif "fx" in named:
        centre = ("ppx", "ppy") if "ppx" in named else ("cx", "cy")
        numbers = _numbers([named[key] for key in ("fx", "fy", *centre)])
    elif key := next(filter(named.__contains__, _MATRIX_KEYS), None):
        numbers = _numbers(named[key])
    else:
        raise ValueError("it names no single camera's focal length or matrix")
    return camera_from_numbers(numbers, size, place, *_lens(named, place))


def _fields(content: Mapping) -> dict[str, Any]:
    """With those of a lone group, and of the groups that hold parts of one camera."""
    named: dict[str, Any] = {}
    for key, value in content.items():
        name = _plain(re.sub(r"^Camera1?\.", "", str(key)))  # As ORB-SLAM has them.
        is_group = isinstance(value, Mapping) and "data" not in value
        if is_group and (len(content) == 1 or name in _GROUPS):
            named |= _fields(value)
        elif value is not None or name in _PLAIN_TERMS:
            named[name] = value
    return named


def _lens(named: dict[str, Any], place: str) -> tuple[np.ndarray, bool]:
    """OpenCV's coefficients, and whether they are a fisheye's. None is passed over."""
    models = {key: _plain(named[key]) for key in _MODEL_KEYS if key in named}
    is_fisheye = any(map(_FISHEYE.search, models.values()))
    is_fisheye |= any(
        _plain(named.get(key)) in ("1", "true") for key in ("fisheyemodel", "isfisheye")
    )
    listed = [key for key in named if _LENS_KEY.fullmatch(key)]
    if unread := [key for key in named if "distortion" in key and key not in (*listed, *models)]:
        raise InputError(
            f"{place}: its {unread[0][:40]!r} is not understood; "
            "give OpenCV's k1 k2 p1 p2 k3 as distortion_coefficients"
        )
    if "flx" in named and not is_fisheye and float(named.get("k4", 0)):
        raise InputError(f"{place}: nerfstudio's k4 is supported only for a fisheye")
    terms = _FISHEYE_TERMS if is_fisheye else _PLAIN_TERMS
    lens = _numbers(named[listed[0]] if listed else [named.get(term, 0) for term in terms])
    for key, model in models.items():
        is_unknown = key.startswith("distortion") and not (is_fisheye or _PLAIN.fullmatch(model))
        # RealSense names such a model also where its frames are rectified, with zeros.
        is_unused = "brown" in model and not lens.any()
        if (is_unknown or _NO_PERSPECTIVE.search(model)) and not is_unused:
            raise InputError(f"{place}: the model {str(named[key])[:40]!r} is not supported")
    return lens, is_fisheye


def _plain(name: Any) -> str:
    return re.sub(r"[\W_]", "", str(name).lower())


def _numbers(value: Any) -> np.ndarray:
    """OpenCV and ROS keep a matrix's numbers under `data`, and XML keeps them as text."""
    value = value["data"] if isinstance(value, Mapping) else value
    return np.array(value.split() if isinstance(value, str) else value, float).ravel()
