"""What a format is given of a clip: its chosen frames, with their cameras."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from clipset.clip import Clip, one_by_one
from clipset.display import Image
from clipset.exports.settings import ExportSettings
from clipset.points import Cloud, lift
from clipset.posefile import Trajectory

JPEG_QUALITY = 95


@dataclass(frozen=True)
class Scene:
    clip: Clip
    name: str
    """Safe as the name of a file."""
    part: str
    """Either "train" or "test"."""
    uses_reference: bool
    settings: ExportSettings

    @property
    def numbers(self) -> range:
        return range(0, len(self.clip), self.settings.every)

    @cached_property
    def trajectory(self) -> Trajectory:
        whole, kept = self.clip.trajectory(self.uses_reference), self.numbers
        cameras = whole.intrinsics[kept], whole.camera_from_world[kept]
        return Trajectory(whole.source, whole.timestamps_us[kept], *cameras)

    def cloud(self) -> Cloud:
        return lift(self.clip, self.numbers, self.settings.max_points, self.settings.drop_unsure)

    def write_images(self, folder: Path) -> list[str]:
        """JPEG files named by their frames' numbers in the clip. Returns the names."""
        folder.mkdir(parents=True)
        names = [f"{number:06d}.jpg" for number in self.numbers]
        for name, image in zip(names, one_by_one(self.clip.frames, self.numbers), strict=True):
            (folder / name).write_bytes(encode_jpeg(image).tobytes())
        return names


def encode_jpeg(image: Image) -> np.ndarray:
    options = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
    return cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)[1]


def write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=1) + "\n")


def write_lines(path: Path, lines: list[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def numbers_line(*values: float) -> str:
    """Twelve digits keep a millimetre in map coordinates."""
    return " ".join(f"{value:.12g}" for value in values)
