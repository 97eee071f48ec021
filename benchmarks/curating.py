"""How long `c2v curate` and `c2v inspect` take, and how well near-duplicates are found.

python -m benchmarks.curating speed [--clips 100 80000]
python -m benchmarks.curating duplicates FOLDER
"""

import tempfile
import time
from collections.abc import Callable
from itertools import combinations, islice
from pathlib import Path

import cv2
import numpy as np
import pyarrow as pa

from benchmarks.large_dataset import COPY_EVERY, write_large_dataset
from benchmarks.markdown import print_header
from benchmarks.process_cost import cost_of_module
from clipset.cameras import pinhole
from clipset.curation.description import describe
from clipset.curation.duplicates import NearDuplicates
from clipset.curation.frames import measure_frames
from clipset.curation.selection import curate
from clipset.formats.reading import find_sources
from clipset.support.command import run_command
from clipset.video import iter_frames, read_video, write_video

CONDITION = "blur < 0.6 AND travel > 0.05 AND NOT still AND caption ILIKE '%sofa%'"
MAX_FRAMES = 300  # The longest clip that annotation cuts from a video.

CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "Half the size": lambda frames: frames[:, ::2, ::2],
    "Gamma 0.7": lambda frames: cv2.LUT(frames, np.uint8(255 * np.linspace(0, 1, 256) ** 0.7)),
    "Half the frame rate": lambda frames: frames[::2],
    "First third cut": lambda frames: frames[len(frames) // 3 :],
    "A logo in a corner": lambda frames: _with_logo(frames),
    "2% cropped from each side": lambda frames: _cropped(frames, *[0.02] * 4),
    "5% cropped from each side": lambda frames: _cropped(frames, *[0.05] * 4),
    "10% cropped from each side": lambda frames: _cropped(frames, *[0.1] * 4),
    "10% cropped from the left and the top": lambda frames: _cropped(frames, 0.1, 0, 0.1, 0),
    "10% cropped from the right": lambda frames: _cropped(frames, 0, 0.1, 0, 0),
    "3, 17, 14 and 6% cropped": lambda frames: _cropped(frames, 0.03, 0.17, 0.14, 0.06),
    "Mirrored": lambda frames: frames[:, :, ::-1],
    "Mirrored, and 10% cropped from each side": lambda frames: _cropped(frames, *[0.1] * 4)[
        :, :, ::-1
    ],
    "First third cut, and 5% cropped from each side": lambda frames: _cropped(
        frames[len(frames) // 3 :], *[0.05] * 4
    ),
}


def speed(clips: tuple[int, ...] = (100, 80_000)) -> None:
    """Time each command in a process of its own, from its start."""
    print_header("Clips", "Command", "Seconds", "Peak memory", "Result")
    for count in clips:
        with tempfile.TemporaryDirectory() as name:
            folder, page = Path(name), Path(name) / "report.html"
            write_large_dataset(folder, count, 48, 360, 640)
            copies = curate(folder).duplicates
            cost = _run("curate", name, "good", "--where", CONDITION)
            found = f"{len(copies):,} of {count // COPY_EVERY:,} copies found"
            print(f"| {count:,} | `curate` | {cost} | {found} |", flush=True)
            for options in ([], ["--pictures", "0"]):
                cost = _run("inspect", name, "--html", str(page), *options)
                command, size = " ".join(["inspect", *options]), page.stat().st_size / 1e6
                print(f"| {count:,} | `{command}` | {cost} | a page of {size:.1f} MB |", flush=True)


def duplicates(folder: Path, /) -> None:
    """Change and recode the start of each video below FOLDER, which must all differ."""
    originals, halves, found = [], [], dict.fromkeys(CHANGES, 0)
    seconds = frame_count = 0.0
    for video in [source.media.path for source in find_sources(folder) if source.media]:
        frames = np.stack([frame for _, frame in islice(iter_frames(video, 640), MAX_FRAMES)])
        started = time.process_time()
        originals.append(_row(frames))
        seconds, frame_count = seconds + time.process_time() - started, frame_count + len(frames)
        halves.append(_are_duplicates(*map(_row, np.array_split(frames, 2))))
        for name, change in CHANGES.items():
            found[name] += _are_duplicates(originals[-1], _row(_recoded(change(frames))))
    print_header("Copy", "Found")
    for name, count in found.items():
        print(f"| {name} | {count} of {len(originals)} |")
    wrong = [_are_duplicates(*pair) for pair in combinations(originals, 2)]
    print(f"| Another clip, not a copy | {sum(wrong)} of {len(wrong)} |")
    print(f"| The two halves of a clip | {sum(halves)} of {len(halves)} |")
    print(f"\nMeasuring takes {1e3 * seconds / frame_count:.1f} ms of CPU time a frame.")


def _run(*arguments: str) -> str:
    """Two cells: seconds and peak memory."""
    cost = cost_of_module("jobs", *arguments)
    return f"{cost.seconds:.1f} | {cost.peak_bytes / 1e9:.1f} GB"


def _row(frames: np.ndarray) -> dict[str, object]:
    count = len(frames)
    measures = measure_frames(frames, np.zeros((count, 1, 1)))
    cameras = np.tile(np.eye(4), (count, 1, 1)), pinhole(np.ones(count), 1.0)
    return {
        "frame_count": count,
        "signature": describe(measures, *cameras, np.arange(count)).signature,
    }


def _are_duplicates(*rows: dict[str, object]) -> bool:
    return len(NearDuplicates(pa.Table.from_pylist(list(rows))).links) > 0


def _recoded(frames: np.ndarray) -> np.ndarray:
    even = np.ascontiguousarray(frames[:, : frames.shape[1] // 2 * 2, : frames.shape[2] // 2 * 2])
    with tempfile.NamedTemporaryFile(suffix=".mp4") as file:
        options = {"crf": "32", "preset": "ultrafast"}
        write_video(file.name, even, np.arange(len(even)) * 33_333, options)
        return read_video(file.name)


def _cropped(
    frames: np.ndarray, left: float, right: float, top: float, bottom: float
) -> np.ndarray:
    height, width = frames.shape[1:3]
    rows = slice(round(top * height), round((1 - bottom) * height))
    return frames[:, rows, round(left * width) : round((1 - right) * width)]


def _with_logo(frames: np.ndarray) -> np.ndarray:
    marked = frames.copy()
    marked[:, -frames.shape[1] // 10 :, -frames.shape[2] // 6 :] = 255
    return marked


if __name__ == "__main__":
    cv2.setNumThreads(1)
    run_command({"speed": speed, "duplicates": duplicates})
