"""Many tiny clips through the real runner, with stand-ins for the two models. Needs Linux.

python -m benchmarks.scale [--clips 80000]
"""

import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

import clipset
from benchmarks.markdown import print_header
from benchmarks.stand_ins import write_clips
from clipset.support.command import run_command
from eval.peak_memory import peak_resident_bytes

_POLL_S = 0.2


@dataclass(frozen=True)
class Run:
    started: float
    seconds: float
    peak_bytes: int
    cpu_seconds: float
    """Of the driver alone."""


def annotate(folder: Path) -> Run:
    """The whole command in a process of its own: imports, listing and Ray's start included."""
    paths = [folder / "input", folder / "output", "--log", folder / "log"]
    started, peak_bytes, cpu_seconds = time.time(), 0, 0.0
    command = [sys.executable, "-m", "benchmarks.stand_ins", *paths]
    with psutil.Popen(command, stdout=sys.stderr) as driver:
        while driver.poll() is None:
            peak_bytes = max(peak_bytes, peak_resident_bytes(driver.pid))
            cpu_seconds = sum(driver.cpu_times()[:2])
            time.sleep(_POLL_S)
    if driver.returncode:
        raise subprocess.CalledProcessError(driver.returncode, command)
    return Run(started, time.time() - started, peak_bytes, cpu_seconds)


def main(clips: int = 80_000) -> None:
    """Annotate so many clips, and then resume the finished run."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_clips(folder / "input", range(clips))
        run, resumed = annotate(folder), annotate(folder)
        finished = np.sort(np.loadtxt(folder / "log", usecols=0))
        stored = clipset.open(folder / "output")
        if not len(finished) == len(stored) == clips or stored.table["caption"].null_count:
            sys.exit(f"of {clips} clips, {len(finished)} were annotated and {len(stored)} stored")
    tenth = clips // 10
    paces = [1000 * np.diff(part).mean() for part in np.array_split(finished, 10)]
    rows = {
        "Clips a second, from the command's start to its end": f"{clips / run.seconds:.0f}",
        f"ms a clip, first {tenth:,}": f"{paces[0]:.1f}",
        f"ms a clip, last {tenth:,}": f"{paces[-1]:.1f}",
        f"ms a clip, slowest {tenth:,}": f"{max(paces):.1f}",
        "Seconds before the first clip": f"{finished[0] - run.started:.1f}",
        "Seconds after the last clip": f"{run.started + run.seconds - finished[-1]:.1f}",
        "Driver's CPU, ms a clip": f"{1000 * run.cpu_seconds / clips:.1f}",
        "Driver's peak memory": f"{run.peak_bytes / 1e9:.2f} GB",
        "Resuming the finished run": f"{resumed.seconds:.1f} s, {resumed.peak_bytes / 1e9:.2f} GB",
    }
    print_header(f"{clips:,} clips on {psutil.cpu_count()} cores", "")
    for label, figure in rows.items():
        print(f"| {label} | {figure} |")


if __name__ == "__main__":
    run_command(main)
