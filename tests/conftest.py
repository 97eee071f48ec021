import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("c2v", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("c2v")


def pytest_collection_finish():
    """Otherwise every full collection of garbage would walk all the imported libraries again."""
    gc.freeze()


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real clips, depth and trajectories beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{folder} is missing")
    return folder


@pytest.fixture(scope="session")
def ray_cluster():
    """A private Ray that the tests share. Its GPUs are logical: no device need be there."""
    from annotate.execution.cluster import ray_session

    with ray_session(num_cpus=2, num_gpus=2):
        yield
