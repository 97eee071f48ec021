"""Turning a photograph's camera with its picture."""

import numpy as np

from clipset.formats.reading.calibration import Camera
from clipset.formats.reading.views import View

# Clockwise quarter turns, by EXIF's orientation. No camera sees a mirrored picture.
TURNS = {6: 1, 3: 2, 8: 3}
_TURNED_FROM_CAMERA = np.array([[0.0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
# The places of the coefficients that are the x and y of a direction in the picture.
_DIRECTIONS = {
    "OPENCV": [(3, 2)],
    "FULL_OPENCV": [(3, 2)],
    "THIN_PRISM_FISHEYE": [(3, 2), (6, 7)],
    "RAD_TAN_THIN_PRISM_FISHEYE": [(6, 7), (8, 10), (9, 11)],
}


def turned(view: View, turns: int) -> View:
    """After so many quarter turns of its picture, clockwise."""
    pose, camera = view.camera_from_world, view.camera
    assert pose is not None and camera is not None
    for _ in range(turns):
        pose, camera = _TURNED_FROM_CAMERA @ pose, _turned_once(camera)
    return view._replace(camera_from_world=pose, camera=camera)


def _turned_once(camera: Camera) -> Camera:
    assert camera.size is not None
    (width, height), lens = camera.size, list(camera.coefficients)
    for x, y in _DIRECTIONS.get(camera.model, ()):
        lens[x], lens[y] = -lens[y], lens[x]
    centre = height - camera.cy, camera.cx
    return Camera(camera.fy, camera.fx, *centre, (height, width), camera.model, tuple(lens))
