"""How much of its time the model actor works, with a timed stand-in for VGGT on a logical GPU.

python -m benchmarks.busy_time
"""

import pickle
import shutil
import sys
import tempfile
import time
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

import annotate
from annotate.execution.cluster import ray_session
from annotate.execution.tasks import cluster_cpus
from annotate.geometry import vggt
from annotate.geometry.interface import Frames, Geometry
from benchmarks.markdown import print_header
from clipset.formats.pose_file import read_pose_file, write_pose_file
from clipset.images import resize
from clipset.room import render_tour
from clipset.support.command import run_command


class StandIn:
    """Answers with the truth after a fixed time for each frame, and logs when it worked."""

    def __init__(self, weights: str) -> None:
        self._truth, self._looks, self._seconds, self._log = pickle.loads(
            Path(weights).read_bytes()
        )

    def __call__(self, prepared: vggt.Prepared, intrinsics: object) -> Geometry:
        started = time.monotonic()
        shown = cdist(looks_of(prepared.frames), self._looks).argmin(axis=1)
        found = Geometry(*(each[shown] for each in self._truth))
        time.sleep(max(0, started + self._seconds * len(shown) - time.monotonic()))
        with self._log.open("a") as log:
            print(started, time.monotonic(), file=log)
        return found


def looks_of(frames: Frames) -> np.ndarray:
    """Thumbnails, by which a frame is known after it was encoded and resized."""
    return np.stack([resize(frame, 18, 32).ravel() for frame in frames])


BACKEND = replace(vggt.BACKEND, load=StandIn)


def main(clips: int = 12, frames: int = 100, frame_seconds: float = 0.045) -> None:
    """The default time for a frame is half of the published pipeline's on an A100."""
    tour = render_tour(0, frames, 360, 640)
    depth = np.stack([resize(each, 294, 518, nearest=True) for each in tour.depth])
    truth = tour.camera_from_world, tour.intrinsics, depth, 1 + 10 / depth
    default = annotate.Settings(
        geometry="benchmarks.busy_time:BACKEND", captioner="none", mask_model="none", gpu_gib=80
    )
    print_header("Settings", "Actor busy", "CPU seconds a chunk", "Cores that keep a GPU busy")
    with tempfile.TemporaryDirectory() as name, ray_session(num_gpus=1):
        folder = Path(name)
        tour.save(folder / "input", "0")
        poses = read_pose_file(folder / "input/0.txt")
        for number in range(1, clips):  # With the same pose file too, they would be one clip.
            (folder / f"input/{number}.mp4").symlink_to("0.mp4")
            write_pose_file(folder / f"input/{number}.txt", replace(poses, source=f"take {number}"))
        shutil.rmtree(folder / "input/depth")
        for label, settings in {
            "`--preset thesis`": replace(default, preset="thesis"),
            "default": default,
        }.items():
            log = folder / f"{settings.preset}.log"
            weights, dataset = log.with_suffix(".pickle"), log.with_suffix("")
            weights.write_bytes(pickle.dumps((truth, looks_of(tour.frames), frame_seconds, log)))
            with redirect_stdout(sys.stderr):
                summary = annotate.run(
                    folder / "input", dataset, replace(settings, geometry_weights=str(weights))
                )
            if summary.clips != clips:
                sys.exit(f"{label}: {summary.clips} of {clips} clips were stored")
            starts, ends = np.loadtxt(log, ndmin=2).T
            busy = (ends - starts).sum() / (ends[-1] - starts[0])
            seconds = summary.stage_seconds
            cpu = (sum(seconds.values()) - seconds["network"] - seconds["load models"]) / clips
            print(
                f"| {label} | {busy:.1%} | {cpu:.1f} | {cpu * clips / (ends - starts).sum():.1f} |"
            )
        print(
            f"\n{cluster_cpus()} cores, {clips} clips of {frames} frames, {frame_seconds} s a frame"
        )


if __name__ == "__main__":
    run_command(main)
