"""Clips that take a moment to annotate, and a look at a dataset through two readers."""

from functools import cache

import annotate
import clipset
from benchmarks.stand_ins import visible_rows
from clipset.formats.pose_file import Trajectory, write_pose_file
from clipset.room import render_tour
from clipset.video import write_video

FRAMES = 6


@cache
def scene(seed):
    return render_tour(seed, FRAMES, 72, 96, path="still")


def put_video(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, scene(seed).frames, scene(seed).timestamps_us)
    return path


def put_poses(path, seed, link="rendered room", shift=0.0, frames=slice(None)):
    tour = scene(seed)
    cameras = tour.camera_from_world.copy()
    cameras[:, 0, 3] += shift
    columns = (each[frames] for each in (tour.timestamps_us, tour.intrinsics, cameras))
    write_pose_file(path, Trajectory(link, *columns))
    return path


def put_posed(video, seed, **poses):
    put_video(video, seed)
    return put_poses(video.with_suffix(".txt"), seed, **poses)


def move(path, to):
    to.parent.mkdir(parents=True, exist_ok=True)
    path.rename(to)


def run(input, output, **options):
    return annotate.run(input, output, annotate.Settings(**{"captioner": "none"} | options))


def seed_of(clip, seeds=range(6)):
    frame = clip.frames(0).astype(int)
    return min(seeds, key=lambda seed: abs(frame - scene(seed).frames[0]).mean())


def labels(output, *columns):
    """By id, those columns of every clip. `clipset` and a plain Parquet reader must agree."""
    names = ("caption", "split", "source", "source_url", "origin")
    plain = {key: {name: row[name] for name in names} for key, row in visible_rows(output).items()}
    table = clipset.open(output).table
    assert dict(zip(table["id"].to_pylist(), table.select(names).to_pylist(), strict=True)) == plain
    return {key: tuple(row[name] for name in columns) for key, row in plain.items()}
