"""Small operations on images and masks, which tracking and stereo share."""

import cv2
import numpy as np
from jaxtyping import Bool, Float32, UInt8

Mask = Bool[np.ndarray, "height width"]
Image = UInt8[np.ndarray, "height width 3"]
Grey = UInt8[np.ndarray, "height width"]


def grey(image: Image) -> Grey:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def gradient(brightness: np.ndarray) -> Float32[np.ndarray, "2 height width"]:
    """Across and down, in grey levels per pixel."""
    return np.array([cv2.Sobel(brightness, cv2.CV_32F, dx, 1 - dx, scale=1 / 8) for dx in (1, 0)])


def structure_tensor(vectors: Float32[np.ndarray, "2 height width"], window: int) -> list:
    """The means of xx, xy and yy in a square around each pixel."""
    x, y = vectors
    return [cv2.blur(product, (window, window)) for product in (x * x, x * y, y * y)]


def largest_channel(image: np.ndarray) -> np.ndarray:
    """`image.max(axis=2)`, in a tenth of its time."""
    red, green, blue = cv2.split(image)
    return cv2.max(red, cv2.max(green, blue))


def colour_change(image: Image) -> Grey:
    """The most that any colour varies between a pixel and its four neighbours."""
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    return largest_channel(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, cross))


def exposure_gain(own: np.ndarray, warped: np.ndarray) -> float:
    """The factor that makes the grey image `warped` as bright as `own`. Black tells nothing."""
    step = max(1, min(own.shape) // 24)
    ours, theirs = own[::step, ::step], warped[::step, ::step]
    lit = (ours > 10) & (theirs > 10)
    ratios = np.sort(ours[lit] / theirs[lit])
    return float(ratios[len(ratios) // 2]) if len(ratios) else 1.0


def dilate(mask: Mask, radius: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * radius + 1,) * 2, np.uint8)).view(bool)


def density(mask: Mask, window: int) -> np.ndarray:
    """The share of `mask` in a square around each pixel."""
    return cv2.blur(mask.astype(np.float32), (window, window))


def resize_mask(mask: Mask, shape: tuple[int, ...], share: float = 0.5) -> Mask:
    """The pixels of the new `shape` of which `mask` covers more than this `share`."""
    return cv2.resize(mask.view(np.uint8) * np.uint8(255), shape[::-1]) > 255 * share
