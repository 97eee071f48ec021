"""Joining a Ray cluster, or starting a private one that contacts nobody."""

import logging
import os
import secrets
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from annotate.execution.ray_processes import starting_with_sigterm_blocked
from annotate.execution.reaper import reaping
from clipset.errors import InputError

# Ray keeps the first token that a process uses, so every later session needs the same one.
_TOKEN = secrets.token_hex(32)


@contextmanager
def ray_session(**resources: Any) -> Iterator[None]:
    """Use the Ray that is connected, else the one at RAY_ADDRESS, else start a private one.

    `ray job submit` sets RAY_ADDRESS. `resources` go to `ray.init` for a private Ray.
    """
    import ray

    if ray.is_initialized():
        yield
    elif is_joining_cluster():
        _join(os.environ["RAY_ADDRESS"])
        try:
            yield
        finally:
            ray.shutdown()
    else:
        with _private_ray(resources):
            yield


def is_joining_cluster() -> bool:
    """Whether Ray is a cluster that this process did not start."""
    import ray

    if os.environ.get("RAY_ADDRESS", "local") not in ("", "local"):
        return True
    node = ray._private.worker.global_worker.node if ray.is_initialized() else None
    return node is not None and not node.is_head()


def is_temporary(path: Path) -> bool:
    """Under `--working-dir` a relative path lies in a folder that Ray deletes after the job."""
    return "runtime_resources" in path.resolve().parts


def refuse_temporary_dataset(dataset: Path) -> None:
    if is_temporary(dataset):
        raise InputError(
            f"{dataset} lies in Ray's temporary copy of the working directory and would be lost; "
            "give an absolute path outside it"
        )


def _connect(**options: Any) -> None:
    import ray

    with _ending_at_sigterm():
        ray.init(logging_level=logging.ERROR, log_to_driver=False, **options)


@contextmanager
def _ending_at_sigterm() -> Iterator[None]:
    """Let SIGTERM end the process at once while Ray starts, and then restore our handler.

    Nothing is to be saved yet, and no Python handler runs while Ray waits for its servers, which
    the same signal may have ended.
    """
    handler = signal.getsignal(signal.SIGTERM)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    try:
        with patch("ray._private.utils.set_sigterm_handler"):
            yield
    finally:
        signal.signal(signal.SIGTERM, handler)  # Ray's own prints a stack as if it had crashed.


def _join(address: str) -> None:
    import ray

    if "://" in address:
        raise InputError(
            "RAY_ADDRESS is a URL, which is for `ray job submit`; use that, or set it to the "
            "head's HOST:PORT on one of the cluster's nodes, or unset it to run here"
        )
    try:
        _connect()
    except (ray.exceptions.RayError, ConnectionError, ValueError) as error:
        raise InputError(f"RAY_ADDRESS={address}: cannot join that cluster: {error}") from None


def _start(**options: Any) -> None:
    try:
        _connect(address="local", include_dashboard=False, **options)
    except Exception as error:  # Ray has no narrower kind for a start that times out.
        raise InputError(f"Ray did not start: {error}") from error


@contextmanager
def _private_ray(resources: dict[str, Any]) -> Iterator[None]:
    from ray._private import ray_constants

    real_home = str(Path.home())
    private = {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": _TOKEN,
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On every system: bind to loopback.
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
        "TPU_VISIBLE_CHIPS": "",  # Ray would ask Google's metadata server about any that it finds.
    }
    with (
        tempfile.TemporaryDirectory(prefix="c2v-ray-") as home,
        patch.dict(os.environ, private),
        # Ray read the variable for this when it was imported.
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        reaping(),
        ExitStack() as ending,
    ):
        # Without this file in its home, Ray asks cloud-metadata addresses where it is running.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
        try:
            with patch.dict(os.environ, HOME=home), starting_with_sigterm_blocked(ending):
                _start(runtime_env={"env_vars": {"HOME": real_home}}, **resources)
            yield
        finally:
            _shut_down()


def _shut_down() -> None:
    import ray

    try:
        ray.shutdown()
    except KeyboardInterrupt:  # Ray would end a driver that is still connected when its node goes.
        ray.shutdown()
        raise
