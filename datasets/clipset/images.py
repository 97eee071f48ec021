"""Resizing and cropping, of pixels and intrinsics together."""

import cv2
import numpy as np
from jaxtyping import Float, Shaped

from clipset.cameras import Intrinsics


def fit_size(height: float, width: float, max_size: int | None) -> tuple[int, int]:
    """Returns the height and width within `max_size` pixels, in the even numbers of H.264."""
    if max_size is None:
        return round(height), round(width)
    scale = min(1.0, max_size // 2 * 2 / max(height, width))
    even_height, even_width = (max(2, round(side * scale) // 2 * 2) for side in (height, width))
    return even_height, even_width


def resize(image: np.ndarray, height: int, width: int, *, nearest: bool = False) -> np.ndarray:
    """Resizes the whole of a (height, width, ...) image, which leaves its intrinsics as they are.

    Depth needs `nearest`: an average would blend holes and the two sides of an edge.
    """
    if image.shape[:2] == (height, width):
        return image
    smooth = cv2.INTER_AREA if height * width < image.shape[0] * image.shape[1] else cv2.INTER_CUBIC
    interpolation = cv2.INTER_NEAREST_EXACT if nearest else smooth
    return cv2.resize(image, (width, height), interpolation=interpolation)


def resize_and_crop(
    images: Shaped[np.ndarray, "frame old_height old_width *channel"],
    intrinsics: Intrinsics,
    height: int,
    width: int,
    *,
    nearest: bool = False,
) -> tuple[Shaped[np.ndarray, "frame height width *channel"], Intrinsics]:
    """Crops the largest central window of the new shape, and resizes it to that many pixels.

    The intrinsics, given and returned, are divided by width and height. Depth needs `nearest`.

    Example:
        frames, intrinsics = resize_and_crop(clip.frames(), clip.intrinsics, 256, 256)
    """
    old_height, old_width = images.shape[1:3]
    rows, columns, window_from_image = central_window(old_height, old_width, height, width)
    windows = images[:, rows, columns]
    resized = np.stack([resize(window, height, width, nearest=nearest) for window in windows])
    return resized, window_from_image @ intrinsics


def central_window(
    old_height: int, old_width: int, height: int, width: int
) -> tuple[slice, slice, Float[np.ndarray, "3 3"]]:
    """Returns the rows and columns that `resize_and_crop` keeps, and its `window_from_image`."""
    scale = min(old_height / height, old_width / width)
    kept_height, kept_width = round(height * scale), round(width * scale)
    top, left = (old_height - kept_height) // 2, (old_width - kept_width) // 2
    window_from_image = np.array(
        [
            [old_width / kept_width, 0.0, -left / kept_width],
            [0.0, old_height / kept_height, -top / kept_height],
            [0.0, 0.0, 1.0],
        ]
    )
    return slice(top, top + kept_height), slice(left, left + kept_width), window_from_image
