import asyncio
import ipaddress
import os
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import Mock, patch

import psutil
import pytest
import ray
import requests
from ray._private.accelerators import TPUAcceleratorManager
from ray._private.resource_and_label_spec import ResourceAndLabelSpec
from ray.dashboard.modules.usage_stats.usage_stats_head import UsageStatsHead
from ray.experimental.internal_kv import internal_kv_get_gcs_client

import annotate
from annotate.execution.cluster import ray_session
from clipset import InputError
from tests.cluster.processes import descendants


def environment_of_rays_servers():
    (server,) = (process for process, name in descendants().items() if name == "gcs_server")
    return server.environ()


@contextmanager
def mocked_network():
    """Yields the list of what is asked for. HTTP, name look-ups and sockets all end here."""
    asked = []

    def refuse(*arguments, **options):
        asked.append(str(options.get("url", arguments)))
        raise requests.ConnectionError("mocked")

    with socket.create_server(("127.0.0.1", 0)) as own, ExitStack() as mocks:
        for owner, names in (
            (requests.Session, "request send"),
            (socket, "getaddrinfo gethostbyname gethostbyname_ex gethostbyaddr"),
            (socket.socket, "connect connect_ex sendto sendmsg"),
        ):
            for name in names.split():
                mocks.enter_context(patch.object(owner, name, refuse))
        # Each layer must stop a call to our own server before any of Ray's code runs.
        address = own.getsockname()
        for call in (
            lambda: requests.get(f"http://127.0.0.1:{address[1]}", timeout=1),
            lambda: socket.create_connection(address),
            lambda: mocks.enter_context(socket.socket()).connect(address),
        ):
            with pytest.raises(OSError, match="mocked"):
                call()
        asked.clear()
        yield asked


def asked_by_rays_start(environment):
    """Runs Ray's usage reporter, and its search for accelerators as on a machine with a TPU."""
    config = Mock(gcs_client=internal_kv_get_gcs_client(), http_host="127.0.0.1", http_port=9)
    with (
        mocked_network() as asked,
        patch.dict(os.environ, environment, clear=True),
        patch.object(TPUAcceleratorManager, "get_current_node_num_accelerators", lambda: 1),
    ):
        ResourceAndLabelSpec(num_gpus=0).resolve(is_head=True)
        asyncio.run(asyncio.wait_for(UsageStatsHead(config).run(), 10))
    return asked


@pytest.mark.usefixtures("ray_cluster")
def test_a_private_ray_asks_no_cloud(tmp_path):
    ours = environment_of_rays_servers()
    assert asked_by_rays_start(ours) == []
    # The mock does see the look-ups that each setting prevents.
    assert asked_by_rays_start(ours | {"HOME": str(tmp_path)})
    assert asked_by_rays_start(ours | {"TPU_VISIBLE_CHIPS": "0"})


@pytest.mark.usefixtures("ray_cluster")
def test_a_private_ray_listens_on_loopback_and_wants_a_token():
    processes = descendants()
    addresses = {
        ipaddress.ip_address(connection.laddr.ip.removeprefix("::ffff:"))
        for connection in psutil.net_connections()
        if connection.status == psutil.CONN_LISTEN and connection.pid in {p.pid for p in processes}
    }
    assert addresses
    assert all(address.is_loopback for address in addresses)
    assert environment_of_rays_servers()["RAY_AUTH_MODE"] == "token"
    assert ray.get(ray.remote(lambda: os.environ["HOME"]).remote()) == str(Path.home())


def test_an_output_that_ray_would_delete_is_refused(tmp_path, monkeypatch):
    working_dir = tmp_path / "session_1/runtime_resources/working_dir_files/_ray_pkg_1"
    working_dir.mkdir(parents=True)
    monkeypatch.chdir(working_dir)
    with pytest.raises(InputError, match="would be lost"):
        annotate.run(tmp_path, "OUT")
    assert not list(working_dir.iterdir())


def test_one_process_can_start_a_private_ray_twice():
    script = """
import ray
from annotate.execution.cluster import ray_session
for number in range(2):
    with ray_session(num_cpus=0):
        print(ray.get(ray.put(number)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["0", "1"], done.stderr


def test_a_ray_that_cannot_start_is_an_error_with_its_cause():
    script = """
from annotate.execution.cluster import ray_session
from clipset.support.command import run_command
run_command(lambda: ray_session(num_cpus=0, object_store_memory=1).__enter__())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "error: Ray did not start: Attempting to cap object store memory" in done.stderr
    assert "Traceback" not in done.stderr


def test_the_address_of_a_dashboard_is_told_from_a_cluster(monkeypatch):
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    monkeypatch.setenv("RAY_ADDRESS", "http://127.0.0.1:8265")
    with pytest.raises(InputError, match="ray job submit"), ray_session():
        pass
