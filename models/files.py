"""Writing files so that each appears whole or not at all."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from clipset.output import publish

FRAME_INTERVAL_US = 125_000
X264_OPTIONS = {
    "crf": "10",  # The published scores are of videos compressed this much.
}


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """A hidden path to write to, which then takes the place of `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        yield partial
        publish(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write_frames(path: Path, frames: UInt8[np.ndarray, "frame height width 3"]) -> None:
    from clipset.video import write_video  # Loading a checkpoint needs no PyAV.

    with writing(path) as partial:
        timestamps_us = FRAME_INTERVAL_US * np.arange(len(frames))
        write_video(partial, frames, timestamps_us, X264_OPTIONS)
