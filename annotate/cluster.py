"""Joining a Ray cluster, or starting a private one that contacts nobody."""

import logging
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from clipset.errors import InputError


@contextmanager
def ray_session(**resources: Any) -> Iterator[None]:
    """Use the Ray that is connected, else the one at RAY_ADDRESS, else start a private one.

    `ray job submit` sets RAY_ADDRESS. `resources` go to `ray.init` for a private Ray.
    """
    import ray

    if ray.is_initialized():
        yield
    elif is_joining_cluster():
        ray.init(logging_level=logging.ERROR, log_to_driver=False)
        try:
            yield
        finally:
            ray.shutdown()
    else:
        with _private_ray(resources):
            yield


def is_joining_cluster() -> bool:
    return os.environ.get("RAY_ADDRESS", "local") not in ("", "local")


def refuse_temporary_output(output: Path) -> None:
    """Under `--working-dir` a relative path lies in a folder that Ray deletes after the job."""
    if "runtime_resources" in output.resolve().parts:
        raise InputError(
            f"{output} lies in Ray's temporary copy of the working directory and would be lost; "
            "give an absolute path outside it"
        )


@contextmanager
def _private_ray(resources: dict[str, Any]) -> Iterator[None]:
    import ray
    from ray._private import ray_constants

    real_home = str(Path.home())
    private = {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On every system: bind to loopback.
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    }
    with (
        tempfile.TemporaryDirectory(prefix="c2v-ray-") as home,
        patch.dict(os.environ, private),
        # Ray read the variable for this when it was imported.
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
    ):
        # Without this file in its home, Ray asks cloud-metadata addresses where it is running.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
        try:
            with patch.dict(os.environ, HOME=home):
                ray.init(
                    address="local",
                    include_dashboard=False,
                    logging_level=logging.ERROR,
                    log_to_driver=False,
                    runtime_env={"env_vars": {"HOME": real_home}},
                    **resources,
                )
            yield
        finally:
            ray.shutdown()
