"""Where things go: furniture along the walls, and only a low table in the middle."""

from dataclasses import replace

import numpy as np

from clipset.room import materials
from clipset.room.boxes import Box, Face, Vector, box
from clipset.room.furniture import WHITE, Decor
from clipset.room.materials import Material, colour

# Nothing at eye level stands farther than this from a wall, so cameras can roam the rest.
FURNISHED_MARGIN = 0.7
# Each wall leaves its end free for the deepest piece on the next wall.
_CORNER_GAP = 1.0
# Plaster whose texture is under one grey level, which video compression removes.
_SMOOTH = 0.003


def shell(decor: Decor, size: Vector) -> list[Face]:
    """Four walls, of which two or three are plain, the ceiling and the floor."""
    plain = materials.paint(colour(decor.hue, decor.rng.uniform(0.03, 0.16), 0.9), _SMOOTH)
    walls = [_feature_wall(decor), plain, plain, plain]
    if decor.rng.random() < 0.5:
        walls[decor.rng.integers(1, 4)] = _feature_wall(decor)
    surfaces = [*walls, materials.paint(WHITE, _SMOOTH), _flooring(decor)]
    outside = Box(size * (0, 0, 0.5), size, plain).faces()
    return [
        replace(face, corner=face.corner + face.right, right=-face.right, material=material)
        for face, material in zip(outside, surfaces, strict=True)
    ]


def furnish(decor: Decor, size: Vector) -> list[Box]:
    """Everything inside the shell."""
    x, y, yaw = decor.rng.uniform(-0.3, 0.3, 3)
    boxes = [part.placed(x, y, yaw) for part in decor.centrepiece()]
    shade = materials.fabric(colour(0.11, 0.15, 0.98))
    boxes.append(box((0.5, 0.5, 0.12), (0, 0.25, size[2] - 0.12), shade, glows=True))
    for wall in range(4):
        length, distance = size[wall % 2], size[1 - wall % 2] / 2
        for part in _along_wall(decor, length):
            boxes.append(part.placed(0, distance, 0).placed(0, 0, wall * np.pi / 2))
    return boxes


def _along_wall(decor: Decor, length: float) -> list[Box]:
    boxes = [box((length, 0.015, 0.09), (0, 0, 0), materials.paint(WHITE))]
    pieces = decor.wall_pieces()
    left = -length / 2
    for index in decor.rng.permutation(len(pieces)):
        build, width = pieces[index]
        start = left + decor.rng.uniform(0.1, 0.5)
        if start + width <= length / 2 - _CORNER_GAP:
            boxes += [part.placed(start + width / 2, -0.002, 0) for part in build(width)]
            left = start + width
    return boxes


def _feature_wall(decor: Decor) -> Material:
    hue = decor.hue
    brick = colour(0.04, decor.rng.uniform(0.05, 0.5), 0.75)
    options = [
        materials.courses(brick, colour(0.1, 0.08, 0.85), (0.24, 0.085)),
        materials.courses(decor.timber, colour(0.08, 0.5, 0.3), (1.6, 0.2)),
        materials.pattern(colour(hue, 0.2, 0.82), [colour(hue, 0.3, 0.66), WHITE], 0.17),
        materials.paint(decor.accent(), 0.03),
    ]
    return options[decor.rng.integers(len(options))]


def _flooring(decor: Decor) -> Material:
    rng = decor.rng
    if rng.random() < 0.25:
        return materials.courses(colour(0.1, 0.12, 0.75), colour(0.1, 0.1, 0.45), (0.6, 0.4))
    planks = colour(rng.uniform(0.06, 0.1), rng.uniform(0.3, 0.55), rng.uniform(0.55, 0.85))
    return materials.courses(planks, colour(0.07, 0.5, 0.35), (1.2, 0.14))
