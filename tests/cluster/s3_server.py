"""A real S3 server for tests: SeaweedFS, on loopback."""

import os
import secrets
import shutil

import pytest

from benchmarks.local_s3 import local_s3


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    """Sets the environment too, which a Ray that is started afterwards inherits."""
    if not shutil.which("weed"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("SeaweedFS's weed is not on PATH")
    with local_s3(tmp_path_factory.mktemp("seaweedfs")) as server:
        yield server


@pytest.fixture
def bucket(s3_server):
    """An empty folder on the server, as an `ObjectPath`."""
    return s3_server.bucket / secrets.token_hex(4)
