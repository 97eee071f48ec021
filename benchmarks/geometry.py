"""Accuracy and time of `c2v annotate --geometry sfm`, beside stock pycolmap's for poses alone.

python -m benchmarks.geometry ../shared/data/clips --bare --peer 018f7907401f2fef tum_fr2_desk
python -m benchmarks.geometry ../shared/data/wild/clips --bare --no-posed --peer all
"""

import shutil
import statistics
import sys
import tempfile
import time
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

import annotate
import clipset
from annotate.execution.cluster import ray_session
from benchmarks.markdown import print_header, print_row
from benchmarks.truth import read_truth
from benchmarks.verdicts import Outcome, camera_errors, judge_clips
from clipset.errors import InputError
from clipset.support.command import run_command
from clipset.video import frame_times_us, iter_frames

FIGURES = {
    "rra_5": ("RRA@5", ".1f"),
    "rta_5": ("RTA@5", ".1f"),
    "ate": ("ATE", ".1%"),
    "focal": ("Focal error", ".1%"),
    "depth": ("Depth error", ".1%"),
    "depth_off": ("Over 25% off", ".1%"),
}
POSED, BARE, PEER = "c2v", "c2v, bare video", "pycolmap"


def main(
    clips: Path,
    /,
    only: tuple[str, ...] = (),
    peer: tuple[str, ...] = (),
    bare: bool = False,
    posed: bool = True,
    depth: Literal["estimate", "none"] = "estimate",
) -> None:
    """Print a table of what was stored, how right it is, and the time that each run took.

    Of a video that is split, each figure is that of its worst clip.

    Args:
        clips: A folder with NAME/NAME.mp4 for each clip. NAME/NAME.txt and ../truth/NAME.npz hold
            what is known about it.
        only: The clips to run; by default all.
        peer: The clips to run pycolmap on too, or all. It takes minutes for each.
        bare: Annotate each video without its pose file.
        posed: Annotate each video with its pose file, if it has one.
        depth: With none, c2v finds cameras alone, as pycolmap does.
    """
    videos = [path for path in sorted(clips.glob("*/*.mp4")) if not only or path.stem in only]
    if missing := {*only, *peer} - {"all", *(video.stem for video in videos)}:
        raise InputError(f"{clips}: {', '.join(sorted(missing))} is not among the clips to run")
    if not videos:
        raise InputError(f"{clips}: holds no NAME/NAME.mp4")
    settings, ratios = annotate.Settings(geometry="sfm", captioner="none", depth=depth), []
    with tempfile.TemporaryDirectory() as scratch, ray_session():
        # Starts Ray's workers, which is no part of a clip's time.
        smallest = min(videos, key=lambda video: video.stat().st_size)
        run_ours(smallest, Path(scratch, "warm"), settings, has_pose_file=False)
        labels = (label for label, _ in FIGURES.values())
        print_header("Clip", "Frames", "Method", "Stored", "Clips", *labels, "Seconds", "Note")
        for video in videos:
            folder, runs = Path(scratch, video.stem), {}
            if posed and video.with_suffix(".txt").exists():
                runs[POSED] = run_ours(video, folder / "posed", settings, has_pose_file=True)
            if bare:
                runs[BARE] = run_ours(video, folder / "bare", settings, has_pose_file=False)
            if (ours := runs.get(BARE) or runs.get(POSED)) and {"all", video.stem} & set(peer):
                theirs = run_peer(video, folder / "peer")
                ratio = theirs.seconds / ours.seconds
                runs[PEER] = replace(theirs, notes=[f"{ratio:.1f} times as long as c2v"])
                ratios += [ratio] if theirs.stored == 1 else []
            for method, outcome in runs.items():
                _print_outcome(video, method, outcome)
    if ratios:
        print(
            f"\nOn the {len(ratios)} clips that it places whole, pycolmap takes {min(ratios):.1f} "
            f"to {max(ratios):.1f} times as long; the median is {statistics.median(ratios):.1f}."
        )


def _print_outcome(video: Path, method: str, outcome: Outcome) -> None:
    errors, notes = outcome.errors, ["**wrong**"] * (outcome.verdict == "wrong") + outcome.notes
    print_row(
        *(video.stem, len(frame_times_us(video)), method, f"{outcome.stored:.0%}", outcome.clips),
        *(format(errors[key], form) if key in errors else "" for key, (_, form) in FIGURES.items()),
        *(f"{outcome.seconds:.1f}", "; ".join(notes)),
    )


def run_ours(
    video: Path, folder: Path, settings: annotate.Settings, has_pose_file: bool
) -> Outcome:
    """The time includes decoding, dense depth and compression.

    The true depth is not resampled, so a clip that was rectified without need scores worse.
    """
    (folder / "input").mkdir(parents=True)
    for suffix in (".mp4", ".txt") if has_pose_file else (".mp4",):
        shutil.copy(video.with_suffix(suffix), folder / "input")
    started = time.perf_counter()
    try:
        with redirect_stdout(sys.stderr):
            seconds = annotate.run(folder / "input", folder / "output", settings).seconds
    except InputError as error:
        return judge_clips(video, [], [str(error)], time.perf_counter() - started)
    clips = clipset.open(folder / "output")
    return judge_clips(video, list(clips), list(clips.rejected.values()), seconds)


def run_peer(video: Path, folder: Path) -> Outcome:
    """Default SIFT, sequential matching and global mapping, with one unknown focal length.

    Writing the frames as images is not timed. Its largest model is scored.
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
    posed.sort(key=lambda image: image.name)
    true, errors = read_truth(video).camera_from_world, {}
    if true is not None and len(posed) > 1:
        cameras = np.tile(np.eye(4), (len(posed), 1, 1))
        cameras[:, :3] = [image.cam_from_world().matrix() for image in posed]
        errors = camera_errors(cameras, true[[int(Path(image.name).stem) for image in posed]])
    return Outcome(video.stem, len(posed) / (index + 1), len(models), errors, [], seconds)


if __name__ == "__main__":
    run_command(main)
