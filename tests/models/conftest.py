from functools import cache

import pytest
import torch

from models.loading import load_published
from models.presets import model_settings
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


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)
