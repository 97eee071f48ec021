"""Peak memory of a run on a 30-minute video and on a 4K one, beside small ones. Needs Linux.

python -m benchmarks.long_video [--minutes 30] [--frames 40]
"""

import io
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
import psutil

import clipset
from benchmarks.markdown import print_header
from clipset.images import resize
from clipset.room import render_tour
from clipset.support.command import run_command
from clipset.video import write_video
from eval.peak_memory import peak_resident_bytes

FPS = 30
LOOP_FRAMES = 300
# Small, to be quick; yet 30 minutes of it would take 0.5 GB, and 14 GB at VGGT's size.
LOOP_HEIGHT, LOOP_WIDTH = 32, 96
WITH_STAND_INS = ["-m", "benchmarks.stand_ins"]
WITH_SFM = ["-c", "from jobs.cli import main; main()", "annotate", "--geometry", "sfm"]
_POLL_S = 1.0


def write_endless_pan(path: Path, minutes: float) -> int:
    """One turn past a round wall is encoded, and its packets repeated. Gives the frame count."""
    cells = np.random.default_rng(0).integers(256, size=(4, LOOP_FRAMES // 10, 3), dtype=np.uint8)
    wall = resize(np.tile(cells, (1, 3, 1)), LOOP_HEIGHT, 3 * LOOP_FRAMES)[:, LOOP_FRAMES:]
    frames = (wall[:, left : left + LOOP_WIDTH].copy() for left in range(LOOP_FRAMES))
    loop, turns = io.BytesIO(), max(1, round(minutes * 60 * FPS / LOOP_FRAMES))
    write_video(loop, frames, _times_us(LOOP_FRAMES), {"g": "60"})
    with av.open(path, "w") as target:
        for turn in range(turns):
            with av.open(io.BytesIO(loop.getvalue()), "r") as source:
                if turn == 0:
                    stream = target.add_stream_from_template(source.streams.video[0])
                for packet in source.demux():
                    if packet.size:
                        shift = round(turn * LOOP_FRAMES / FPS / packet.time_base)
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = stream
                        target.mux(packet)
    return turns * LOOP_FRAMES


def write_enlarged(path: Path, frames: np.ndarray, height: int, width: int) -> int:
    # Quick to encode, yet with the reference frames that make a decoder large.
    options = {"preset": "ultrafast", "bf": "3", "refs": "4"}
    enlarged = (resize(frame, height, width) for frame in frames)
    write_video(path, enlarged, _times_us(len(frames)), options)
    return len(frames)


def measure(label: str, video: Path, frame_count: int, command: list[str]) -> None:
    """Annotate it in a process of its own, and print its row."""
    output, driver_bytes, worker_bytes, all_bytes = video.with_suffix(""), 0, 0, 0
    arguments = [sys.executable, *command, video, output]
    with psutil.Popen(arguments, stdout=sys.stderr) as driver:
        while driver.poll() is None:
            with suppress(psutil.Error):  # One has just ended.
                family = [driver, *driver.children(recursive=True)]
                workers = [each for each in family if each.name().startswith("ray::")]
                driver_bytes = max(driver_bytes, peak_resident_bytes(driver.pid))
                worker_bytes = max(worker_bytes, 0, *(peak_resident_bytes(w.pid) for w in workers))
                all_bytes = max(all_bytes, sum(each.memory_full_info().pss for each in family))
            time.sleep(_POLL_S)
    if driver.returncode:
        raise subprocess.CalledProcessError(driver.returncode, arguments)
    clips = clipset.open(output)
    if (stored := sum(clips.table["frame_count"].to_pylist())) != frame_count:
        sys.exit(f"{label}: of {frame_count} frames, {stored} were stored")
    peaks = " | ".join(f"{each / 1e6:,.0f}" for each in (driver_bytes, worker_bytes, all_bytes))
    print(f"| {label} | {frame_count:,} | {len(clips)} | {peaks} |", flush=True)


def _times_us(count: int) -> np.ndarray:
    return np.arange(count) * 1_000_000 // FPS


def main(minutes: float = 30, frames: int = 40) -> None:
    """Length is tried with stand-ins for the models, and frame size with sfm.

    Args:
        minutes: Of the long video. 0 leaves length out.
        frames: Of the 4K video. 0 leaves frame size out.
    """
    print_header("Video", "Frames", "Clips", "Driver, MB", "Largest worker, MB", "All of Ray, MB")
    with tempfile.TemporaryDirectory() as name:
        for index, length in enumerate((min(1, minutes), minutes) if minutes else ()):
            count = write_endless_pan(video := Path(name, f"long{index}.mp4"), length)
            measure(f"{length:g} min, stand-ins", video, count, WITH_STAND_INS)
        if frames:
            tour = render_tour(0, frames, 360, 640)
            for height, width in (360, 640), (2160, 3840):
                write_enlarged(video := Path(name, f"{height}.mp4"), tour.frames, height, width)
                measure(f"{width}x{height}, sfm", video, frames, [*WITH_SFM, "--captioner", "none"])


if __name__ == "__main__":
    run_command(main)
