"""What a captioner is given and asked, and how it fails."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from annotate.geometry.interface import Frames

PROMPT = "Describe the video in one sentence."  # The published pipeline's.
FRAMES_PER_CLIP = 8  # NVILA's default.
MAX_NEW_TOKENS = 96  # A long sentence is about 60.
MAX_BATCH_CLIPS = 8  # What `gpu_bytes_needed` leaves room for.


class CaptionError(RuntimeError):
    """One clip got no caption. The message says why, for the user."""


class Captioner(Protocol):
    def __call__(self, clips: Sequence[Frames]) -> list[str | CaptionError]:
        """One sentence for each clip's sampled frames. A failure is returned, not raised."""


def sample_frames(frame_count: int) -> list[int]:
    """The frames to show a captioner, as NVILA picks them. A very short clip repeats some."""
    return np.linspace(0, frame_count - 1, FRAMES_PER_CLIP).round().astype(int).tolist()
