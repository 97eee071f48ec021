"""Does a tiny model learn to use context? docs/benchmarks/models.md gives the method."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import clipset
from benchmarks.glances import write_glances
from benchmarks.markdown import print_header
from clipset.errors import InputError
from clipset.samples import EVALUATION, make_split
from clipset.support.command import run_command
from clipset.support.devices import fastest_dtype
from clipset.video import read_video
from eval.statistics import mean_interval
from eval.video.frame_scores import frame_scores
from models.generation.from_clips import clip_requests
from models.generation.job import generate_requests
from models.generation.options import GenerateOptions
from models.generation.request import VideoRequest, VideoRequests
from models.generation.source import model_source
from models.presets import model_settings
from models.training.job import train
from models.training.options import TrainOptions

FIRST_UNSEEN_ROOM = 1_000_000
LATE_FRAMES = 8
WANTED_GAIN_DB = {"implicit": 1.0, "explicit": 2.0}
PICTURED_ROOMS = 6
TRAINING = TrainOptions(
    "implicit",
    "tiny",
    context_from="after",
    devices=1,
    save_every=100,
    sample_every=0,
    validate_every=0,
    average_decay=0,
)
Reader = Callable[[], VideoRequest]


def without_context(own: Reader, _other: Reader) -> VideoRequest:
    request = own()
    return replace(request, batch=replace(request.batch, context=None))


def with_context(own: Reader, _other: Reader) -> VideoRequest:
    return own()


def with_other_context(own: Reader, other: Reader) -> VideoRequest:
    """Another room's images and depth under this room's context cameras."""
    request, stranger = own(), other().batch.context
    assert request.batch.context is not None and stranger is not None
    context = replace(request.batch.context, frames=stranger.frames, depth=stranger.depth)
    return replace(request, batch=replace(request.batch, context=context))


CONDITIONS = {"none": without_context, "own-room": with_context, "other-room": with_other_context}


def score_conditions(data: Path, folder: Path, room_count: int) -> dict[str, list[float]]:
    """Each unseen room's PSNR under each condition, from the same weights and the same noise."""
    source, clips = model_source(folder / "run", None), clipset.open(data)
    sampling = replace(
        EVALUATION, frames=source.settings.frame_count, stride=(1, 1), context=(4, 4)
    )
    split = make_split(clips, sampling, count=room_count)
    requests = clip_requests(clips, split, source.settings, depth_from="clip")
    names, readers = list(requests.readers), list(requests.readers.values())
    is_fast = fastest_dtype(torch.device("cpu")) == torch.bfloat16
    options = GenerateOptions(precision="bfloat16" if is_fast else None, devices=1)
    scores = {}
    for condition, vary in CONDITIONS.items():
        varied = {
            name: partial(vary, readers[at], readers[at - 1]) for at, name in enumerate(names)
        }
        with redirect_stdout(sys.stderr):
            generate_requests(
                source, VideoRequests(varied, requests.fingerprint), folder / condition, options
            )
        scores[condition] = [late_psnr(folder / condition, name) for name in names]
    save_picture(folder, names)
    return scores


def late_psnr(folder: Path, name: str) -> float:
    generated, target = (
        torch.from_numpy(read_video(folder / kind / f"{name}.mp4")[-LATE_FRAMES:])
        for kind in ("generated", "targets")
    )
    pixels = (video.movedim(-1, 1).float() for video in (generated, target))
    return float(np.mean(frame_scores(*pixels, lpips=None)["psnr"]))


def report(scores: dict[str, list[float]], wanted_db: float) -> None:
    print_header("Context", "PSNR of the last eight frames", "Gain", "Paired 95% interval")
    is_gain = {}
    for condition, values in scores.items():
        gains = np.subtract(values, scores["none"])
        low, high = mean_interval(gains.tolist()) or (-np.inf, np.inf)
        is_gain[condition] = gains.mean() >= wanted_db and low > 0
        gain = (
            " | " if condition == "none" else f"{gains.mean():+.2f} dB | {low:+.2f} to {high:+.2f}"
        )
        print(f"| {condition} | {np.mean(values):.2f} dB | {gain} |")
    verdict = "met" if is_gain["own-room"] and not is_gain["other-room"] else "NOT met"
    print(f"\nThe aim of {wanted_db:g} dB, from the room's own context alone, is {verdict}.")


def save_picture(folder: Path, names: list[str]) -> None:
    """For each room, every third frame of the target and then of each condition."""
    sources = [folder / "none/targets", *(folder / each / "generated" for each in CONDITIONS)]
    rows = [
        np.hstack([frame for each in sources for frame in read_video(each / f"{name}.mp4")[::3]])
        for name in names[:PICTURED_ROOMS]
    ]
    Image.fromarray(np.vstack(rows)).save(folder / "videos.png")


def main(
    folder: Path,
    /,
    model: str = "implicit",
    rooms: int = 256,
    unseen_rooms: int = 32,
    steps: int | None = None,
) -> None:
    """Render rooms, train on them, and generate unseen ones with and without context.

    Args:
        folder: For the rooms, the run and the videos. Run it again to resume.
        model: One that reads context. Any but implicit keeps its run and videos in FOLDER/MODEL.
        rooms: How many to train on.
        unseen_rooms: How many to score.
        steps: In place of the preset's.
    """
    if not model_settings(model, "tiny").needs.context:
        raise InputError(f"--model {model}: reads no context")
    data, own = folder / "rooms", folder if model == TRAINING.model else folder / model
    write_glances(data, range(FIRST_UNSEEN_ROOM, FIRST_UNSEEN_ROOM + unseen_rooms), "test")
    write_glances(data, range(rooms), "train")
    options = replace(TRAINING, model=model, steps=steps, latent_folder=folder / "latents")
    with redirect_stdout(sys.stderr):
        train(data, own / "run", options)
    report(score_conditions(data, own, unseen_rooms), WANTED_GAIN_DB[model.partition("-")[0]])


if __name__ == "__main__":
    run_command(main, "python -m benchmarks.context_gain")
