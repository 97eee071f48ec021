"""Can a model trained on a CPU be scored? docs/benchmarks/models.md gives the method."""

import json
import resource
import subprocess
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast, get_args

import numpy as np
from PIL import Image

import clipset
from benchmarks.footage_data import pictured_room, training_data, unseen_data
from clipset.samples import EVALUATION, make_split
from clipset.support.command import run_command
from clipset.video import read_video
from models.explicit.mending import MendingDiffusion
from models.generation.from_clips import clip_requests
from models.generation.job import generate_requests
from models.generation.options import DepthFrom, GenerateOptions
from models.generation.request import VideoRequest, VideoRequests
from models.generation.source import ModelSource, model_source
from models.presets import model_settings
from models.support.fingerprint import digest
from models.training.latents import FrameLatents
from models.training.options import TrainOptions
from models.training.start import new_trainable

MODEL, PRESET = "explicit", "sharp"
SETTINGS = model_settings(MODEL, PRESET)
WINDOWS_PER_CLIP = 4
SAMPLING = replace(
    EVALUATION,
    frames=SETTINGS.frame_count,
    context=(4, 4),
    context_from="outside",
    drop_unrelated=True,
)


def train(dataset: Path, folder: Path) -> float:
    """Give the CPU seconds of all the attempts so far."""
    command = "train", dataset, folder / "run", "--model", MODEL, "--preset", PRESET
    options = "--latent-folder", folder / "latents", "--devices", "1", "--sample-every", "0"
    log, before = folder / "training-seconds.json", _children_seconds()
    try:
        _run("jobs", *command, *options)
    finally:
        seconds = (
            _children_seconds() - before + (json.loads(log.read_text()) if log.exists() else 0)
        )
        log.write_text(json.dumps(seconds))
    return seconds


def untrained() -> ModelSource:
    """Before its first step, the model gives its renderings through the autoencoder."""
    model = new_trainable(TrainOptions(MODEL, PRESET), SETTINGS, seed=0).model.eval()
    return ModelSource("untrained", "the rendering alone", SETTINGS, lambda: model)


def requests_of(
    dataset: Path, depth_from: DepthFrom, windows: int, stride: int = EVALUATION.stride[0]
) -> VideoRequests:
    """A split has one window of each clip, so this joins those of several seeds."""
    clips, sampling = clipset.open(dataset), replace(SAMPLING, stride=(stride, stride))
    splits = (make_split(clips, sampling, seed=seed, ids=clips.ids) for seed in range(windows))
    parts = [clip_requests(clips, split, SETTINGS, depth_from) for split in splits]
    readers = {
        f"{name}-{seed}": reader
        for seed, part in enumerate(parts)
        for name, reader in part.readers.items()
    }
    fingerprint = digest(part.fingerprint.encode() for part in parts)
    return VideoRequests(readers, fingerprint, dict.fromkeys(readers, False), depth_from=depth_from)


def generate(source: ModelSource, requests: VideoRequests, out: Path, folder: Path) -> None:
    """The renderings' latents are kept, so the model mends the very ones of its baseline."""
    model = cast(MendingDiffusion, source.load())
    store = FrameLatents(folder / "latents", model.autoencoder)

    def rendered(read: Callable[[], VideoRequest]) -> VideoRequest:
        batch = (request := read()).batch
        return replace(request, batch=replace(batch, renderings=model.render(batch, store.encode)))

    readers = {name: partial(rendered, read) for name, read in requests.readers.items()}
    source, requests = replace(source, load=lambda: model), replace(requests, readers=readers)
    with redirect_stdout(sys.stderr):
        generate_requests(source, requests, out, GenerateOptions(devices=1))


def save_strip(source: ModelSource, folder: Path) -> None:
    """Every second frame of a room: generated with each kind of depth, and then true."""
    outs = {each: folder / "out" / f"room-{each}" for each in get_args(DepthFrom)}
    for depth_from, out in outs.items():
        generate(source, requests_of(pictured_room(folder), depth_from, 1, stride=1), out, folder)
    videos = [*(out / "generated" for out in outs.values()), outs["clip"] / "targets"]
    rows = [np.hstack(list(read_video(next(each.glob("*.mp4")))[1::2])) for each in videos]
    Image.fromarray(np.vstack(rows)).save(folder / "strip.jpg", quality=70, optimize=True)


def _run(module: str, *arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", module, *arguments], check=True, stdout=sys.stderr)


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main(data: Path, folder: Path, /) -> None:
    """Train the sharp Explicit Model, and score it on real clips that it never saw.

    Args:
        data: The folder with clips/ and wild/clips/.
        folder: For the datasets, the run and the videos. Run it again to resume.
    """
    seconds = train(training_data(data, folder), folder)
    sources = {"rendering": untrained(), "model": model_source(folder / "run", None)}
    unseen, rows = unseen_data(data, folder), []
    for depth_from in get_args(DepthFrom):
        requests = requests_of(unseen, depth_from, WINDOWS_PER_CLIP)
        for name, source in sources.items():
            rows.append(folder / "out" / f"{name}-{depth_from}")
            generate(source, requests, rows[-1], folder)
    save_strip(sources["model"], folder)

    files = "--markdown", folder / "table.md", "--json", folder / "table.json"
    _run("eval.table", *rows, *files)
    print(f"Training took {seconds / 60:.1f} CPU-minutes, caching included.\n")
    print((folder / "table.md").read_text(encoding="utf-8"))


if __name__ == "__main__":
    run_command(main, "python -m benchmarks.real_footage")
