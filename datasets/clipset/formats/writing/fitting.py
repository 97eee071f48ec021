"""A clip at the one size that a consumer takes: the largest central window of that shape."""

from collections.abc import Iterator, Sequence

import numpy as np

from clipset.cameras import Intrinsics, in_pixels
from clipset.formats.writing.scene import Scene
from clipset.images import central_window, resize
from clipset.video.display import Image

Shape = tuple[int, int]
"""Height and width."""


def fitted_frames(scene: Scene, numbers: Sequence[int], size: Shape) -> Iterator[Image]:
    rows, columns, _ = _window(scene, size)
    return (resize(frame[rows, columns], *size) for frame in scene.clip.each_frame(numbers))


def fitted_map(scene: Scene, values: np.ndarray, size: Shape) -> np.ndarray:
    """Depth or masks, which may be stored at another size than the frames."""
    rows, columns, _ = _window(scene, size)
    whole = resize(values, scene.clip.height, scene.clip.width, nearest=True)
    return resize(whole[rows, columns], *size, nearest=True)


def fitted_intrinsics(scene: Scene, size: Shape) -> Intrinsics:
    return _window(scene, size)[2] @ scene.trajectory.intrinsics


def opencv_matrices(scene: Scene, size: Shape) -> Intrinsics:
    """`fitted_intrinsics` in pixels, where the centre of the first one is (0, 0)."""
    return in_pixels(fitted_intrinsics(scene, size), *size) - [[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]]


def half_floats(depth: np.ndarray) -> np.ndarray:
    """What is too far for 16 bits becomes unknown."""
    return np.where(depth <= np.finfo(np.float16).max, depth, 0).astype("<f2")


def _window(scene: Scene, size: Shape) -> tuple[slice, slice, np.ndarray]:
    return central_window(scene.clip.height, scene.clip.width, *size)
