"""Accuracy and time of `c2v annotate --geometry sfm`, beside stock pycolmap's for poses alone.

python -m benchmarks.geometry ../shared/data/clips --peer 018f7907401f2fef tum_fr2_desk
"""

import math
import shutil
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

import cv2
import numpy as np

import annotate
import clipset
from annotate.execution.cluster import ray_session
from benchmarks.markdown import print_header, print_row
from clipset.errors import InputError
from clipset.formats.pose_file import read_pose_file
from clipset.support.command import run_command
from clipset.video import iter_frames
from eval.pose_errors import pair_accuracy

COLUMNS = ("Clip", "Frames", "Method", "RRA@5", "RTA@5", "Seconds", "Note")
NO_CAMERAS = np.zeros((0, 4, 4))


def main(
    clips: Path, /, only: tuple[str, ...] = (), peer: tuple[str, ...] = (), bare: bool = False
) -> None:
    """Print a table of pose scores over all frame pairs, and of the time that each run took.

    Args:
        clips: A folder with NAME/NAME.mp4 and NAME/NAME.txt for each clip.
        only: The clips to run; by default all.
        peer: The clips to run pycolmap on too, which takes minutes each.
        bare: Also annotate each video without its pose file.
    """
    videos = [path for path in sorted(clips.glob("*/*.mp4")) if not only or path.stem in only]
    rows: list[tuple[object, ...]] = []
    with tempfile.TemporaryDirectory() as scratch, ray_session():
        # Starts Ray's workers, which is no part of a clip's time.
        run_ours(min(videos, key=lambda video: video.stat().st_size), Path(scratch, "warm"), True)
        for video in videos:
            folder = Path(scratch, video.stem)
            runs = {"c2v": run_ours(video, folder / "posed", has_pose_file=True)}
            if bare:
                runs["c2v, bare video"] = run_ours(video, folder / "bare", has_pose_file=False)
            if video.stem in peer:
                cameras, seconds, note = run_peer(video, folder / "peer")
                note += f"; {seconds / runs['c2v'][1]:.1f} times as long as c2v"
                runs["pycolmap"] = cameras, seconds, note
            truth = read_pose_file(video.with_suffix(".txt")).camera_from_world
            for method, (cameras, seconds, note) in runs.items():
                scores = pair_accuracy(cameras, truth) if len(cameras) == len(truth) else {}
                figures = (f"{scores[key]:.1f}" if scores else "" for key in ("rra_5", "rta_5"))
                rows.append((video.stem, len(truth), method, *figures, f"{seconds:.1f}", note))
    print_header(*COLUMNS)
    for row in rows:
        print_row(*row)


def run_ours(video: Path, folder: Path, has_pose_file: bool) -> tuple[np.ndarray, float, str]:
    """Cameras, seconds and flags. The time includes decoding, dense depth and compression."""
    (folder / "input").mkdir(parents=True)
    for suffix in (".mp4", ".txt") if has_pose_file else (".mp4",):
        shutil.copy(video.with_suffix(suffix), folder / "input")
    settings = annotate.Settings(geometry="sfm", captioner="none")
    try:
        with redirect_stdout(sys.stderr):
            summary = annotate.run(folder / "input", folder / "output", settings)
    except InputError as error:
        return NO_CAMERAS, math.nan, f"rejected: {str(error).rpartition('.mp4: ')[2]}"
    if summary.clips != 1:
        return NO_CAMERAS, summary.seconds, f"split into {summary.clips} clips"
    (clip,) = clipset.open(folder / "output")
    return clip.camera_from_world, summary.seconds, ", ".join(clip.flags)


def run_peer(video: Path, folder: Path) -> tuple[np.ndarray, float, str]:
    """Default SIFT, sequential matching and global mapping, with one unknown focal length.

    Writing the frames as images is not timed. A frame that it leaves out stays at the origin.
    """
    import pycolmap

    images, database = folder / "images", folder / "database.db"
    images.mkdir(parents=True)
    for index, (_, frame) in enumerate(iter_frames(video)):
        cv2.imwrite(str(images / f"{index:06}.png"), frame[..., ::-1])
    pycolmap.logging.minloglevel = pycolmap.logging.ERROR
    started = time.perf_counter()
    pycolmap.extract_features(database, images, camera_mode=pycolmap.CameraMode.SINGLE)
    pycolmap.match_sequential(database)
    models = pycolmap.global_mapping(database, images, folder / "models").values()
    seconds = time.perf_counter() - started

    largest = max(models, key=lambda model: model.num_reg_images(), default=None)
    posed = [image for image in largest.images.values() if image.has_pose] if largest else []
    cameras = np.tile(np.eye(4), (index + 1, 1, 1))
    for image in posed:
        cameras[int(Path(image.name).stem), :3] = image.cam_from_world().matrix()
    return cameras, seconds, f"{len(posed)} frames placed"


if __name__ == "__main__":
    run_command(main)
