"""Does the tiny 3DiM learn to move the camera? docs/benchmarks/models.md gives the method."""

import sys
import time
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path

import clipset
from benchmarks.context_gain import FIRST_UNSEEN_ROOM, Reader
from benchmarks.threedim_scores import report_pairs, report_videos
from clipset.room.dataset import write_rooms
from clipset.samples import Sampling, make_split
from clipset.store.folder import DatasetFolder
from clipset.support.command import run_command
from models.generation.from_clips import clip_requests
from models.generation.job import generate_requests
from models.generation.options import GenerateOptions
from models.generation.request import VideoRequest, VideoRequests
from models.generation.source import model_source
from models.threedim.presets import TINY
from models.training.job import train
from models.training.options import TrainOptions

CLIP_FRAMES, FPS = 64, 10
TRAINING = TrainOptions(
    "3dim",
    "tiny",
    test_share=0,
    stride=(1, 4),
    devices=1,
    loaders=1,
    save_every=250,
    sample_every=0,
    validate_every=0,
    average_decay=0,
)
PAIRS = Sampling(frames=2, stride=(1, 10), context=(0, 0))
VIDEOS = Sampling(frames=8, stride=(2, 2), context=(0, 0))
GENERATING = GenerateOptions(devices=1)
# A quarter of the usual steps, since these are many views.
STOCHASTIC = replace(GENERATING, steps=64)
CONDITIONINGS = {
    "stochastic": STOCHASTIC,
    "fixed": replace(STOCHASTIC, conditioning="fixed"),
    "last-2": replace(STOCHASTIC, last_views=2),
    "last-1": replace(STOCHASTIC, last_views=1),
}


def add_rooms(folder: Path, seeds: range) -> None:
    present = len(clipset.open(folder)) if DatasetFolder(folder).shards.exists() else 0
    write_rooms(folder, seeds[present:], CLIP_FRAMES, TINY.frame_size, TINY.frame_size, fps=FPS)


def trained(folder: Path, model: str, steps: int | None) -> Path:
    """The model's run. Its CPU seconds are kept beside it, a line for each sitting."""
    run, start = folder / model / "run", time.process_time()
    run.parent.mkdir(exist_ok=True)
    try:
        with redirect_stdout(sys.stderr):
            train(folder / "rooms", run, replace(TRAINING, model=model, steps=steps))
    finally:
        with run.with_name("cpu_seconds.txt").open("a") as file:
            print(f"{time.process_time() - start:.1f}", file=file)
    return run


def unseen_requests(folder: Path, sampling: Sampling, count: int) -> VideoRequests:
    clips = clipset.open(folder / "unseen-rooms")
    return clip_requests(clips, make_split(clips, sampling, count=count), TINY)


def with_wrong_camera(own: Reader, other: Reader) -> VideoRequest:
    """The target's camera has moved as in another room's pair."""
    request, path = own(), other().batch.video.cameras.camera_from_world
    cameras = replace(request.batch.video.cameras, camera_from_world=path)
    return replace(
        request, batch=replace(request.batch, video=replace(request.batch.video, cameras=cameras))
    )


def generated(
    run: Path, name: str, requests: VideoRequests, options: GenerateOptions = GENERATING
) -> Path:
    with redirect_stdout(sys.stderr):
        generate_requests(model_source(run, None), requests, run.with_name(name), options)
    return run.with_name(name)


def main(
    folder: Path,
    /,
    rooms: int = 256,
    pairs: int = 48,
    videos: int = 6,
    steps: int | None = None,
    networks: tuple[str, ...] = ("3dim-concat", "3dim-plain"),
) -> None:
    """Render rooms, train on them, and generate views of unseen ones.

    Args:
        folder: For the rooms, the runs and the videos. Run it again to resume.
        rooms: How many to train on.
        pairs: How many unseen rooms give a pair of views.
        videos: How many of them give a video, for each way of conditioning.
        steps: In place of the preset's.
        networks: Other models to train alike and compare.
    """
    add_rooms(folder / "rooms", range(rooms))
    run = trained(folder, TRAINING.model, steps)
    add_rooms(folder / "unseen-rooms", range(FIRST_UNSEEN_ROOM, FIRST_UNSEEN_ROOM + pairs))
    requests = unseen_requests(folder, PAIRS, pairs)
    readers = list(requests.readers.values())
    misled = {
        name: partial(with_wrong_camera, readers[at], readers[at - 1])
        for at, name in enumerate(requests.readers)
    }
    own = generated(run, "pairs", requests)
    wrong = generated(run, "wrong-camera", replace(requests, readers=misled))
    others = {
        model: generated(trained(folder, model, steps), "pairs", requests) for model in networks
    }
    conditioned = {
        name: generated(run, name, unseen_requests(folder, VIDEOS, videos), options)
        for name, options in CONDITIONINGS.items()
        if videos
    }
    report_pairs(own, wrong, others, folder / "pairs.png")
    if conditioned:
        report_videos(conditioned, folder / "videos.png")


if __name__ == "__main__":
    run_command(main, "python -m benchmarks.threedim")
