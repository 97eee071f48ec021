"""The ways to draw a window: a 3D cache, a copy of the nearest frame, or another's frames."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Bool
from torch import Tensor

from clipset.errors import InputError
from eval.novel_views.inputs import Frames, MethodInput
from eval.novel_views.protocol import Task
from eval.peak_memory import peak_bytes, reset_peak_bytes
from eval.videos import find_videos, pair_names
from models.cache3d import Cache, Rendering

_MEBIBYTE = 2**20


@dataclass(frozen=True)
class Prediction:
    frames: Frames
    """Those that are scored."""
    masks: Bool[Tensor, "frame size size"] | None = None
    costs: dict[str, float | None] = field(default_factory=dict)


Method = Callable[[MethodInput], Prediction]


def copy_nearest(inputs: MethodInput) -> Prediction:
    """The baseline: for each frame, the given frame that is nearest in time."""
    gaps = np.subtract.outer(inputs.task.window.target[1:], inputs.task.given)
    return Prediction(inputs.given.frames[np.abs(gaps).argmin(axis=1).tolist()])


class FromCache:
    """Its costs are those of one update and of rendering the whole window."""

    def __init__(self, cache: Cache) -> None:
        self._cache, self._is_warm = cache, False

    def __call__(self, inputs: MethodInput) -> Prediction:
        device = inputs.given.frames.device
        if not self._is_warm:  # The first call compiles or loads code.
            self._run(inputs)
            self._is_warm = True
        self._cache.clear()
        bytes_before = reset_peak_bytes(device)
        start, cpu_start = time.perf_counter(), time.process_time()
        frames, masks = self._run(inputs)
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
        memory = None if bytes_before is None else (peak_bytes(device) - bytes_before) / _MEBIBYTE
        costs = {"seconds": seconds, "cpu_seconds": cpu_seconds, "memory_mib": memory}
        return Prediction((frames[1:] * 255).round().byte(), masks[1:], costs)

    def _run(self, inputs: MethodInput) -> Rendering:
        self._cache.update(inputs.given)
        rendering = self._cache.render(
            inputs.camera_from_world, inputs.intrinsics, inputs.size, inputs.size
        )
        if rendering.frames.is_cuda:
            torch.cuda.synchronize()
        return rendering


class FromFolder:
    """Frames that another method drew. It must have every window, or means would not compare."""

    def __init__(self, folder: Path, tasks: Sequence[Task]) -> None:
        videos = find_videos(folder)
        partners = pair_names([task.name for task in tasks], videos)
        if missing := [task.name for task in tasks if task.name not in partners]:
            raise InputError(
                f"{folder}: lacks {len(missing)} of {len(tasks)} windows, such as {missing[0]}; "
                "score with the options that --export had"
            )
        self._videos = {name: videos[partner] for name, partner in partners.items()}
        for task in tasks:
            video, scored = self._videos[task.name], len(task.window.target) - 1
            if (count := video.frame_count()) not in (scored, scored + 1):
                raise InputError(
                    f"{video.path}: has {count} frames, not {scored + 1}, "
                    f"or {scored} without the first"
                )

    def __call__(self, inputs: MethodInput) -> Prediction:
        video = self._videos[inputs.task.name]
        frames = np.stack(list(video.frames()))[1 - len(inputs.task.window.target) :]
        _, height, width, _ = frames.shape
        if (height, width) != (inputs.size, inputs.size):
            raise InputError(
                f"{video.path}: is {width}x{height}, not {inputs.size}x{inputs.size}; see --size"
            )
        return Prediction(torch.from_numpy(frames).to(inputs.given.frames.device))
