"""Whether `eval.consistency` measures what it claims, and how long it takes.

    python -m benchmarks.consistency CLIPS [--clips ID ...] [--rooms SEED ...] [--no-controls]

CLIPS holds videos with RealEstate10K pose files of the same names. Each scene is cut to 16 frames,
up to 8 apart, and its true first frame is the conditioning view of every variant but one.
"""

import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.cutting import FRAMES, MAX_STRIDE, cut_clip
from benchmarks.markdown import print_header
from clipset.cameras import centres, invert, pixel_centres, relative_to_first, scale_world
from clipset.errors import InputError
from clipset.formats.pose_file import Trajectory, write_pose_file
from clipset.room import Room, render_tour
from clipset.support.command import run_command
from eval.consistency import evaluate_consistency
from eval.field.views import PosedFrames
from eval.videos import find_files, find_videos

# The warp's knots along a side, and their standard deviation in x and in y as a share of it.
WARP_KNOTS, WARP_SHARE = 4, 0.01
BLUR_SHARE = 0.01
OTHER_ROOM = 1000
# The other room's cameras start in its middle, at eye level, and keep within a metre of there.
START, REACH = (0.0, 0.0, 1.5), 1.0
COLUMNS = {
    "psnr": "PSNR",
    "below_true": "Below true",
    "ssim": "SSIM",
    "gain": "Gain",
    "conditioning_psnr": "Conditioning PSNR",
    "detail": "Detail",
}


def real_clip(folder: Path, name: str, side: int) -> PosedFrames:
    videos, pose_files = find_videos(folder), find_files(folder, ".txt")
    if name not in videos or name not in pose_files:
        raise InputError(f"{folder}: holds no video and pose file named {name}")
    frames, path = cut_clip(videos[name], pose_files[name], side)
    return PosedFrames(frames, path.camera_from_world, path.intrinsics)


def rendered_room(seed: int, side: int) -> PosedFrames:
    tour = render_tour(seed, FRAMES, side, side, fps=30 / MAX_STRIDE)
    return PosedFrames(tour.frames, tour.camera_from_world, tour.intrinsics)


def warped(views: PosedFrames) -> PosedFrames:
    """Each frame displaced by a smooth random field of its own."""
    random, size = np.random.default_rng(0), views.size[::-1]
    frames = []
    for frame in views.frames:
        knots = random.normal(0, WARP_SHARE, (WARP_KNOTS, WARP_KNOTS, 2))
        points = pixel_centres(*views.size) + cv2.resize(knots, size, interpolation=cv2.INTER_CUBIC)
        x, y = np.moveaxis(points * size - 0.5, -1, 0).astype(np.float32)
        # Lanczos keeps the detail: a blur would raise the score.
        frames.append(cv2.remap(frame, x, y, cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT))
    return replace(views, frames=np.stack(frames))


def other_scene(views: PosedFrames) -> PosedFrames:
    """A rendered room, exactly consistent with the same cameras."""
    path = relative_to_first(views.camera_from_world)
    path = scale_world(path, REACH / np.linalg.norm(centres(path), axis=1).max())
    world_from_first = invert(render_tour(OTHER_ROOM, 1, 8, 8).camera_from_world[0])
    world_from_first[:3, 3] = START
    room, cameras = (
        Room(OTHER_ROOM),
        zip(path @ invert(world_from_first), views.intrinsics, strict=True),
    )
    return replace(views, frames=np.stack([room.render(*each, *views.size)[0] for each in cameras]))


def variants(true: PosedFrames, controls: bool) -> dict[str, tuple[PosedFrames, PosedFrames]]:
    """Each with its conditioning view."""
    first, other = true[[0]], other_scene(true)
    chosen = {"true": (true, first), "warped": (warped(true), first), "other scene": (other, first)}
    if controls:
        blurred = [cv2.GaussianBlur(frame, (0, 0), BLUR_SHARE * true.side) for frame in true.frames]
        chosen["other scene, own conditioning"] = other, other[[0]]
        chosen["blurred"] = replace(true, frames=np.stack(blurred)), first
        chosen["frozen"] = replace(true, frames=true.frames[[0] * len(true)]), first
    return chosen


def write_views(folder: Path, name: str, views: PosedFrames) -> None:
    """As lossless frames in `name`, beside their pose file."""
    (folder / name).mkdir(parents=True)
    for index, frame in enumerate(views.frames):
        cv2.imwrite(str(folder / name / f"{index}.png"), frame[..., ::-1])
    cameras = Trajectory(name, np.arange(len(views)), views.intrinsics, views.camera_from_world)
    write_pose_file(folder / f"{name}.txt", cameras)


def command_seconds(video: Path, renders: Path) -> float:
    """Of the whole command on one video, imports included."""
    command = [sys.executable, "-m", "eval.consistency", video, "--reference", f"{video}.txt"]
    start = time.perf_counter()
    subprocess.run([*command, "--renders", renders], check=True, capture_output=True)
    return time.perf_counter() - start


def main(
    folder: Path,
    /,
    clips: tuple[str, ...] = ("018f7907401f2fef",),
    rooms: tuple[int, ...] = (0,),
    side: int = 128,
    controls: bool = True,
    renders: Path | None = None,
) -> None:
    scenes = {name: real_clip(folder, name, side) for name in clips}
    scenes |= {f"room {seed}": rendered_room(seed, side) for seed in rooms}
    with TemporaryDirectory() as temporary:
        videos, given = Path(temporary, "videos"), Path(temporary, "given")
        renders, labels = renders or Path(temporary, "renders"), []
        for scene, true in scenes.items():
            for variant, (video, conditioning) in variants(true, controls).items():
                write_views(videos, f"video{len(labels)}", video)
                write_views(given, f"video{len(labels)}", conditioning)
                labels.append((scene, variant))
        seconds = command_seconds(videos / "video0", renders)
        report = evaluate_consistency(
            videos, videos, conditioning=given, workers=None, renders=renders
        )

    rows = {label: report["per_video"][f"video{number}"] for number, label in enumerate(labels)}
    print_header("Scene", "Frames", *COLUMNS.values(), "Flagged")
    for (scene, variant), row in rows.items():
        row["below_true"] = rows[scene, "true"]["psnr"] - row["psnr"]
        figures = " | ".join(f"{row[key]:.{3 if key == 'ssim' else 1}f}" for key in COLUMNS)
        print(f"| {scene} | {variant} | {figures} | {row['degenerate'] or ''} |")
    print(f"\nThe command on one video of {FRAMES} frames at {side}x{side}: {seconds:.1f} s")


if __name__ == "__main__":
    run_command(main)
