"""Variations that move pixels, and the truth with them."""

from dataclasses import replace

import cv2
import numpy as np
from jaxtyping import Float

from benchmarks.variations.footage import ROOM_SIZE, Footage, RoomScene, Scene
from clipset.cameras import pinhole, pixel_centres
from clipset.images import resize

# Across the diagonal, as makers of cameras give it. A real clip has only its own field to offer.
ROOM_FIELD_DEGREES = (100, 150)


def crop(rng: np.random.Generator, scene: Scene) -> Footage:
    """A window that lies at least half as far from the middle as it can."""
    footage = scene.film(rng)
    kept = np.array([rng.uniform(0.55, 0.85), rng.choice([1.0, rng.uniform(0.65, 0.9)])])
    kept = kept if footage.size[0] > footage.size[1] else kept[::-1]
    size = _even(kept * footage.size)
    place = 0.5 + rng.choice([-1, 1], 2) * rng.uniform(0.25, 0.5, 2)
    corner = np.round(place * (footage.size - size))
    return _windowed(footage, corner[None] / footage.size, size[None] / footage.size, size)


def zoom(rng: np.random.Generator, scene: Scene) -> Footage:
    footage = scene.film(rng)
    shares = np.geomspace(1, 1 / rng.uniform(1.15, 1.7), len(footage.frames))[
        :: rng.choice([-1, 1])
    ]
    extents = np.column_stack([shares, shares])
    corners = footage.intrinsics[:, :2, 2] * (1 - extents)
    return _windowed(footage, corners, extents, _even(0.85 * footage.size))


def stretch(rng: np.random.Generator, scene: Scene) -> Footage:
    footage = scene.film(rng)
    return _resized(footage, footage.size * rng.permutation([1, rng.uniform(0.66, 0.9)]))


def size(rng: np.random.Generator, scene: Scene) -> Footage:
    footage = scene.film(rng)
    return _resized(footage, footage.size * rng.uniform(160, 320) / footage.size.max())


def lens(rng: np.random.Generator, scene: Scene) -> Footage:
    """From equisolid (-0.5) through equidistant (0) to past stereographic (0.5)."""
    curve = rng.uniform(-0.5, 0.7)
    if isinstance(scene, RoomScene):
        size = np.array(ROOM_SIZE[::-1], float)
        half_field = np.radians(
            min(ROOM_FIELD_DEGREES[1], rng.uniform(ROOM_FIELD_DEGREES[0], 160)) / 2
        )
        focal, slopes = _fisheye(curve, half_field, size)
        footage = scene.film_wide(1.01 * np.abs(slopes).max(axis=(0, 1)), 0.8 * focal)
    else:
        footage = scene.film(rng)
        size, principal = footage.size, footage.intrinsics[0, :2, 2]
        reach = np.minimum(principal, 1 - principal) / np.diag(footage.intrinsics[0])[:2]
        half_field = np.arctan((reach / size).min() * np.hypot(*size))
        focal, slopes = _fisheye(curve, half_field, size)
    source = footage.intrinsics[0]
    points = slopes * np.diag(source)[:2] + source[:2, 2]
    intrinsics = pinhole(np.full(len(footage.frames), focal / size[0]), focal / size[1])
    return _remapped(footage, points[None], intrinsics)


def _fisheye(
    curve: float, half_field: float, size: Float[np.ndarray, "2"]
) -> tuple[float, Float[np.ndarray, "height width 2"]]:
    """The focal length in pixels, and each pixel's ray at a depth of 1.

    A ray at the angle a lands at tan(curve a) / curve, or with sin where `curve` is negative.
    """
    forward, back = (np.tan, np.arctan) if curve > 0 else (np.sin, np.arcsin)
    focal = np.hypot(*size) / 2 / (forward(curve * half_field) / curve)
    offsets = (pixel_centres(int(size[1]), int(size[0])) - 0.5) * size / focal
    radii = np.linalg.norm(offsets, axis=-1, keepdims=True)
    return float(focal), offsets * np.tan(back(curve * radii) / curve) / radii


def _even(size: np.ndarray) -> np.ndarray:
    return np.round(size / 2) * 2


def _resized(footage: Footage, size: np.ndarray) -> Footage:
    width, height = _even(size).astype(int)
    frames = np.stack([resize(frame, height, width) for frame in footage.frames])
    return replace(footage, frames=frames)  # The intrinsics and depth are for any size.


def _windowed(
    footage: Footage,
    corners: Float[np.ndarray, "#frame 2"],
    extents: Float[np.ndarray, "#frame 2"],
    size: np.ndarray,
) -> Footage:
    grid = pixel_centres(int(size[1]), int(size[0]))
    window_from_image = pinhole(*(1 / extents).T, *(-corners / extents).T)
    points = corners[:, None, None] + extents[:, None, None] * grid
    return _remapped(footage, points, window_from_image @ footage.intrinsics)


def _remapped(
    footage: Footage, points: Float[np.ndarray, "#frame height width 2"], intrinsics: np.ndarray
) -> Footage:
    """Each new pixel shows one of the old image `points`."""
    pixels = (points * footage.size - 0.5).astype(np.float32)
    pixels = np.broadcast_to(pixels, (len(footage.frames), *pixels.shape[1:]))

    def remap(images: np.ndarray, method: int) -> np.ndarray:
        return np.stack(
            [
                cv2.remap(image, at[..., 0], at[..., 1], method, borderMode=cv2.BORDER_REPLICATE)
                for image, at in zip(images, pixels, strict=True)
            ]
        )

    depth = None if footage.depth is None else remap(footage.depth, cv2.INTER_NEAREST)
    frames = remap(footage.frames, cv2.INTER_CUBIC)
    return Footage(frames, footage.camera_from_world, intrinsics, depth)
