"""Procedural surfaces. A material paints an RGB texture of any size, top row first."""

import colorsys
from collections.abc import Callable

import cv2
import numpy as np
from jaxtyping import Float32, UInt8

TEXELS_PER_METRE = 128

Colour = tuple[float, float, float]
Texture = UInt8[np.ndarray, "height width 3"]
Material = Callable[[np.random.Generator, int, int], Texture]


def colour(hue: float, saturation: float, value: float) -> Colour:
    """RGB in [0, 255]. The hue wraps around at 1."""
    red, green, blue = colorsys.hsv_to_rgb(hue % 1.0, saturation, value)
    return 255 * red, 255 * green, 255 * blue


def paint(tint: Colour, roughness: float = 0.012) -> Material:
    """Plaster or lacquer. At the default roughness there is next to nothing to track."""
    return lambda rng, height, width: _tinted(tint, 1 + roughness * _noise(rng, height, width, 9))


def fabric(tint: Colour) -> Material:
    """A mottled weave."""

    def draw(rng: np.random.Generator, height: int, width: int) -> Texture:
        weave = 0.06 * _noise(rng, height, width, 2.5) + 0.04 * _noise(rng, height, width, 11)
        return _tinted(tint, 1 + weave)

    return draw


def wood(tint: Colour) -> Material:
    """Grain that runs along the texture's width."""
    return lambda rng, height, width: _tinted(tint, _grain(rng, height, width))


def courses(tint: Colour, joint: Colour, unit: tuple[float, float]) -> Material:
    """Staggered rows of planks, bricks or tiles, each `unit` metres wide and high."""
    length, rise = (round(metres * TEXELS_PER_METRE) for metres in unit)

    def draw(rng: np.random.Generator, height: int, width: int) -> Texture:
        shade = _grain(rng, height, width)
        joints = np.zeros((height, width), np.uint8)
        for top in range(0, height, rise):
            piece, along = np.divmod(np.arange(width) + rng.integers(length), length)
            shade[top : top + rise] *= rng.uniform(0.84, 1.12, piece[-1] + 1)[piece]
            joints[top] = joints[top : top + rise, along == 0] = 1
        texture = _tinted(tint, shade)
        texture[joints > 0] = joint
        return texture

    return draw


def pattern(ground: Colour, inks: list[Colour], motif: float, border: int = 0) -> Material:
    """Scattered leaves and dots about `motif` metres long, for rugs, wallpaper and paintings."""
    size = motif * TEXELS_PER_METRE

    def draw(rng: np.random.Generator, height: int, width: int) -> Texture:
        texture = fabric(ground)(rng, height, width)
        count = 3 + int(0.7 * height * width / size**2)
        shapes = rng.random((count, 6)) * [width, height, size / 2, size / 4, 180, len(inks)]
        for x, y, long, short, angle, ink in shapes.astype(int).tolist():
            outline = cv2.ellipse2Poly((x, y), (long + 2, short + 1), angle, 0, 360, 20)
            cv2.fillConvexPoly(texture, np.asarray(outline), inks[ink], cv2.LINE_AA)
        if border:
            cv2.rectangle(texture, (0, 0), (width - 1, height - 1), inks[0], 2 * border)
        return texture

    return draw


def panels(base: Material, rows: int, columns: int) -> Material:
    """Doors or drawers of `base`, each with a knob."""

    def draw(rng: np.random.Generator, height: int, width: int) -> Texture:
        texture = base(rng, height, width)
        groove = (0.55 * texture[0, 0]).tolist()
        for row, column in np.ndindex(rows, columns):
            left, right = column * width // columns + 3, (column + 1) * width // columns - 4
            top, bottom = row * height // rows + 3, (row + 1) * height // rows - 4
            cv2.rectangle(texture, (left, top), (right, bottom), groove)
            knob = ((left + right) // 2, (top + bottom) // 2)
            cv2.circle(texture, knob, 2, (50, 45, 40), cv2.FILLED, cv2.LINE_AA)
        return texture

    return draw


def book_spines(hue: float) -> Material:
    """A row of books of uneven height, in front of a shadow."""

    def draw(rng: np.random.Generator, height: int, width: int) -> Texture:
        texture = np.full((height, width, 3), 45, np.uint8)
        left = 0
        while left < width:
            right, top = left + int(rng.integers(4, 10)), int(rng.uniform(0, 0.35) * height)
            cover = colour(hue + rng.normal(0, 0.2), rng.uniform(0.1, 0.6), rng.uniform(0.4, 0.9))
            title = top + rng.integers(3, 12)
            texture[top:, left : right - 1] = cover
            texture[title : title + 3, left + 1 : right - 2] = (230, 220, 190)
            left = right
        return texture

    return draw


def landscape(hue: float, frame: Colour) -> Material:
    """A framed picture of ranges of hills."""

    def draw(rng: np.random.Generator, height: int, width: int) -> Texture:
        texture = paint(colour(hue + 0.5, 0.2, 0.97), 0.02)(rng, height, width)
        for forward in (0.1, 0.4, 0.7, 1.0):  # From the farthest range to the nearest.
            ridge = 0.07 * _noise(rng, 1, width, 22) + 0.015 * _noise(rng, 1, width, 5)
            below = np.arange(height)[:, None] > (0.3 + 0.5 * forward + ridge) * height
            hill = colour(hue + 0.1 * forward, 0.25 + 0.4 * forward, 0.85 - 0.45 * forward)
            texture[below] = fabric(hill)(rng, height, width)[below]
        for ink, thickness in (((245, 243, 235), 14), (frame, 6)):
            cv2.rectangle(texture, (0, 0), (width - 1, height - 1), ink, thickness)
        return texture

    return draw


def _grain(
    rng: np.random.Generator, height: int, width: int
) -> Float32[np.ndarray, "height width"]:
    streaks = _noise(rng, height, width, 2, stretch=12)
    return 1 + 0.05 * streaks + 0.035 * _noise(rng, height, width, 6, stretch=2)


def _noise(
    rng: np.random.Generator, height: int, width: int, cell: float, stretch: float = 1
) -> Float32[np.ndarray, "height width"]:
    """Smooth noise of about unit spread, with features `cell` texels high."""
    shape = (int(height / cell) + 2, int(width / cell / stretch) + 2)
    coarse = rng.standard_normal(shape, np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def _tinted(tint: Colour, shade: Float32[np.ndarray, "height width"]) -> Texture:
    return cv2.merge([cv2.convertScaleAbs(shade, alpha=channel) for channel in tint])
