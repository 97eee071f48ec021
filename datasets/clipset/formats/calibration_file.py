"""One camera's calibration, in the forms that people have it: text, JSON, YAML, XML or arrays."""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import BadZipFile

import numpy as np

from clipset.errors import InputError
from clipset.formats.calibration_fields import camera_from_numbers, camera_in
from clipset.formats.reading.calibration import CAMERA_MODELS, Calibration, Camera, colmap_camera
from clipset.store.storage import Location, locate
from clipset.support.text import numbered_lines, read_json, read_text

MAX_BYTES = 32 << 20

_FORMS = "a 3x3 matrix, fx fy cx cy, or a camera of COLMAP, OpenCV or nerfstudio"
_NOT_NUMBERS = (LookupError, TypeError, ValueError, AttributeError, OverflowError)
_NAMED_VALUE = re.compile(r"([A-Za-z][\w.]*)\s*[:=]\s*([^\s,;]+)")


def read_calibration(path: str | Location) -> Calibration:
    file, place = locate(path), str(path)
    suffix = file.name.rpartition(".")[2].lower()
    if suffix == "bin":
        from clipset.formats.colmap_model import binary_cameras

        return Calibration([_the_one({camera for _, camera in binary_cameras(file)}, place)], place)
    if suffix not in ("json", "yaml", "yml", "xml", "npy", "npz"):
        return Calibration([parse_camera(read_text(file, MAX_BYTES), place)], place)
    try:
        if suffix.startswith("np"):
            content = _read_arrays(file)
        else:
            content = read_json(file, MAX_BYTES) if suffix == "json" else _read_markup(file, suffix)
        return Calibration([camera_in(content, place)], place)
    except InputError:
        raise
    except (*_NOT_NUMBERS, RecursionError, EOFError, BadZipFile) as error:
        raise _no_calibration(place, error) from None


def given_camera(given: str | Path) -> Camera:
    """From the option --intrinsics: a file, or else what would be its one line."""
    if re.fullmatch(r"[^/]*[\d.][,; ][^/]*\d\.?[])]*", text := str(given).strip()):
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
    if any(re.search(r"\([\d.]+\)", each) for each in lines):
        raise InputError(f"{place}: has a number in brackets; write -0.3, not (0.3)")
    rows = [row for line in lines if (row := re.findall(r"[^\s,;\[\]()\"]+", line))]
    try:
        if rows and not CAMERA_MODELS.keys().isdisjoint(rows[0][:2]):
            return _the_one({_colmap_line(row, place) for row in rows}, place)
        if pairs := _NAMED_VALUE.findall("\n".join(lines)):
            return camera_in(_each_once(pairs, lines), place)
        return _camera_in_rows(rows, place)
    except InputError:
        raise
    except _NOT_NUMBERS as error:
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


def _camera_in_rows(rows: list[list[str]], place: str) -> Camera:
    lengths = [len(row) for row in rows]
    if len(rows) == 2 and "fx" in map(str.lower, rows[0]) and "fy" in map(str.lower, rows[0]):
        if lengths[0] != lengths[1]:
            raise ValueError(f"it has {lengths[0]} names and {lengths[1]} numbers")
        return camera_in(dict(zip(*rows, strict=True)), place)
    numbers = np.array([float(each) for row in rows for each in row])
    if len(rows) == 4 and lengths[:3] == [3, 3, 3] and lengths[3] >= 4:
        return camera_from_numbers(numbers[:9], None, place, numbers[9:])
    if len(set(lengths)) > 1 and min(lengths) > 1:
        raise ValueError("its rows differ in length")
    return camera_from_numbers(numbers, None, place)


def _each_once(pairs: list[tuple[str, str]], lines: list[str]) -> dict[str, str]:
    """Of lines such as `fx = 525`, which must hold no other number."""
    if len(dict(pairs)) < len(pairs):
        raise ValueError("it states a name twice")
    if rest := re.search(r"(?<!\w)-?\d\S*", _NAMED_VALUE.sub("", "\n".join(lines))):
        raise ValueError(f"{rest[0]} has no name of its own")
    return dict(pairs)


def _read_arrays(file: Location) -> Any:
    """NumPy's one array or its named ones. Nothing is unpickled."""
    if file.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is past the limit of {MAX_BYTES >> 20} MiB")
    content = np.load(io.BytesIO(file.read_bytes()))
    return dict(content) if isinstance(content, Mapping) else content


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
