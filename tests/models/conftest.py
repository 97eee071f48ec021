from dataclasses import replace
from functools import cache

import pytest
import torch

from models.loading import load_published
from models.presets import model_settings
from models.training.options import TrainOptions
from tests.models import runs
from tests.models.samples import published_tensors


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """Gives a miniature model by name, loaded from seeded weights in the published layout."""

    @cache
    def load(name):
        path = tmp_path_factory.mktemp(name) / "model.pt"
        torch.save({"module": published_tensors(name), "global_steps": 50_000}, path)
        return load_published(name, path, settings=model_settings(name, "miniature"))

    return load


@pytest.fixture(scope="module", autouse=True)
def _shared_rooms():
    with runs.rooms_built_once():
        yield


@pytest.fixture(autouse=True)
def _repeatable():
    torch.manual_seed(0)
    with runs.one_thread():
        yield


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return runs.write_data(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session")
def training(tmp_path_factory):
    """Options for four steps of two passes each."""
    folder = tmp_path_factory.mktemp("model")
    return TrainOptions(
        runs.write_settings(folder / "speck.json"),
        "miniature",
        weights=runs.write_autoencoder(folder / "autoencoder.safetensors"),
        steps=4,
        micro_batch=1,
        learning_rate=0.01,
        context=(0, 2),
        checkpoint_gradients=False,
        cache_latents=True,
        latent_folder=folder / "latents",
        sample_every=0,
        validate_every=0,
        validation_windows=3,
    )


@pytest.fixture(scope="session")
def run(data, training, tmp_path_factory):
    from models.training.job import train  # Lightning takes seconds to import.

    folder = tmp_path_factory.mktemp("run")
    with runs.one_thread():
        train(data, folder, replace(training, save_every=1, sample_every=4, validate_every=2))
    return folder
