"""Pieces of furniture. Each is built centred on x = 0, with its back at y = 0."""

from collections.abc import Callable
from itertools import product

import numpy as np

from clipset.room import materials
from clipset.room.boxes import Box, box
from clipset.room.materials import Colour, Material, colour

WHITE = colour(0.11, 0.04, 0.95)
CHARCOAL = colour(0.08, 0.1, 0.22)


class Decor:
    """The taste of one room, and the furniture that goes with it."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.hue = rng.random()
        self.timber = colour(rng.uniform(0.06, 0.1), rng.uniform(0.35, 0.6), rng.uniform(0.45, 0.8))
        self.wood = materials.wood(self.timber)

    def accent(self) -> Colour:
        """A muted colour near the room's hue or its complement."""
        hue = self.hue + self.rng.normal(0, 0.04) + 0.5 * (self.rng.random() < 0.3)
        return colour(hue, self.rng.uniform(0.2, 0.55), self.rng.uniform(0.45, 0.85))

    def textile(self, motif: float, border: int = 0) -> Material:
        inks = [self.accent(), self.accent(), colour(0.11, 0.15, 0.88)]
        return materials.pattern(self.accent(), inks, motif, border)

    def wall_pieces(self) -> list[tuple[Callable[[float], list[Box]], float]]:
        """What can stand against a wall, each with a width that suits it."""
        widths = {
            self.sofa: (1.7, 2.3),
            self.bookcase: (0.8, 1.4),
            self.sideboard: (1.1, 1.8),
            self.desk: (1.1, 1.5),
            self.window: (1.5, 2.0),
            self.door: (0.85, 0.95),
            self.floor_lamp: (0.35, 0.45),
            self.plant: (0.5, 0.65),
        }
        return [(build, self.rng.uniform(*width)) for build, width in widths.items()]

    def sofa(self, width: float) -> list[Box]:
        cloth, cushion = materials.fabric(self.accent()), self.textile(0.08)
        boxes = self._legs(width, 0.9, 0.1) + self._picture(0.55 * width, 1.25)
        boxes.append(box((width - 0.36, 0.88, 0.2), (0, 0, 0.1), cloth))
        boxes.append(box((width - 0.36, 0.22, 0.58), (0, 0, 0.3), cloth))
        for side in (-1, 1):
            seat = (width / 2 - 0.2, 0.7, 0.15)
            boxes.append(box((0.18, 0.9, 0.52), (side * (width / 2 - 0.09), 0, 0.1), cloth))
            boxes.append(box(seat, (side * (width / 4 - 0.09), -0.22, 0.3), cloth))
            pillow = box((0.4, 0.12, 0.36), (0, 0, 0.45), cushion)
            boxes.append(pillow.placed(side * (width / 2 - 0.42), -0.3, -side * 0.35))
        return boxes

    def bookcase(self, width: float) -> list[Box]:
        shelves, pitch = int(self.rng.integers(3, 7)), 0.35
        upright = (0.03, 0.34, shelves * pitch + 0.03)
        boxes = [box(upright, (side * (width - 0.03) / 2, 0, 0), self.wood) for side in (-1, 1)]
        for level in range(shelves + 1):
            boxes.append(box((width - 0.06, 0.33, 0.03), (0, 0, level * pitch), self.wood))
        for level in range(shelves):
            length = (width - 0.07) * self.rng.uniform(0.5, 1)
            at = (self.rng.choice([-0.5, 0.5]) * (width - 0.07 - length), 0, level * pitch + 0.03)
            cover = materials.fabric(self.accent())
            boxes.append(box((length, 0.26, 0.26), at, cover, materials.book_spines(self.hue)))
        return boxes

    def sideboard(self, width: float) -> list[Box]:
        height = self.rng.uniform(0.65, 0.95)
        finish = self.wood if self.rng.random() < 0.6 else materials.paint(self.accent(), 0.02)
        drawers = materials.panels(finish, int(self.rng.integers(1, 4)), 3)
        return [
            *self._legs(width, 0.45, 0.14),
            box((width, 0.45, height - 0.14), (0, 0, 0.14), finish, drawers),
            *self._ornaments(width, -0.18, height),
            *self._picture(0.6 * width, height + 0.45),
        ]

    def desk(self, width: float) -> list[Box]:
        chair = self._table(0.44, 0.44, 0.46, materials.fabric(self.accent()))
        chair.append(box((0.44, 0.04, 0.42), (0, -0.4, 0.46), self.wood))
        turn = self.rng.uniform(-0.4, 0.4)
        return [
            *self._table(width, 0.6, 0.75, self.wood),
            *(part.placed(0, -0.5, turn) for part in chair),
            *self._ornaments(width, -0.15, 0.75),
            *self._picture(0.5 * width, 1.3),
        ]

    def window(self, width: float) -> list[Box]:
        view, frame = materials.landscape(0.22, WHITE), materials.paint(WHITE)
        curtain = self.textile(0.12)
        boxes = [
            box((width - 0.6, 0.02, 1.25), (0, 0, 0.9), frame, view, glows=True),
            box((0.04, 0.05, 1.25), (0, 0, 0.9), frame),
            box((width - 0.6, 0.14, 0.04), (0, 0, 0.86), frame),
            box((width, 0.03, 0.03), (0, -0.08, 2.3), materials.paint(CHARCOAL)),
        ]
        for side, fold in product((-1, 1), range(3)):
            at = (side * (width / 2 - 0.05 - 0.1 * fold), -0.04 - 0.04 * (fold % 2), 0.15)
            boxes.append(box((0.1, 0.06, 2.15), at, curtain))
        return boxes

    def door(self, width: float) -> list[Box]:
        finish = self.wood if self.rng.random() < 0.5 else materials.paint(WHITE)
        return [
            box((width, 0.03, 2.1), (0, 0, 0), materials.paint(WHITE)),
            box((width - 0.14, 0.05, 2.03), (0, 0, 0), finish, materials.panels(finish, 3, 2)),
            box((0.12, 0.05, 0.025), (width / 2 - 0.18, -0.05, 1.0), materials.paint(CHARCOAL)),
        ]

    def floor_lamp(self, width: float) -> list[Box]:
        metal, linen = materials.paint(CHARCOAL), materials.fabric(colour(0.11, 0.25, 0.96))
        return [
            box((0.26, 0.26, 0.03), (0, -0.17, 0), metal),
            box((0.03, 0.03, 1.35), (0, -0.285, 0.03), metal),
            box((width, width, 0.3), (0, width / 2 - 0.3, 1.38), linen, glows=True),
        ]

    def plant(self, width: float) -> list[Box]:
        """A clipped shrub in a pot."""
        greens = [colour(self.rng.uniform(0.22, 0.34), 0.6, value) for value in (0.4, 0.55, 0.7)]
        leaves = materials.pattern(colour(0.3, 0.6, 0.28), greens, 0.06)
        boxes = [
            box((0.3, 0.3, 0.34), (0, -0.2, 0), materials.paint(self.accent(), 0.04)),
            box((0.04, 0.04, 0.3), (0, -0.33, 0.34), self.wood),
        ]
        for tier, share in enumerate((0.6, 0.75, 0.6, 0.35)):
            side = share * width
            crown = box((side, side, 0.2), (0, side / 2, 0.6 + 0.2 * tier), leaves)
            boxes.append(crown.placed(0, -0.35, self.rng.uniform(0, np.pi)))
        return boxes

    def centrepiece(self) -> list[Box]:
        """A low table on a rug, centred on the origin."""
        width, depth, height = self.rng.uniform((0.9, 0.55, 0.38), (1.4, 0.8, 0.6))
        rug = box((width + 1.1, depth + 1.0, 0.015), (0, 0.5, 0), self.textile(0.16, border=8))
        boxes = [rug, *self._table(width, depth, height, self.wood)]
        boxes += self._ornaments(width, -depth / 2, height)
        return [part.placed(0, depth / 2, 0) for part in boxes]

    def _table(self, width: float, depth: float, height: float, top: Material) -> list[Box]:
        board = box((width, depth, 0.04), (0, 0, height - 0.04), top)
        return [board, *self._legs(width, depth, height - 0.04)]

    def _legs(self, width: float, depth: float, height: float) -> list[Box]:
        places = product((0.05 - width / 2, width / 2 - 0.05), (-0.03, 0.07 - depth))
        return [box((0.045, 0.045, height), (x, y, 0), self.wood) for x, y in places]

    def _ornaments(self, width: float, y: float, height: float) -> list[Box]:
        boxes = []
        for x in self.rng.choice([-0.3, 0.0, 0.3], 2, replace=False) * width:
            side, tall = self.rng.uniform((0.09, 0.05), (0.22, 0.3))
            ornament = box((side, side, tall), (0, side / 2, height), self.textile(0.05))
            boxes.append(ornament.placed(x, y, self.rng.uniform(0, np.pi)))
        return boxes

    def _picture(self, width: float, bottom: float) -> list[Box]:
        art = materials.landscape(self.hue + self.rng.normal(0, 0.1), CHARCOAL)
        if self.rng.random() < 0.5:
            art = materials.pattern(WHITE, [CHARCOAL, *(self.accent() for _ in range(4))], 0.14, 3)
        size = (width, 0.03, self.rng.uniform(0.5, 0.8))
        return [box(size, (0, 0, bottom), materials.paint(CHARCOAL), art)]
