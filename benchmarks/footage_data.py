"""The datasets of `benchmarks.real_footage`: one to train on, and one of other sources to score."""

import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import clipset
from clipset.errors import InputError
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows

SEEN = (
    "clips/0bf152ef84195293",
    "clips/0c11dbe781b1c11c",
    "clips/0f47577ab3441480",
    "clips/0f68374b76390082",
    "clips/2c80f9eb0d3b2bb4",
    "clips/3c35b868a8ec3433",
    "clips/3f79dc32d575bcdc",
    "clips/nerf_fox",
    "wild/clips/visp_tabletop",
    "wild/clips/walk_office_loop",
)
# Every clip with 30 frames a second and reference cameras, but for one whose camera only turns.
UNSEEN = ("clips/018f7907401f2fef", "clips/7scenes_redkitchen", "clips/tum_fr2_desk")
TRAINING_ROOMS = range(3)
PICTURED_ROOM = 1_000_000
ROOM_FRAMES, ROOM_SIZE, ROOM_FPS = 20, 256, 4


def training_data(data: Path, folder: Path) -> Path:
    dataset = _annotated(data, SEEN, folder, "seen")
    _add_rooms(dataset, TRAINING_ROOMS)
    return dataset


def unseen_data(data: Path, folder: Path) -> Path:
    return _annotated(data, UNSEEN, folder, "unseen")


def pictured_room(folder: Path) -> Path:
    _add_rooms(folder / "room", [PICTURED_ROOM])
    return folder / "room"


def _annotated(data: Path, clips: Iterable[str], folder: Path, name: str) -> Path:
    videos, dataset, mark = folder / "videos" / name, folder / name, folder / f"{name}.done"
    if mark.exists():
        return dataset
    for clip in map(data.joinpath, clips):
        if not (clip / f"{clip.name}.mp4").exists():
            raise InputError(f"{clip}: has no {clip.name}.mp4")
        (videos / clip.name).mkdir(parents=True, exist_ok=True)
        for file in clip.glob(f"{clip.name}.*"):  # Without any sensor's depth.
            shutil.copyfile(file, videos / clip.name / file.name)
    command = "annotate", videos, dataset, "--geometry", "sfm", "--captioner", "none"
    subprocess.run([sys.executable, "-m", "jobs", *command], check=True, stdout=sys.stderr)
    mark.touch()
    return dataset


def _add_rooms(dataset: Path, seeds: Iterable[int]) -> None:
    present = clipset.open(dataset) if dataset.exists() else ()
    shape = ROOM_FRAMES, ROOM_SIZE, ROOM_SIZE
    rows = (
        tour_row(render_tour(seed, *shape, fps=ROOM_FPS), clip_id)
        for seed in seeds
        if (clip_id := f"room{seed:06d}") not in present
    )
    write_rows(dataset, rows)
