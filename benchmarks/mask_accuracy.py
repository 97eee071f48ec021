"""Masks of moving things on rendered rooms, under true cameras, and the false depth that stays.

python -m benchmarks.mask_accuracy
"""

from dataclasses import replace

import numpy as np

from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.stereo import measure_depth
from annotate.geometry.stereo.masks import anchors_on
from annotate.geometry.strays import judge_tracks
from annotate.geometry.tracks import track_frames
from benchmarks.markdown import print_header, print_row
from clipset.masks import MaskLabel
from clipset.room import PathKind, Tour, render_tour
from clipset.support.command import run_command
from eval.depth_errors import depth_errors
from eval.pose_errors import stands_still

FRAMES, HEIGHT, WIDTH, FPS = 24, 180, 320, 12
# A sensor's noise, in levels.
NOISE = 1.5
SHOTS: dict[str, tuple[PathKind, list]] = {
    "Nothing moves": ("tour", []),
    "A walker": ("tour", ["walker"]),
    "A large crate": ("tour", ["crate"]),
    "A companion, circled": ("tour", ["companion"]),
    "A companion, followed": ("straight", ["companion"]),
    "A walker, under a pan": ("pan", ["walker"]),
    "A walker and a crate, fixed camera": ("still", ["walker", "crate"]),
}
COLUMNS = ("Moves", "Labelled", "Precision", "Recall", "Movers with depth", "Depth 25% off")


def main(rooms: int = 3, first_seed: int = 2000) -> None:
    """Film each kind of shot in so many `rooms`, and print shares of all their pixels."""
    print_header("Shot", *COLUMNS)
    for index, (name, (path, movers)) in enumerate(SHOTS.items()):
        seeds = first_seed + rooms * index + np.arange(rooms)
        tours = [
            render_tour(seed, FRAMES, HEIGHT, WIDTH, path=path, fps=FPS, movers=movers)
            for seed in seeds.tolist()
        ]
        print_row(name, *_measure(tours))


def _measure(tours: list[Tour]) -> list[str]:
    rng, maps = np.random.default_rng(0), []
    for tour in tours:
        frames = rng.normal(tour.frames, NOISE).round().clip(0, 255).astype(np.uint8)
        cameras, anchors = (tour.camera_from_world, tour.intrinsics), anchors_on(tour.depth)
        tracks, travels = track_frames(frames), not stands_still(tour.camera_from_world)
        sightings = judge_tracks(CameraSet.of(*cameras, tracks.size), tracks)
        anchors = replace(anchors, sightings=sightings) if travels else anchors
        maps.append(measure_depth(frames, *cameras, anchors, range(FRAMES)))
    depth = np.array([own.depth for own in maps])
    found = np.array([own.masks == MaskLabel.MOVING for own in maps])
    moving = np.array([np.zeros_like(found[0]) if t.moving is None else t.moving for t in tours])
    errors = depth_errors(depth, np.array([tour.depth for tour in tours]))
    return [
        *(_share(mask) for mask in (moving, found, moving[found], found[moving])),
        _share(depth[moving] > 0) if depth.any() else "",
        f"{1 - errors['within_1_25']:.1%}" if depth.any() else "",
    ]


def _share(mask: np.ndarray) -> str:
    return f"{mask.mean():.1%}" if mask.size else ""


if __name__ == "__main__":
    run_command(main)
