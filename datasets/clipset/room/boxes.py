"""Upright boxes, of which everything in a room is built, and their rectangular faces."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from clipset.room.materials import Material

Vector = Float[np.ndarray, "3"]


@dataclass(frozen=True)
class Face:
    """A rectangle. Seen from its visible side, `right` and `down` run from the top-left corner."""

    corner: Vector
    right: Vector
    down: Vector
    material: Material
    glows: bool = False


@dataclass(frozen=True)
class Box:
    """A box turned by `yaw` about the vertical. Before the turn, its front looks along -y."""

    centre: Vector
    size: Vector
    material: Material
    front: Material | None = None
    glows: bool = False
    yaw: float = 0.0

    @property
    def axes(self) -> Float[np.ndarray, "3 3"]:
        """Its own x, y and z directions, as rows."""
        return _turned_axes(self.yaw)

    def placed(self, x: float, y: float, yaw: float) -> "Box":
        """Turned about the world's vertical axis, then moved along the floor."""
        centre = self.centre @ _turned_axes(yaw) + (x, y, 0)
        return replace(self, centre=centre, yaw=self.yaw + yaw)

    def faces(self) -> list[Face]:
        """Front, right, back, left, top and bottom."""
        x, y, z = self.axes * self.size[:, None]
        sides = [(-y, x, -z), (x, y, -z), (y, -x, -z), (-x, -y, -z), (z, x, -y), (-z, x, y)]
        materials = [self.front or self.material] + 5 * [self.material]
        return [
            Face(self.centre + (outward - right - down) / 2, right, down, material, self.glows)
            for (outward, right, down), material in zip(sides, materials, strict=True)
        ]

    def distance(self, points: Float[np.ndarray, "*batch 3"]) -> Float[np.ndarray, "*batch"]:
        """How far `points` lie outside the box; 0 inside."""
        beyond = np.abs((points - self.centre) @ self.axes.T) - self.size / 2
        return np.linalg.norm(np.maximum(beyond, 0), axis=-1)


def box(
    size: tuple[float, float, float],
    at: tuple[float, float, float],
    material: Material,
    front: Material | None = None,
    glows: bool = False,
) -> Box:
    """A box whose lower back edge has its middle `at`, so that y = 0 puts it against a wall."""
    centre = np.add(at, (0, -size[1] / 2, size[2] / 2))
    return Box(centre, np.array(size), material, front, glows)


def _turned_axes(yaw: float) -> Float[np.ndarray, "3 3"]:
    cosine, sine = np.cos(yaw), np.sin(yaw)
    return np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])
