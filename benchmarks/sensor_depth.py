"""The depth pictures beside a clip, registered to its colour frames."""

from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Float32

# The colour camera's focal length over the depth camera's, where a dataset leaves them apart.
# 7-Scenes does not publish the 2.5 cm or so between the two, so edges stay a few pixels off.
_ZOOM_TO_COLOUR = {"7scenes": 525 / 585}


def sensor_depth(folder: Path, timestamp_us: int) -> Float32[np.ndarray, "height width"] | None:
    """In metres, 0 where unknown; None if that frame has no depth picture."""
    path = folder / "depth" / f"{timestamp_us}.png"
    millimetres = cv2.imread(str(path), cv2.IMREAD_UNCHANGED) if path.exists() else None
    if millimetres is None:
        return None
    height, width = millimetres.shape
    zoom = _ZOOM_TO_COLOUR.get(folder.name.split("_")[0], 1.0)
    about_centre = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), 0, zoom)
    registered = cv2.warpAffine(millimetres, about_centre, (width, height), flags=cv2.INTER_NEAREST)
    return registered.astype(np.float32) / 1000
