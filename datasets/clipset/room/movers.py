"""People and things that move through a room while it is filmed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from clipset.cameras import Transforms, centres, rigid
from clipset.room import materials
from clipset.room.boxes import Box, box
from clipset.room.furniture import Decor
from clipset.room.surfaces import Samples, Surfaces

MoverKind = Literal["walker", "crate", "companion"]

# Walkers and crates go to and fro by this many radians of their ellipse, to stay in sight.
_SWEEP = 0.9
_STEPS_PER_SECOND = 1.8
_FACES_PER_BOX = 6


@dataclass(frozen=True)
class _Part:
    box: Box
    swing: float = 0.0
    """How far it swings about its top with each step, in radians."""


class Movers:
    """They keep to the ellipse of `radii`, across from the camera. A companion keeps with it."""

    def __init__(
        self,
        rng: np.random.Generator,
        kinds: Sequence[MoverKind],
        radii: Float[np.ndarray, "2"],
        camera_from_world: Float[np.ndarray, "frame 4 4"],
        seconds: Float[np.ndarray, "frame"],
    ) -> None:
        boxes, placements = [], []
        for kind in kinds:
            parts = _crate(Decor(rng)) if kind == "crate" else _person(Decor(rng))
            if kind == "companion":
                world_from_body = _ahead(rng, camera_from_world, seconds)
            else:
                world_from_body = _across(rng, radii, camera_from_world, seconds)
            gait = np.sin(np.pi * _STEPS_PER_SECOND * seconds + rng.uniform(0, 2 * np.pi))
            boxes += [part.box for part in parts]
            placements += [world_from_body @ _swung(part, gait) for part in parts]
        faces = [face for each in boxes for face in each.faces()]
        self._surfaces = Surfaces(rng, faces, [], lamp=np.array([1.0, -2.0, 2.2]))
        world_from_faces = np.repeat(np.stack(placements, axis=1), _FACES_PER_BOX, axis=1)
        self._camera_from_faces = camera_from_world[:, None] @ world_from_faces

    def sample(
        self, frame: int, intrinsics: Float[np.ndarray, "3 3"], height: int, width: int
    ) -> Samples:
        return self._surfaces.sample(self._camera_from_faces[frame], intrinsics, height, width)


def _person(decor: Decor) -> list[_Part]:
    """Facing -y, as a box does."""
    coat, trousers = decor.textile(0.08), materials.fabric(decor.accent())
    skin = materials.fabric(materials.colour(0.07, 0.4, decor.rng.uniform(0.4, 0.9)))
    parts = [
        _Part(box((0.44, 0.26, 0.62), (0, 0.13, 0.85), coat)),
        _Part(box((0.18, 0.2, 0.25), (0, 0.1, 1.47), skin)),
    ]
    for side in (-1, 1):
        parts.append(_Part(box((0.18, 0.18, 0.87), (side * 0.11, 0.09, 0), trousers), side * 0.35))
        parts.append(_Part(box((0.11, 0.12, 0.62), (side * 0.28, 0.06, 0.82), coat), -side * 0.4))
    return parts


def _crate(decor: Decor) -> list[_Part]:
    length, height = decor.rng.uniform((1.0, 1.2), (1.8, 1.9))
    return [_Part(box((0.6, length, height), (0, length / 2, 0), decor.textile(0.12)))]


def _swung(part: _Part, gait: Float[np.ndarray, "frame"]) -> Transforms:
    joint = part.box.centre + part.box.size * (0, 0, 0.5)
    rotation = Rotation.from_euler("x", part.swing * gait[:, None]).as_matrix()
    return rigid(rotation, joint - rotation @ joint)


def _across(
    rng: np.random.Generator, radii: np.ndarray, camera_from_world: Transforms, seconds: np.ndarray
) -> Transforms:
    pace, lead = rng.choice([-1, 1]) * rng.uniform(0.5, 0.8), rng.uniform(-0.4, 0.4)
    sweep = _SWEEP * np.sin(pace * (seconds - seconds.mean()) + lead)
    bearing = _steady_heading(camera_from_world, seconds) + sweep
    ground = radii * np.column_stack([np.cos(bearing), np.sin(bearing)])
    return _standing(ground, bearing + np.pi * (pace > 0))


def _ahead(
    rng: np.random.Generator, camera_from_world: Transforms, seconds: np.ndarray
) -> Transforms:
    distance, aside, phase = rng.uniform((1.1, -0.3, 0), (1.6, 0.3, 2 * np.pi))
    heading = _steady_heading(camera_from_world, seconds)
    bearing = heading + aside + 0.05 * np.sin(2 * seconds + phase)
    offsets = distance * np.column_stack([np.cos(bearing), np.sin(bearing)])
    return _standing(centres(camera_from_world)[:, :2] + offsets, heading + np.pi / 2)


def _steady_heading(camera_from_world: Transforms, seconds: np.ndarray) -> np.ndarray:
    """Where the camera looks, without the sway of the hand."""
    heading = np.unwrap(np.arctan2(camera_from_world[:, 2, 1], camera_from_world[:, 2, 0]))
    return np.polyval(np.polyfit(seconds, heading, min(1, len(seconds) - 1)), seconds)


def _standing(ground: Float[np.ndarray, "frame 2"], yaw: Float[np.ndarray, "frame"]) -> Transforms:
    rotation = Rotation.from_euler("z", yaw[:, None]).as_matrix()
    return rigid(rotation, np.column_stack([ground, np.zeros(len(yaw))]))
