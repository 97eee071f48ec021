"""`eval.camera_metrics` beside the whole pipeline once per trial, as CamI2V runs it.

    python -m benchmarks.camera_metrics CLIPS [--trials 5] [--limit N]

CLIPS holds videos with RealEstate10K pose files of the same names. Each is cut to what a model
generates: 16 frames of 256x256, up to 8 frames apart, in H.264 at crf 10.
"""

import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import pycolmap

from annotate.execution.cluster import ray_session
from benchmarks.cutting import FRAMES, cut_clip
from benchmarks.markdown import print_header, print_row
from clipset.formats.pose_file import read_pose_file, write_pose_file
from clipset.support.command import run_command
from clipset.video import read_video, write_video
from eval.camera import glomap
from eval.camera.path_errors import LABELS, path_errors
from eval.camera_metrics import TRIALS, evaluate_cameras
from eval.report import Report
from eval.videos import find_files, find_videos, pair_names

SIDE = 256


def cut_targets(clips: Path, folder: Path, limit: int | None) -> list[str]:
    videos, pose_files = find_videos(clips), find_files(clips, ".txt")
    names = []
    for name, partner in list(pair_names(videos, pose_files).items())[:limit]:
        pixels, cut = cut_clip(videos[name], pose_files[partner], SIDE)
        names.append(name.replace("/", "_"))
        write_video(folder / f"{names[-1]}.mp4", pixels, cut.timestamps_us, {"crf": "10"})
        write_pose_file(folder / f"{names[-1]}.txt", cut)
    return names


def whole_pipeline(folder: Path, name: str, seed: int) -> dict[str, float] | None:
    """Decode, extract, match and map, from nothing."""
    pycolmap.logging.minloglevel = pycolmap.logging.FATAL
    poses = read_pose_file(folder / f"{name}.txt")
    focal, cx, cy = poses.intrinsics[0, [0, 0, 1], [0, 2, 2]] * SIDE
    with TemporaryDirectory() as scratch:
        images, database = Path(scratch, "images"), Path(scratch, "database.db")
        images.mkdir()
        for index, frame in enumerate(read_video(folder / f"{name}.mp4")):
            cv2.imwrite(str(images / f"{index:03d}.png"), frame[..., ::-1])
        pycolmap.extract_features(
            database,
            images,
            camera_mode=pycolmap.CameraMode.SINGLE,
            reader_options={
                "camera_model": "SIMPLE_PINHOLE",
                "camera_params": f"{focal},{cx},{cy}",
            },
            extraction_options={**glomap.OPTIONS["extraction"], "num_threads": 1},
        )
        pycolmap.match_sequential(
            database,
            matching_options={**glomap.OPTIONS["matching"], "num_threads": 1},
            verification_options={"ransac": {"random_seed": seed}},
        )
        with pycolmap.Database.open(database) as opened:
            glomap.use_essential_matrices(opened)
        options = pycolmap.GlobalPipelineOptions(num_threads=1, random_seed=seed)
        options.mapper.bundle_adjustment.refine_focal_length = False
        models = pycolmap.global_mapping(database, images, Path(scratch, "model"), options)
    cameras = glomap.read_trial(models.values(), FRAMES).camera_from_world
    return None if cameras is None else path_errors(cameras, poses.camera_from_world)


def run_peer(folder: Path, names: list[str], trials: int) -> dict[str, list[dict[str, float]]]:
    """One single-threaded process for each core, which keeps every core busy."""
    jobs = list(product([folder], names, range(trials)))
    solved: dict[str, list[dict[str, float]]] = {name: [] for name in names}
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)), context) as pool:
        results = pool.map(whole_pipeline, *zip(*jobs, strict=True))
        for (_, name, _), errors in zip(jobs, results, strict=True):
            solved[name] += [errors] if errors else []
    return solved


def print_scores(ours: Report, peer: dict[str, list[dict[str, float]]], second: Report) -> None:
    def cell(trials: list[dict[str, float]], key: str) -> str:
        values = [trial[key] for trial in trials if key in trial]
        return f"{np.mean(values):.3f} ± {np.std(values):.3f}" if values else "failed"

    print_header("Clip", *LABELS.values(), "RotErr, whole pipeline", "RotErr, `sfm`", "Notes")
    for name, row in ours["per_video"].items():
        cells = [cell(row["trials"], key) for key in LABELS]
        cells.append(cell(peer[name], "rot_err"))
        cells.append(cell(second["per_video"][name]["trials"], "rot_err").partition(" ±")[0])
        print_row(name, *cells, "; ".join(row["notes"]))


def main(clips: Path, /, trials: int = TRIALS, limit: int | None = None) -> None:
    """Print the scores and the times of both, as Markdown."""
    os.environ["OMP_NUM_THREADS"] = "1"  # As Ray has it in each task.
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        names = cut_targets(clips, folder, limit)
        started = time.perf_counter()
        with ray_session():
            ours = evaluate_cameras(folder, folder, trials=trials, cache=None)
            our_seconds = time.perf_counter() - started
            second = evaluate_cameras(folder, folder, estimator="sfm", cache=None)
        started = time.perf_counter()
        peer = run_peer(folder, names, trials)
        peer_seconds = time.perf_counter() - started
    print_scores(ours, peer, second)
    print()
    print_header(f"{len(names)} videos, {trials} trials", "Seconds", "Speed")
    print(f"| The whole pipeline once per trial | {peer_seconds:.1f} | 1x |")
    print(f"| Ours, with Ray's start | {our_seconds:.1f} | {peer_seconds / our_seconds:.2f}x |")


if __name__ == "__main__":
    run_command(main)
