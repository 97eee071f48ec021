"""The folder of generated videos, in the form that the metrics read."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool
from PIL import Image

from clipset.errors import InputError
from clipset.formats.pose_file import Trajectory, write_pose_file
from clipset.samples import Split
from clipset.store.storage.files import writing_whole
from clipset.support.options import flag
from models.batch import Frames
from models.generation.inputs import Inputs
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
    depth_from: str | None = None


@dataclass(frozen=True)
class VideoFolder:
    root: Path

    def check(self, config: GenerationConfig, inputs: Inputs, names: Iterable[str]) -> None:
        """Videos that were made otherwise are neither mixed in nor replaced."""
        for name in names:
            if any(not part or part.startswith(".") for part in name.split("/")):
                raise InputError(f"{name}: would be a hidden file, or lie outside {self.root}")
        # In this order, since another process of this run writes the config, then its videos.
        taken = [each for each in CONTENTS if any((self.root / each).glob("*"))]
        taken += [each.name for each in (self.page, self._inputs_file) if each.exists()]
        if self._config_file.exists():
            saved = GenerationConfig.from_json(self._config_file.read_bytes(), self._config_file)
            if config.depth_from and not saved.depth_from:  # 0.2.0 knew no other kind.
                saved = replace(saved, depth_from="clip")
            if saved != config:
                change = self._change(saved, config, inputs)
                advice = "name a new folder"
                has_chosen = inputs.options.get("--split") == "none"
                if saved.input != config.input and has_chosen and self._split_file.exists():
                    advice += f", or give --split {self._split_file} for the same clips"
                raise InputError(f"{self.root}: was generated with {change}; {advice}")
        elif taken:
            kind = "holds files" if taken[0] in CONTENTS else "is a file"
            raise InputError(f"{self.root / taken[0]}: {kind} of another origin")

    def begin(self, config: GenerationConfig, inputs: Inputs, split: Split | None) -> None:
        self.check(config, inputs, ())
        self.root.mkdir(parents=True, exist_ok=True)
        if split:
            split.save(self._split_file)
        for file, content in ((self._config_file, config), (self._inputs_file, inputs)):
            with writing_whole(file) as partial:
                partial.write_text(content.to_json(), encoding="utf-8")

    def __contains__(self, name: str) -> bool:
        return self.video("generated", name).exists() and self.record(name).exists()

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
            with writing_whole(self._view(name, number)) as partial:
                Image.fromarray(image).save(partial, "PNG")
        target = request.batch.video.frames
        if target is not None and target.shape == generated.shape:
            write_frames(self.video("targets", name), target[0].contiguous().numpy())
        facts = {"exposed": exposed, "copied_frames": copied_frames, "cameras": request.camera_kind}
        if request.depth_from:
            facts["depth"] = request.depth_from
        with writing_whole(self.record(name)) as partial:
            real = request.target and asdict(request.target)
            partial.write_text(json.dumps(facts | {"target": real}) + "\n", encoding="utf-8")
        write_frames(self.video("generated", name), generated[0].cpu().numpy())

    def views(self, name: str) -> list[Path]:
        """The images that the model read, the reference first."""
        return list(takewhile(Path.exists, (self._view(name, number) for number in count())))

    def _change(self, saved: GenerationConfig, asked: GenerationConfig, inputs: Inputs) -> str:
        if (saved.model, saved.input) == (asked.model, asked.input):
            return str(difference(saved, asked, lambda path: flag(path.removeprefix("sampling."))))
        if not self._inputs_file.exists():  # As from 0.2.0.
            if saved.model != asked.model:
                return "another model or step"
            return "other clips or frames" if self._split_file.exists() else "another image or move"
        before = Inputs.from_json(self._inputs_file.read_bytes(), self._inputs_file)
        return before.model_change(inputs) if saved.model != asked.model else before.change(inputs)

    def _view(self, name: str, number: int) -> Path:
        return self.root / "conditioning" / name / f"{number}.png"

    def _write_cameras(self, kind: str, name: str, cameras: Trajectory) -> None:
        with writing_whole(self.root / kind / f"{name}.txt") as partial:
            write_pose_file(partial, cameras)

    def video(self, kind: str, name: str) -> Path:
        return self.root / kind / f"{name}.mp4"

    def record(self, name: str) -> Path:
        return self.root / "records" / f"{name}.json"

    @property
    def page(self) -> Path:
        return self.root / "videos.html"

    @property
    def _split_file(self) -> Path:
        return self.root / "split.json"

    @property
    def _inputs_file(self) -> Path:
        return self.root / "inputs.json"

    @property
    def _config_file(self) -> Path:
        return self.root / "settings.json"
