"""All of a room's textures in one image, with light baked in and smaller copies for distance."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, Float32

from clipset.room.boxes import Box, Face, Vector
from clipset.room.materials import TEXELS_PER_METRE, Texture

LEVELS = 4
_WIDTH = 2048
# Every texture is padded by one texel of the smallest copy, so that neighbours do not bleed in.
_PADDING = 2 ** (LEVELS - 1)
_TEXELS_PER_LIGHT_SAMPLE = 16
# How far the soft shadow of a piece of furniture reaches, in metres.
_SHADOW_REACH = 0.22


@dataclass(frozen=True)
class Atlas:
    """Level n, at 1 / 2**n of the size, begins at row 2 * `height` * (1 - 1 / 2**n)."""

    image: Texture
    height: int
    texel_from_face: Float[np.ndarray, "face 2 3"]
    """Takes (right, down, 1), in fractions of a face, to its place in level 0."""


def bake(rng: np.random.Generator, faces: list[Face], boxes: list[Box], lamp: Vector) -> Atlas:
    """Paint, light and pack `faces`."""
    metres = np.linalg.norm([(face.right, face.down) for face in faces], axis=-1)
    sizes = np.maximum(2, np.round(metres * TEXELS_PER_METRE)).astype(int)
    cells = (sizes // _PADDING + 3) * _PADDING
    places, height = _pack(cells)
    image = np.zeros((2 * height, _WIDTH, 3), np.uint8)
    lights = _light(faces, sizes // _TEXELS_PER_LIGHT_SAMPLE + 1, boxes, lamp)
    for face, light, size, cell, (x, y) in zip(faces, lights, sizes, cells, places, strict=True):
        texture = face.material(rng, size[1], size[0])
        if not face.glows:
            cv2.multiply(texture, cv2.resize(light, size), texture, scale=1 / 128)
        right, below = cell - size - _PADDING
        image[y : y + cell[1], x : x + cell[0]] = cv2.copyMakeBorder(
            texture, _PADDING, below, _PADDING, right, cv2.BORDER_REPLICATE
        )
    level, top = image[:height], 0
    for _ in range(1, LEVELS):
        top += len(level)
        level = np.asarray(cv2.resize(level, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        image[top : top + len(level), : level.shape[1]] = level
    scales = sizes[:, :, None] * np.eye(2)
    return Atlas(image, height, np.concatenate([scales, places[..., None] + _PADDING], axis=-1))


def _pack(cells: np.ndarray) -> tuple[np.ndarray, int]:
    """Top-left corners for (width, height) `cells` on shelves, and the height of all shelves."""
    places = np.zeros_like(cells)
    x = top = bottom = 0
    for index in np.argsort(-cells[:, 1], kind="stable"):
        if x + cells[index, 0] > _WIDTH:
            x, top = 0, bottom
        places[index] = x, top
        x, bottom = x + cells[index, 0], max(bottom, top + cells[index, 1])
    return places, int(bottom)


def _light(faces: list[Face], grids: np.ndarray, boxes: list[Box], lamp: Vector) -> list[Texture]:
    """A coarse map of the light on each face, in which 128 leaves a colour as it is."""
    counts = grids.prod(axis=1)
    points = np.concatenate(
        [_samples(face, *grid) for face, grid in zip(faces, grids, strict=True)]
    )
    normals = np.cross([face.down for face in faces], [face.right for face in faces])
    normals = np.repeat(normals / np.linalg.norm(normals, axis=1, keepdims=True), counts, axis=0)
    distance = np.linalg.norm(lamp - points, axis=1)
    facing = np.maximum(0, np.sum(normals * (lamp - points), axis=1) / distance)
    direct = 0.55 * facing / (1 + (distance / 4) ** 2)
    ambient = 0.66 + normals @ (0.05, 0.03, 0.0)
    light = direct[:, None] * (1.04, 1.0, 0.9) + ambient[:, None]
    light *= _openness(points + _SHADOW_REACH * normals, boxes)[:, None]
    maps = np.split(np.round(128 * light).astype(np.uint8), np.cumsum(counts)[:-1])
    return [flat.reshape(*grid[::-1], 3) for flat, grid in zip(maps, grids, strict=True)]


def _samples(face: Face, columns: int, rows: int) -> Float[np.ndarray, "sample 3"]:
    across = (np.arange(columns)[:, None] + 0.5) / columns * face.right
    below = (np.arange(rows)[:, None, None] + 0.5) / rows * face.down
    return (face.corner + across + below).reshape(-1, 3)


def _openness(
    probes: Float[np.ndarray, "probe 3"], boxes: list[Box]
) -> Float32[np.ndarray, "probe"]:
    """Ambient occlusion: a surface is darker where a probe held above it comes near furniture."""
    clearance = np.full(len(probes), _SHADOW_REACH)
    for box in boxes:
        if np.sort(box.size)[1] > _SHADOW_REACH:  # Legs and rails cast no shadow to speak of.
            clearance = np.minimum(clearance, box.distance(probes))
    return 0.68 + 0.32 * clearance / _SHADOW_REACH
