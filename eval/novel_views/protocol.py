"""Which frames a method is given, and which it must draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal
from zlib import crc32

import numpy as np

from clipset.errors import InputError
from clipset.formats.writing.destination import file_names
from clipset.support.options import require_at_least

if TYPE_CHECKING:
    from clipset.samples.windows import Window
    from clipset.store.clip import Clip

FRAMES = 16
# Two ends and a frame between them.
_LEAST_FRAMES = 3
# SSIM's window and LPIPS's strides need this much; more is a mistake that would exhaust memory.
_MIN_SIZE, _MAX_SIZE = 32, 2048


@dataclass(frozen=True)
class Task:
    """A method is given the first target frame and the context, and scored on the other targets."""

    name: str
    clip: "Clip"
    window: "Window"

    @property
    def given(self) -> tuple[int, ...]:
        return (self.window.target[0], *self.window.context)


@dataclass(frozen=True)
class Protocol:
    """Which frames are given and drawn."""

    context: Literal["ends", "outside"] = "ends"
    """What is given besides a window's first frame: with ends its 17th frame, and with outside
    1 to 4 random frames from before or after it."""
    size: int = 256
    """The side of the frames, after a central square crop. The published protocol has 512."""
    stride: int | None = None
    """The step between a window's frames, where the clip is long enough: 1 for ends and 8 for
    outside by default."""
    windows: int | None = None
    """At most this many windows of each clip. By default one for every 16 frames."""

    def __post_init__(self) -> None:
        if not _MIN_SIZE <= self.size <= _MAX_SIZE:
            raise InputError(f"--size must be from {_MIN_SIZE} to {_MAX_SIZE}, not {self.size}")
        require_at_least(self, stride=1, windows=1)

    def tasks(self, clips: Sequence["Clip"]) -> list[Task]:
        """The same for the same clips. A clip that is too short gives none."""
        names, tasks = file_names([clip.id for clip in clips]), {}
        for clip in clips:
            windows = self._ends(clip) if self.context == "ends" else self._outside(clip)
            for window in windows[: self.windows]:
                target, context = window.target, "-".join(map(str, window.context))
                name = f"{names[clip.id]}_{target[0]}-{target[-1]}_{context}"
                tasks[name] = Task(name, clip, window)
        return list(tasks.values())

    def _ends(self, clip: "Clip") -> list["Window"]:
        """Each window starts where the last ended. A clip of under 17 frames is one window."""
        from clipset.samples.windows import Window  # Its package imports torch.

        if len(clip) < _LEAST_FRAMES:
            return []
        frames = min(FRAMES, len(clip) - 1)
        stride = min(self.stride or 1, (len(clip) - 1) // frames)
        span = frames * stride
        starts = range(0, len(clip) - span, span)
        return [Window(range(start, start + span, stride), (start + span,)) for start in starts]

    def _outside(self, clip: "Clip") -> list["Window"]:
        from clipset.samples.windows import EVALUATION, Sampling, draw_window

        stride = (self.stride, self.stride) if self.stride else EVALUATION.stride
        sampling = Sampling(frames=FRAMES, stride=stride, context_from="outside")
        if len(clip) < sampling.min_frames:
            return []
        rng = np.random.default_rng(crc32(clip.id.encode()))
        return [draw_window(len(clip), sampling, rng) for _ in range(len(clip) // FRAMES)]
