"""A model and a dataset so small that a run takes a moment."""

from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import torch
from safetensors.torch import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.room.scene import Room
from models.checkpoint import find_checkpoint
from models.networks.autoencoder import Autoencoder
from models.presets import model_settings
from models.settings import AutoencoderSettings, SamplingSettings
from models.video_diffusion import VideoDiffusion
from tests.annotate.seeded import seeded_tensor

AUTOENCODER = AutoencoderSettings(widths=(32, 32, 32, 32), blocks_per_level=1)
FRAMES, SIZE = 3, 32
SPLITS = {"a": "train", "b": "train", "c": "train", "unseen/d.1": "test", "e": "test"}
_room = cache(Room)


def speck(name="implicit"):
    """The tiny preset shrunk further, with dropout, which resuming has to repeat."""
    tiny = model_settings(name, "tiny")
    unet = replace(tiny.unet, widths=(4,), head_width=4, prompt_width=4, norm_groups=2, dropout=0.1)
    return replace(
        tiny,
        frame_count=FRAMES,
        frame_size=SIZE,
        unet=unet,
        autoencoder=AUTOENCODER,
        query_transformer=replace(tiny.query_transformer, image_width=4, head_width=4),
        context=tiny.context
        and replace(tiny.context, visual_width=4, visual_head_width=4, visual_layers=1),
        explicit=tiny.explicit
        and replace(tiny.explicit, attention_levels=(0,) if tiny.explicit.attention_levels else ()),
        sampling=SamplingSettings(steps=2, guidance=2.0),
    )


def write_settings(path, name="implicit"):
    path.write_text(speck(name).to_json())
    return str(path)


def write_autoencoder(path, salt=""):
    with torch.device("meta"):
        shapes = Autoencoder(AUTOENCODER).network.state_dict()
    tensors = {name: seeded_tensor(salt + name, x.shape) for name, x in shapes.items()}
    save_file({name: torch.as_tensor(x, dtype=torch.float32) for name, x in tensors.items()}, path)
    return str(path)


@contextmanager
def rooms_built_once():
    """To furnish a room takes far longer than to film a few small frames of it."""
    with patch("clipset.room.tour.Room", _room):
        yield


def write_data(folder, splits=SPLITS):
    rows = (
        tour_row(render_tour(seed, 18, 32, 48, fps=5), clip_id, split=split)
        for seed, (clip_id, split) in enumerate(splits.items())
    )
    write_rows(folder, rows)
    return folder


def saved_tensors(run_or_checkpoint):
    return load_file(find_checkpoint(run_or_checkpoint))


def assert_same_model(first, second):
    torch.testing.assert_close(saved_tensors(first), saved_tensors(second), rtol=0, atol=0)


def logged(run):
    return EventAccumulator(str(run / "logs")).Reload()


def validation_losses(run):
    return {event.step: event.value for event in logged(run).Scalars("validation_loss")}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@contextmanager
def one_thread():
    """Small networks gain nothing from more, and sums then have one order in every process."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def on_pass(monkeypatch, number, act):
    """Let `act` have the loss of one forward pass."""
    loss, passes = VideoDiffusion.loss, []

    def watched(*arguments):
        passes.append(loss(*arguments))
        return act(passes[-1]) if len(passes) == number else passes[-1]

    monkeypatch.setattr(VideoDiffusion, "loss", watched)
