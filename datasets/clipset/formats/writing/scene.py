"""What a format is given of a clip: its chosen frames, with their cameras."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from clipset.cameras import scale_world
from clipset.errors import InputError
from clipset.formats.pose_file import Trajectory
from clipset.formats.writing.points import Cloud, lift
from clipset.formats.writing.settings import ExportSettings
from clipset.images import resize
from clipset.masks import MaskLabel
from clipset.store.clip import Clip, one_by_one
from clipset.video.display import Image

JPEG_QUALITY = 95
_ROWS_AT_ONCE = 4096


class UnfitClipError(InputError):
    """A format cannot hold a clip, and has written nothing of it. The export goes on without it.

    The message is the reason alone, and the same for all such clips: "no parallax, so no depth".
    """


@dataclass(frozen=True)
class Scene:
    clip: Clip
    name: str
    """Safe as the name of a file."""
    part: str
    """Either "train" or "test"."""
    uses_reference: bool
    scale: float
    """The factor for all lengths. `trajectory`, `depth` and `cloud` have applied it."""
    settings: ExportSettings

    @property
    def numbers(self) -> range:
        return range(0, len(self.clip), self.settings.every)

    @cached_property
    def caption(self) -> str | None:
        if self.settings.motion_caption:
            return self.clip.caption_with_motion(self.numbers)
        return self.clip.caption

    @cached_property
    def trajectory(self) -> Trajectory:
        whole, kept = self.clip.trajectory(self.uses_reference), self.numbers
        cameras = whole.intrinsics[kept], scale_world(whole.camera_from_world[kept], self.scale)
        return Trajectory(whole.source, whole.timestamps_us[kept], *cameras)

    def depth(self) -> Iterator[np.ndarray]:
        """Of each chosen frame in turn."""
        return (each * np.float32(self.scale) for each in one_by_one(self.clip.depth, self.numbers))

    def cloud(self) -> Cloud:
        cloud = lift(self.clip, self.numbers, self.settings.max_points, self.settings.drop_unsure)
        return replace(cloud, points=cloud.points * self.scale)

    def write_images(self, folder: Path) -> list[str]:
        """JPEG files named by their frames' numbers in the clip. Returns the names."""
        folder.mkdir(parents=True)
        names = [f"{number:06d}.jpg" for number in self.numbers]
        for name, image in zip(names, self.clip.each_frame(self.numbers), strict=True):
            (folder / name).write_bytes(encode_jpeg(image).tobytes())
        return names

    def write_masks(self, folder: Path, image_names: list[str]) -> list[str]:
        """If the clip has masks, a PNG for each image that is black on movers and overlays."""
        if not self.clip.has_masks:
            return []
        folder.mkdir()
        names, size = [f"{name}.png" for name in image_names], (self.clip.height, self.clip.width)
        for name, labels in zip(names, one_by_one(self.clip.masks, self.numbers), strict=True):
            is_scene = (labels == MaskLabel.STATIC) | (labels == MaskLabel.SKY)
            mask = resize(is_scene * np.uint8(255), *size, nearest=True)
            (folder / name).write_bytes(cv2.imencode(".png", mask)[1].tobytes())
        return names


def encode_jpeg(image: Image) -> np.ndarray:
    options = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
    return cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)[1]


def write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=1) + "\n")


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)


def format_rows(template: str, *parts: np.ndarray) -> Iterator[str]:
    """`template % row` for each row of these columns and tables, set side by side.

    One `%` for a whole row is far quicker than formatting its numbers one by one.
    """
    columns = [column for part in parts for column in np.atleast_2d(part.T)]
    for start in range(0, len(columns[0]), _ROWS_AT_ONCE):
        block = (column[start : start + _ROWS_AT_ONCE].tolist() for column in columns)
        yield from map(template.__mod__, zip(*block, strict=True))


def decimals(count: int) -> str:
    """A template for so many numbers. Twelve digits keep a millimetre in map coordinates."""
    return " ".join(["%.12g"] * count)
