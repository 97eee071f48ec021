"""Tiny clips, and cheap stand-ins for the two models. All else in a run with them is real.

python -m benchmarks.stand_ins INPUT OUTPUT    # `c2v annotate` with the stand-ins
"""

import hashlib
import io
import os
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow.parquet as pq

import annotate
from annotate import captions
from annotate.geometry import vggt
from annotate.geometry.interface import Frames, Geometry
from clipset.cameras import pinhole, rigid
from clipset.formats.pose_file import Trajectory, write_pose_file
from clipset.store import shards
from clipset.support.command import run_command
from clipset.video import write_video

# A stand-in's cameras fit no footage, so nothing can be refined or checked against it.
SETTINGS = annotate.Settings(
    geometry="benchmarks.stand_ins:BACKEND",
    captioner=captions.SMOLVLM,
    device="cpu",
    refine=False,
    self_check=False,
)
HEIGHT, WIDTH = 18, 32
_INTERVAL_US = 33_333
# Encoding a video takes longer than writing two files, so clips share these many.
_FOOTAGES = 64
_DEPTH_SIZE = (9, 16)
# Not a setting, since runs at different paces must write the same rows.
_PACE_VARIABLE = "STAND_IN_SECONDS"


@dataclass(frozen=True)
class Network:
    """Slides along a wall, whose depth follows the pixels: so a mix-up of clips would show."""

    seconds: float = field(default_factory=lambda: float(os.environ.get(_PACE_VARIABLE, 0)))

    def __call__(self, prepared: vggt.Prepared, intrinsics: object = None) -> Geometry:
        time.sleep(self.seconds)
        count, (height, width) = len(prepared), prepared.frames.shape[1:3]
        rows, columns = (max(1, height // _DEPTH_SIZE[0]), width // _DEPTH_SIZE[1])
        depth = 3 + prepared.frames[:, ::rows, ::columns, 0] / np.float32(2550)
        return Geometry(_sliding(count), pinhole(np.ones(count), 2.0), depth, np.ones_like(depth))


BACKEND = annotate.Backend(Network, prepare=vggt.prepare, gpu_bytes=vggt.gpu_bytes_needed)


@dataclass(frozen=True)
class Captioner:
    """Names a clip by its pixels. It is a clip's last step, so `log` says when each finished."""

    log: Path | None = None

    def __call__(self, clips: Sequence[Frames]) -> list[str]:
        texts = [f"Clip {hashlib.sha256(frames.tobytes()).hexdigest()[:12]}." for frames in clips]
        if self.log:
            with self.log.open("a") as log:
                log.write("".join(f"{time.time()} {text}\n" for text in texts))
        return texts


def stand_in_captioner(log: Path | None = None) -> AbstractContextManager:
    """Within it, a run loads a `Captioner` in place of any model."""
    return patch.object(captions, "load_captioner", lambda _name: Captioner(log))


def write_clips(folder: Path, numbers: range, frames: int = 2, footages: int = _FOOTAGES) -> None:
    """A pose file and a video for each number, all in one folder as RealEstate10K has them."""
    folder.mkdir(parents=True, exist_ok=True)
    times, videos = np.arange(frames) * _INTERVAL_US, {}
    intrinsics = pinhole(np.full(frames, 0.5), 0.9)
    for number in numbers:
        if (seed := number % footages) not in videos:
            videos[seed] = io.BytesIO()
            size = frames, HEIGHT, WIDTH, 3
            pixels = np.random.default_rng(seed).integers(256, size=size, dtype=np.uint8)
            write_video(videos[seed], pixels, times)
        (folder / f"{number:016x}.mp4").write_bytes(videos[seed].getvalue())
        link = f"https://www.youtube.com/watch?v={number:011d}"
        path = Trajectory(link, times, intrinsics, _sliding(frames))
        write_pose_file(folder / f"{number:016x}.txt", path)


def visible_rows(output: Path) -> dict[str, dict]:
    """By id, as another program reads them. Raises if a file is no whole shard or an id repeats."""
    rows: dict[str, dict] = {}
    for path in sorted(output.glob("shards/*")):
        with pq.ParquetFile(path, page_checksum_verification=True) as shard:
            for row in shard.read(use_threads=False).to_pylist():
                if rows.setdefault(row["id"], row) is not row:
                    raise ValueError(f"{path}: holds {row['id']} a second time")
    return rows


def _sliding(count: int) -> np.ndarray:
    return rigid(np.eye(3), np.arange(count)[:, None] * [0.01, 0, 0])


def main(
    input: str,
    output: str,
    /,
    network_seconds: float = 0.0,
    shard_seconds: float = shards.SHARD_AGE_S,
    log: Path | None = None,
    redo_damaged: bool = False,
) -> None:
    """Annotate with the stand-ins.

    Args:
        network_seconds: What the network takes for a chunk.
        shard_seconds: How long a shard stays open.
        log: A file to which each finished clip's time and caption are added.
    """
    writer = partial(shards.ShardWriter, max_age_s=shard_seconds)
    os.environ[_PACE_VARIABLE] = str(network_seconds)
    with stand_in_captioner(log), patch("annotate.execution.saving.ShardWriter", writer):
        print(annotate.run(input, output, replace(SETTINGS, redo_damaged=redo_damaged)))


if __name__ == "__main__":
    run_command(main)
