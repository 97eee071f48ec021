"""How much of its time the model actor works, with a timed stand-in for VGGT on a logical GPU.

python -m benchmarks.busy_time
"""

import pickle
import sys
import tempfile
import time
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

import numpy as np

import annotate
from annotate.execution.cluster import ray_session
from annotate.execution.tasks import cluster_cpus
from annotate.geometry import vggt
from annotate.geometry.interface import Geometry
from benchmarks.markdown import print_header
from clipset.images import resize
from clipset.room import render_tour
from clipset.support.command import run_command

FRAMES = 100


class StandIn:
    """Answers with the truth after a fixed time, and logs when it worked. Those are its weights."""

    def __init__(self, weights: str) -> None:
        self._truth, self._seconds, self._log = pickle.loads(Path(weights).read_bytes())

    def __call__(self, prepared: vggt.Prepared, intrinsics: object) -> Geometry:
        started = time.monotonic()
        time.sleep(self._seconds)
        with self._log.open("a") as log:
            print(started, time.monotonic(), file=log)
        return self._truth


BACKEND = replace(vggt.BACKEND, load=StandIn)


def main(clips: int = 12, chunk_seconds: float = 4.5) -> None:
    """The default time for 100 frames is half of what the thesis reports on an A100."""
    tour = render_tour(0, FRAMES, 360, 640)
    depth = np.stack([resize(each, 294, 518, nearest=True) for each in tour.depth])
    truth = Geometry(tour.camera_from_world, tour.intrinsics, depth, 1 + 10 / depth)
    default = annotate.Settings(
        geometry="benchmarks.busy_time:BACKEND", captioner="none", gpu_gib=80
    )
    print_header("Settings", "Actor busy", "CPU seconds a chunk", "Cores that keep a GPU busy")
    with tempfile.TemporaryDirectory() as name, ray_session(num_gpus=1):
        folder = Path(name)
        tour.save(folder / "input", "0")
        for number in range(1, clips):
            for suffix in (".txt", ".mp4"):
                (folder / f"input/{number}{suffix}").symlink_to(f"0{suffix}")
        for label, settings in {
            "`--preset thesis`": replace(default, preset="thesis"),
            "default": default,
        }.items():
            log = folder / f"{settings.preset}.log"
            weights, dataset = log.with_suffix(".pickle"), log.with_suffix("")
            weights.write_bytes(pickle.dumps((truth, chunk_seconds, log)))
            with redirect_stdout(sys.stderr):
                summary = annotate.run(
                    folder / "input", dataset, replace(settings, geometry_weights=str(weights))
                )
            starts, ends = np.loadtxt(log, ndmin=2).T
            busy = (ends - starts).sum() / (ends[-1] - starts[0])
            seconds = summary.stage_seconds
            cpu = (sum(seconds.values()) - seconds["network"] - seconds["load models"]) / clips
            print(f"| {label} | {busy:.1%} | {cpu:.1f} | {cpu / chunk_seconds:.1f} |")
        print(f"\n{cluster_cpus()} cores, {clips} clips, {chunk_seconds} s a chunk")


if __name__ == "__main__":
    run_command(main)
