"""The cases. A name such as crop_07 is all the seed that its footage has."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from benchmarks.variations import blemishes, optics
from benchmarks.variations.footage import REAL_CLIPS, Footage, RealScene, RoomScene, Scene
from clipset.room import MoverKind, PathKind

Part = Literal["tuning", "held_out"]

CASES_PER_KIND, TUNING_CASES_PER_KIND = 25, 15
_PATHS: tuple[PathKind, ...] = ("tour", "tour", "straight", "tour", "pan")
_CASTS: tuple[tuple[MoverKind, ...], ...] = (
    ("walker",),
    ("crate",),
    ("companion",),
    ("walker", "walker", "companion"),
    ("crate", "walker"),
)


def _movers(rng: np.random.Generator, scene: Scene) -> Footage:
    assert isinstance(scene, RoomScene)
    return scene.film(rng, movers=_CASTS[rng.integers(len(_CASTS))])


KINDS: dict[str, Callable[[np.random.Generator, Scene], Footage]] = {
    "plain": lambda rng, scene: scene.film(rng),
    "crop": optics.crop,
    "stretch": optics.stretch,
    "lens": optics.lens,
    "zoom": optics.zoom,
    "size": optics.size,
    "stride": lambda rng, scene: scene.film(rng, stride=int(rng.integers(2, 6))),
    "blur": blemishes.blur,
    "flash": blemishes.flash,
    "overlay": blemishes.overlay,
    "pasted": blemishes.pasted,
    "movers": _movers,
}


@dataclass(frozen=True)
class Case:
    kind: str
    number: int

    @property
    def name(self) -> str:
        return f"{self.kind}_{self.number:02}"

    @property
    def part(self) -> Part:
        return "tuning" if self.number < TUNING_CASES_PER_KIND else "held_out"

    def scene(self, data: Path) -> Scene:
        """Three in five are real. Each room is used once."""
        turn, place = divmod(self.number, 5)
        offset = list(KINDS).index(self.kind)
        if self.kind == "movers":
            return RoomScene(self._seed, "still" if place == 4 else _PATHS[place])
        if place % 2:
            return RoomScene(self._seed, _PATHS[(2 * turn + place // 2) % len(_PATHS)])
        clips = list(REAL_CLIPS)
        folder = clips[(3 * turn + place // 2 + 4 * offset) % len(clips)]
        return RealScene(data / folder / f"{Path(folder).name}.mp4", REAL_CLIPS[folder])

    def footage(self, data: Path) -> Footage:
        return KINDS[self.kind](np.random.default_rng(self._seed), self.scene(data))

    @property
    def _seed(self) -> int:
        return zlib.crc32(self.name.encode())


CASES = tuple(Case(kind, number) for number in range(CASES_PER_KIND) for kind in KINDS)
