"""One camera's calibration, in the forms that people have it: numbers, JSON, YAML or XML."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from clipset.errors import InputError
from clipset.formats.reading.calibration import (
    ANY_SIZE,
    CAMERA_MODELS,
    Calibration,
    Camera,
    Size,
    colmap_camera,
    opencv_camera,
)
from clipset.store.storage import Location, locate
from clipset.support.text import numbered_lines, read_json, read_text

MAX_BYTES = 32 << 20

_FORMS = "a 3x3 matrix, fx fy cx cy, or a camera of COLMAP, OpenCV or nerfstudio"
_MATRIX_KEYS = ("camera_matrix", "cameramatrix", "k", "intrinsic_matrix", "intrinsics", "mtx")
_LENS_KEYS = (
    *("distortion_coefficients", "distortion_coeffs", "dist_coeffs", "distcoeffs", "dist_coeff"),
    *("distortion", "dist", "d", "coeffs"),
)
_SIZE_KEYS = (("w", "h"), ("width", "height"), ("image_width", "image_height"))
_PLAIN_LENSES = ("plumb_bob", "rational_polynomial", "radtan", "radial-tangential", "none", "")


def read_calibration(path: str | Location) -> Calibration:
    file, place = locate(path), str(path)
    suffix = file.name.rpartition(".")[2].lower()
    if suffix == "bin":
        from clipset.formats.colmap_model import binary_cameras

        return Calibration([_the_one({camera for _, camera in binary_cameras(file)}, place)], place)
    if suffix not in ("json", "yaml", "yml", "xml"):
        return Calibration([parse_camera(read_text(file, MAX_BYTES), place)], place)
    content = read_json(file, MAX_BYTES) if suffix == "json" else _read_markup(file, suffix)
    try:
        return Calibration([_camera_in(content, place)], place)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise _no_calibration(place, error) from None


def given_camera(given: str | Path) -> Camera:
    """From the option --intrinsics: a file, or else what would be its one line."""
    if re.fullmatch(r"[A-Z_]*[-+.,\de ]+[, ][-+.\de]+", text := str(given).strip()):
        return parse_camera(text, "--intrinsics")
    try:
        return read_calibration(given).cameras[0]
    except OSError as error:
        raise InputError(f"--intrinsics {given}: {error.strerror or error}") from None


def parse_camera(text: str, place: str) -> Camera:
    """From numbers under an optional line of names, or from lines of COLMAP's cameras.txt."""
    lines = [line.partition("#")[0] for _, line in numbered_lines(text)]
    if any(
        re.search(r"\d,\d", each) and re.search(r'[\d"][;\s]+["\d]|"\d+,', each) for each in lines
    ):
        raise InputError(f"{place}: seems to have decimal commas; write 1.5, not 1,5")
    rows = [row for line in lines if (row := re.findall(r"[^\s,;\[\]()\"]+", line))]
    try:
        if rows and not CAMERA_MODELS.keys().isdisjoint(rows[0][:2]):
            return _the_one({_colmap_line(row, place) for row in rows}, place)
        if len(rows) == 2 and "fx" in map(str.lower, rows[0]):
            return _camera_in(dict(zip(*rows, strict=True)), place)
        if len(set(map(len, rows))) > 1 and all(len(row) > 1 for row in rows):
            raise ValueError("its rows differ in length")
        return _from_numbers(np.array([float(each) for row in rows for each in row]), None, place)
    except InputError:
        raise
    except (LookupError, ValueError) as error:
        raise _no_calibration(place, error) from None


def camera_line(camera: Camera) -> str:
    """COLMAP's line for it, without an id. A size of 0 by 0 is that of the footage."""
    focals = (camera.fx, camera.fy)[: CAMERA_MODELS[camera.model].focal_count]
    numbers = (*(camera.size or (0, 0)), *focals, camera.cx, camera.cy, *camera.coefficients)
    return " ".join([camera.model, *(f"{number:.10g}" for number in numbers)])


def _no_calibration(place: str, error: Exception) -> InputError:
    cause = f"lacks {error}" if isinstance(error, KeyError) else str(error)[:100]
    said = f" ({cause})" if isinstance(error, KeyError | ValueError) else ""
    return InputError(f"{place}: holds no calibration{said}; expected {_FORMS}")


def _the_one(cameras: set[Camera], place: str) -> Camera:
    if len(cameras) != 1:
        raise InputError(f"{place}: holds {len(cameras)} different cameras; keep one")
    return cameras.pop()


def _colmap_line(fields: list[str], place: str) -> Camera:
    model, width, height, *parameters = fields[fields[0].isdigit() :]
    size = int(width), int(height)
    return colmap_camera(model, size if any(size) else None, list(map(float, parameters)), place)


def _from_numbers(
    numbers: np.ndarray, size: Size | None, place: str, lens: Any = (), is_fisheye: bool = False
) -> Camera:
    """A matrix by rows or by columns; or fx fy cx cy, and then any of OpenCV's coefficients."""
    if len(numbers) in (9, 12, 16) and 0 in numbers[:4]:
        matrix = numbers.reshape(-1, 3 if len(numbers) == 9 else 4)[:3, :3]
        matrix = matrix.T if matrix[2, :2].any() else matrix
        if np.tril(matrix, -1).any() or matrix[2, 2] != 1:
            raise ValueError("not a camera matrix")
    elif len(numbers) in (4, 8, 9, 12):
        fx, fy, cx, cy = numbers[:4]
        matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        lens = numbers[4:] if len(numbers) > 4 else lens
    else:
        raise ValueError("neither a matrix nor fx fy cx cy")
    if 0 < matrix[:2, 2].min() <= matrix[:2, 2].max() < 1:  # Divided by the size, as c2v's are.
        matrix, size = matrix - [[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]], ANY_SIZE
    return opencv_camera(matrix, size, place, lens, is_fisheye)


def _camera_in(content: Any, place: str) -> Camera:
    if not isinstance(content, Mapping):
        return _from_numbers(_numbers(content), None, place)
    named = {str(key).lower(): value for key, value in content.items()}
    if len(named) == 1 and isinstance(inner := next(iter(named.values())), Mapping):
        named = named if "data" in inner else {str(k).lower(): v for k, v in inner.items()}
    sides = next(([named[w], named[h]] for w, h in _SIZE_KEYS if w in named), None)
    sides = sides or named.get("resolution") or named.get("image_size")
    size = None if sides is None else (int(_numbers(sides)[0]), int(_numbers(sides)[1]))
    if "params" in named:
        return colmap_camera(named["model"], size, _numbers(named["params"]), place)

    model = str(named.get("distortion_model", "")).lower()
    is_fisheye = "fisheye" in f"{model} {named.get('camera_model')}".lower() or "equi" in model
    is_fisheye |= bool(float(named.get("fisheye_model", 0)))
    if not is_fisheye and model not in _PLAIN_LENSES:
        raise InputError(f"{place}: the distortion model {model[:40]!r} is not supported")
    terms = ("k1", "k2", "k3", "k4") if is_fisheye else ("k1", "k2", "p1", "p2", "k3")
    listed = next((named[key] for key in _LENS_KEYS if key in named), None)
    lens = _numbers([named.get(term, 0) for term in terms] if listed is None else listed)
    if "fl_x" in named:  # nerfstudio counts pixels as COLMAP does.
        numbers = _numbers([named[key] for key in ("fl_x", "fl_y", "cx", "cy")]) - [0, 0, 0.5, 0.5]
    elif "fx" in named:
        numbers = _numbers([named[key] for key in ("fx", "fy", "cx", "cy")])
    else:
        numbers = _numbers([named[key] for key in _MATRIX_KEYS if key in named][0])  # noqa: RUF015
    return _from_numbers(numbers, size, place, lens, is_fisheye)


def _numbers(value: Any) -> np.ndarray:
    """OpenCV and ROS keep a matrix's numbers under `data`, and XML keeps them as text."""
    value = value["data"] if isinstance(value, Mapping) else value
    return np.array(value.split() if isinstance(value, str) else value, float).ravel()


def _read_markup(file: Location, suffix: str) -> Any:
    import yaml

    def unfolded(element: ElementTree.Element) -> Any:
        return {each.tag: unfolded(each) for each in element} or (element.text or "").strip()

    text = read_text(file, MAX_BYTES)
    try:
        if suffix == "xml":
            return unfolded(ElementTree.fromstring(text))
        # OpenCV's first line is not valid YAML. This loader builds nothing but text from any tag.
        return yaml.load(text.removeprefix("%YAML:1.0"), yaml.BaseLoader)
    except (ElementTree.ParseError, yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{file}: not {suffix.upper()} ({cause})") from None
