"""Generated frames as a video file."""

from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from clipset.store.storage.files import writing_whole

FRAME_INTERVAL_US = 125_000
X264_OPTIONS = {
    "crf": "10",  # The published scores are of videos compressed this much.
}


def write_frames(path: Path, frames: UInt8[np.ndarray, "frame height width 3"]) -> None:
    from clipset.video import write_video  # Loading a checkpoint needs no PyAV.

    with writing_whole(path) as partial:
        timestamps_us = FRAME_INTERVAL_US * np.arange(len(frames))
        write_video(partial, frames, timestamps_us, X264_OPTIONS)
