"""Drawing textured rectangles with a depth buffer.

On a plane, inverse depth is linear in the pixel's position, and so is every surface coordinate
divided by depth. One 3x3 matrix per face therefore gives its outline, depth and texture, with no
clipping against the camera's plane.
"""

import cv2
import numpy as np
from jaxtyping import Float, Float32, Int, UInt8

from clipset.room.atlas import LEVELS, Atlas

# Neighbouring faces overlap by this share of their size, so that rounding opens no crack.
_SEAM = 1e-6
# Texture is shaded in bands of this many rows, whose temporaries stay in the CPU's cache.
_BAND_ROWS = 48


def draw(
    pixel_from_face: Float[np.ndarray, "face 3 3"], atlas: Atlas, height: int, width: int
) -> tuple[UInt8[np.ndarray, "height width 3"], Float32[np.ndarray, "height width"]]:
    """Colour and inverse depth, sampled at whole-numbered pixel positions.

    `pixel_from_face` takes (right, down, 1), in fractions of a face, to (x, y, 1) * depth.
    """
    shown = np.flatnonzero(_may_show(pixel_from_face, height, width))
    if not len(shown):
        return np.zeros((height, width, 3), np.uint8), np.zeros((height, width), np.float32)
    face_from_pixel = np.linalg.inv(pixel_from_face[shown])
    owner, inverse_depth = _nearest_faces(face_from_pixel, height, width)
    texel_from_pixel = atlas.texel_from_face[shown] @ face_from_pixel
    image = _shade(owner, inverse_depth, texel_from_pixel, face_from_pixel[:, 2], atlas)
    return image, inverse_depth


def _may_show(pixel_from_face: np.ndarray, height: int, width: int) -> np.ndarray:
    """Faces that are turned to the camera and not wholly beyond one side of the image."""
    corners = pixel_from_face @ np.array([[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]])
    sides = np.array([[1, 0, 0], [-1, 0, width], [0, 1, 0], [0, -1, height]])
    return (np.linalg.det(pixel_from_face) > 1e-9) & (sides @ corners > 0).any(axis=2).all(axis=1)


def _spans(face_from_pixel: np.ndarray, height: int, width: int) -> Int[np.ndarray, "2 face row"]:
    """For each face and row, the first column that it covers and the one after its last."""
    inside = np.array([[1, 0, _SEAM], [-1, 0, 1 + _SEAM], [0, 1, _SEAM], [0, -1, 1 + _SEAM]])
    per_column, per_row, constant = np.moveaxis(inside @ face_from_pixel, 2, 0)[..., None]
    per_column = np.where(per_column == 0, 1e-30, per_column)
    crossing = (per_row * np.arange(height) + constant) / -per_column
    first = np.where(per_column > 0, crossing, 0).max(axis=1)
    stop = np.where(per_column < 0, crossing, width).min(axis=1)
    return np.ceil([first, stop]).clip(0, width).astype(np.int16)


def _nearest_faces(
    face_from_pixel: np.ndarray, height: int, width: int
) -> tuple[np.ndarray, np.ndarray]:
    owner = np.zeros((height, width), np.int16)
    nearest = np.zeros((height, width), np.float32)
    columns = np.arange(width, dtype=np.int16)
    x, y = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
    firsts, stops = _spans(face_from_pixel, height, width)
    for face, (per_column, per_row, constant) in enumerate(face_from_pixel[:, 2].tolist()):
        covered = np.flatnonzero(firsts[face] < stops[face])
        if not len(covered):
            continue
        rows = slice(covered[0], covered[-1] + 1)
        first, stop = firsts[face, rows, None], stops[face, rows, None]
        span = slice(first.min(), stop.max())
        inverse_depth = per_column * x[span] + (per_row * y[rows] + constant)
        wins = (columns[span] >= first) & (columns[span] < stop)
        wins &= inverse_depth > nearest[rows, span]
        np.copyto(nearest[rows, span], inverse_depth, where=wins)
        np.copyto(owner[rows, span], face, where=wins)
    return owner, nearest


def _shade(
    owner: np.ndarray,
    inverse_depth: np.ndarray,
    texel_from_pixel: Float[np.ndarray, "face 2 3"],
    depth_planes: Float[np.ndarray, "face 3"],
    atlas: Atlas,
) -> np.ndarray:
    height, width = owner.shape
    # A pixel covers determinant * depth**3 texels of its face.
    determinant = np.linalg.det(np.concatenate([texel_from_pixel, depth_planes[:, None]], axis=1))
    table = np.vstack([texel_from_pixel.reshape(-1, 6).T, np.abs(determinant)]).astype(np.float32)
    image = np.empty((height, width, 3), np.uint8)
    x, y = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
    for top in range(0, height, _BAND_ROWS):
        rows = slice(top, top + _BAND_ROWS)
        depth = 1 / np.maximum(inverse_depth[rows], 1e-6)
        ux, uy, u1, vx, vy, v1, spread = _per_pixel(table, owner[rows])
        level = np.floor(0.5 * np.log2(spread * depth * depth * depth) + 1).clip(0, LEVELS - 1)
        shrink = np.exp2(-level)
        depth *= shrink
        u = (ux * x + uy * y[rows] + u1) * depth - 0.5
        v = (vx * x + vy * y[rows] + v1) * depth + 2 * atlas.height * (1 - shrink) - 0.5
        cv2.remap(atlas.image, u, v, cv2.INTER_LINEAR, dst=image[rows])
    return image


def _per_pixel(table: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """`table[:, owner]`, several times faster, because owners come in long runs."""
    flat = owner.ravel()
    starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
    runs = np.repeat(table[:, flat[starts]], np.diff(starts, append=flat.size), axis=1)
    return runs.reshape(-1, *owner.shape)
