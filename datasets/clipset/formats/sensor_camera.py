"""The camera of an RGB-D sensor, whose images people often resize."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from clipset.formats.calibration_file import read_calibration
from clipset.formats.reading.calibration import Camera, Size
from clipset.store.storage import Location

# The shares of a side by which a principal point is near the centre, and far from it.
_NEAR_CENTRE, _FAR_FROM_CENTRE = 0.03, 0.1


def sensor_camera(file: Location, usual: list[Size], on_disk: Callable[[], Size]) -> Camera:
    """It is for one of the sensor's usual sizes if the images were resized and its file was not."""
    (camera,) = read_calibration(file).cameras
    centre = np.array([camera.cx, camera.cy])
    for size in usual:
        is_usual = abs(centre / size - 0.5).max() < _NEAR_CENTRE
        if is_usual and abs(centre / on_disk() - 0.5).max() > _FAR_FROM_CENTRE:
            return replace(camera, size=size)
    return camera
