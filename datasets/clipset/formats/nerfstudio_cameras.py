"""The camera of one frame of a transforms.json, in the keys of nerfstudio or of instant-ngp."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float

from clipset.cameras import invert
from clipset.errors import InputError
from clipset.formats.pose_file import checked_transforms
from clipset.formats.reading.calibration import Camera, Size, colmap_camera

OPENCV_FROM_OPENGL = np.diag([1.0, -1, -1, 1])
_LISTED_TERMS = ("k1", "k2", "k3", "k4", "p1", "p2")  # The order of nerfstudio's distortion_params.
_TERMS = {
    "OPENCV": ("k1", "k2", "p1", "p2"),
    "OPENCV_FISHEYE": ("k1", "k2", "k3", "k4"),
    "FULL_OPENCV": ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"),
}
_PERSPECTIVE = ("OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "SIMPLE_RADIAL", "RADIAL", "PERSPECTIVE")

Frame = dict[str, Any]


def pose_of(frame: Frame, place: str) -> Float[np.ndarray, "4 4"] | None:
    """`camera_from_world`, or None where the matrix is not finite."""
    try:
        matrix = np.array(frame["transform_matrix"], float).reshape(-1, 4)
    except (TypeError, ValueError):
        matrix = np.empty((0, 4))
    if frame["transform_matrix"] is None or not np.isfinite(matrix).all():
        return None
    if len(matrix) not in (3, 4) or abs(matrix[3:, :3]).max(initial=0) > 1e-3:
        raise InputError(f"{place}: transform_matrix is not a 4x4 matrix that ends in 0 0 0 1")
    # A camera that was scaled with its scene still sees along the same rays.
    matrix[:3, :3] /= np.cbrt(abs(np.linalg.det(matrix[:3, :3]))) or 1.0
    return invert(checked_transforms([place], matrix[None, :3])[0] @ OPENCV_FROM_OPENGL)


def camera_of(frame: Frame, size_on_disk: Callable[[], Size], place: str) -> Camera:
    try:
        has_size = frame.get("w") and frame.get("h")
        width, height = (round(float(frame[key])) for key in "wh") if has_size else size_on_disk()
        fx, fy = _focal_length(frame, "x", width), _focal_length(frame, "y", height)
        centre = float(frame.get("cx", width / 2)), float(frame.get("cy", height / 2))
        model, lens = _lens(frame, place)
    except InputError:
        raise
    except (TypeError, ValueError, ArithmeticError):
        raise InputError(f"{place}: one of its camera's values is not a usable number") from None
    if (focal := fx or fy) is None:
        raise InputError(f"{place}: has neither fl_x nor camera_angle_x")
    return colmap_camera(model, (width, height), [focal, fy or focal, *centre, *lens], place)


def _focal_length(frame: Frame, axis: str, side: int) -> float | None:
    if f"fl_{axis}" in frame:
        return float(frame[f"fl_{axis}"])
    degrees = float(frame.get(f"{axis}_fov", 0))
    angle = np.radians(degrees) or float(frame.get(f"camera_angle_{axis}", 0))
    return side / 2 / float(np.tan(angle / 2)) if angle else None


def _lens(frame: Frame, place: str) -> tuple[str, list[float]]:
    terms = frame | dict(zip(_LISTED_TERMS, frame.get("distortion_params") or (), strict=False))
    model = str(frame.get("camera_model") or "OPENCV").strip().upper()
    if frame.get("is_fisheye"):
        model = "OPENCV_FISHEYE"
    elif model in _PERSPECTIVE:
        if float(terms.get("k4") or 0):  # Here it goes with r^8, and in OpenCV it divides.
            raise InputError(f"{place}: k4 is supported for a fisheye and for FULL_OPENCV only")
        model = "FULL_OPENCV" if float(terms.get("k3") or 0) else "OPENCV"
    if frame.get("latlong") or frame.get("equirectangular"):
        model = "EQUIRECTANGULAR"
    if model not in _TERMS:
        raise InputError(f"{place}: camera_model {model[:40]!r} is not one of {', '.join(_TERMS)}")
    return model, [float(terms.get(term) or 0) for term in _TERMS[model]]
