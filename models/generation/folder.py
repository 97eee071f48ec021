"""The folder of generated videos, in the form that the metrics read."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool
from PIL import Image

from clipset.errors import InputError
from clipset.formats.pose_file import Trajectory, write_pose_file
from clipset.samples import Split
from clipset.store.storage.files import writing_whole
from models.batch import Frames
from models.generation.request import VideoRequest
from models.support.serialising import Serialisable, difference
from models.support.video_files import write_frames

CONTENTS = ("generated", "targets", "cameras", "conditioning", "records")


@dataclass(frozen=True)
class GenerationConfig(Serialisable):
    """All that decides a folder's videos."""

    model: str
    input: str
    sampling: dict[str, Any]
    seed: int
    precision: str


@dataclass(frozen=True)
class VideoFolder:
    root: Path

    def check(self, config: GenerationConfig, names: Iterable[str]) -> None:
        """Videos that were made otherwise are neither mixed in nor replaced."""
        for name in names:
            if any(not part or part.startswith(".") for part in name.split("/")):
                raise InputError(f"{name}: would be a hidden file, or lie outside {self.root}")
        # In this order, since another process of this run writes the config, then its videos.
        taken = [each for each in CONTENTS if any((self.root / each).glob("*"))]
        if self._config_file.exists():
            saved = GenerationConfig.from_json(self._config_file.read_bytes(), self._config_file)
            if change := difference(saved, config):
                raise InputError(f"{self.root}: was generated with {change}; name a new folder")
        elif taken:
            raise InputError(f"{self.root / taken[0]}: holds files of another origin")

    def begin(self, config: GenerationConfig, split: Split | None) -> None:
        self.check(config, ())
        self.root.mkdir(parents=True, exist_ok=True)
        if split:
            split.save(self.root / "split.json")
        with writing_whole(self._config_file) as partial:
            partial.write_text(config.to_json(), encoding="utf-8")

    def __contains__(self, name: str) -> bool:
        return self._video("generated", name).exists() and self._video_record(name).exists()

    def add(
        self,
        name: str,
        request: VideoRequest,
        generated: Frames,
        is_read: Bool[np.ndarray, " view"],
        exposed: bool | None = None,
        copied_frames: int = 0,
    ) -> None:
        """The generated video comes last, as the sign that the others are there."""
        self._write_cameras("cameras", name, request.trajectory())
        given, cameras = request.conditioning(is_read)
        self._write_cameras("conditioning", name, cameras)
        for number, image in enumerate(given):
            with writing_whole(self.root / "conditioning" / name / f"{number}.png") as partial:
                Image.fromarray(image).save(partial, "PNG")
        target = request.batch.video.frames
        if target is not None and target.shape == generated.shape:
            write_frames(self._video("targets", name), target[0].contiguous().numpy())
        facts = {"exposed": exposed, "copied_frames": copied_frames, "cameras": request.camera_kind}
        with writing_whole(self._video_record(name)) as partial:
            real = request.target and asdict(request.target)
            partial.write_text(json.dumps(facts | {"target": real}) + "\n", encoding="utf-8")
        write_frames(self._video("generated", name), generated[0].cpu().numpy())

    def _write_cameras(self, kind: str, name: str, cameras: Trajectory) -> None:
        with writing_whole(self.root / kind / f"{name}.txt") as partial:
            write_pose_file(partial, cameras)

    def _video(self, kind: str, name: str) -> Path:
        return self.root / kind / f"{name}.mp4"

    def _video_record(self, name: str) -> Path:
        return self.root / "records" / f"{name}.json"

    @property
    def _config_file(self) -> Path:
        return self.root / "settings.json"
