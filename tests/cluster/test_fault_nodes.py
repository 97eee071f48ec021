"""A cluster of three nodes that loses workers, and then one node after the other."""

import ipaddress
from contextlib import ExitStack, suppress
from functools import partial

import psutil
import pytest
import ray

import clipset
from annotate import captions
from annotate.execution.cluster import ray_session
from benchmarks.stand_ins import write_clips
from clipset import InputError
from tests.cluster.disks import require_mounts, with_own_disk
from tests.cluster.faults import CLIPS, PACED, in_mid_run, run
from tests.cluster.nodes import OBJECT_STORE_BYTES, QUICK_TO_NOTICE, added_node
from tests.cluster.processes import descendants

ON_GPUS = {"device": "gpu", "gpu_gib": 80, "gpu_wait": 0}


@pytest.fixture(scope="module")
def unshared(tmp_path_factory):
    """A folder in whose place one node has a disk of its own."""
    return tmp_path_factory.mktemp("unshared")


@pytest.fixture(scope="module", autouse=True)
def nodes(tmp_path_factory, unshared):
    """The two beside the head, each with a GPU."""
    require_mounts()
    assert not ray.is_initialized()
    home = tmp_path_factory.mktemp("home")
    head = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": OBJECT_STORE_BYTES}
    with (
        ray_session(**head, _system_config=QUICK_TO_NOTICE),
        added_node(home) as first,
        added_node(home, partial(with_own_disk, unshared, 1)) as second,
    ):
        yield first, second


@pytest.fixture(autouse=True)
def captioners_on_cpus(monkeypatch):
    monkeypatch.setattr(captions, "gpu_bytes_needed", lambda name: 0)


def test_the_nodes_listen_on_loopback_only_and_want_a_token():
    processes = descendants()
    pids = {process.pid for process in processes}
    listening = [c for c in psutil.net_connections() if c.status == "LISTEN" and c.pid in pids]
    addresses = {c.laddr.ip.removeprefix("::ffff:") for c in listening}
    assert {ipaddress.ip_address(address).is_loopback for address in addresses} == {True}
    modes = [p.environ()["RAY_AUTH_MODE"] for p, name in processes.items() if name == "raylet"]
    assert modes == ["token"] * 3


def test_an_output_or_input_that_a_node_does_not_share_is_refused(
    undisturbed, unshared, tmp_path, monkeypatch
):
    monkeypatch.setattr("annotate.execution.sharing.PAUSE_S", 0)
    with pytest.raises(InputError, match=rf"^{unshared}/out: is not shared with the node"):
        run(undisturbed.input, unshared / "out")
    write_clips(unshared / "in", range(1))
    with pytest.raises(InputError, match=rf"^{unshared}/in/0+\.txt: is not shared with the node"):
        run(unshared / "in", tmp_path)
    for output in (unshared / "out", tmp_path):
        assert (len(clipset.open(output)), clipset.open(output).rejected) == (0, {})


def test_killed_workers_and_models_cost_no_clip(undisturbed, tmp_path):
    killed = []

    def kill_all_workers():
        for process, name in descendants().items():
            if name.startswith("ray::") and "Agent" not in name and "Dashboard" not in name:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
                    killed.append(name)

    with in_mid_run(tmp_path / "log", kill_all_workers):
        run(undisturbed.input, tmp_path / "out", PACED, tmp_path / "log", **ON_GPUS)
    assert sum("_Worker" in name for name in killed) == 4 < len(killed)
    undisturbed.assert_equalled_by(tmp_path / "out")


def test_the_clips_of_a_lost_node_are_retried(undisturbed, nodes, tmp_path, monkeypatch):
    """Its network is done without, for lack of a GPU, and its captioner moves."""
    monkeypatch.setattr(
        "annotate.execution.failures.CRASH_ATTEMPTS", 1
    )  # So none may count as a crash.
    monkeypatch.setattr("annotate.execution.choice.place_on_cpus", lambda *_: [nodes[1].id])
    with in_mid_run(tmp_path / "log", nodes[1].kill):
        run(undisturbed.input, tmp_path / "out", PACED, tmp_path / "log", **ON_GPUS)
    assert not nodes[1].is_alive()
    undisturbed.assert_equalled_by(tmp_path / "out")


def test_losing_the_last_gpu_ends_the_run_and_rejects_nothing(
    undisturbed, nodes, tmp_path, monkeypatch
):
    def lose_the_node():
        monkeypatch.setattr("annotate.execution.pool.LEAST_WAIT_S", 0.5)
        for node in nodes:
            node.kill()

    output = tmp_path / "out"
    with (
        in_mid_run(tmp_path / "log", lose_the_node),
        pytest.raises(InputError, match=r"BACKEND: no GPU came free .* its node is lost"),
    ):
        run(undisturbed.input, output, PACED, tmp_path / "log", **ON_GPUS)
    assert 0 < undisturbed.assert_begun_by(output) < CLIPS
    assert not clipset.open(output).rejected

    # The rerun has to wait for the GPU of a node that an autoscaler starts.
    monkeypatch.undo()
    monkeypatch.setattr(captions, "gpu_bytes_needed", lambda name: 0)
    monkeypatch.setattr("annotate.execution.choice.is_joining_cluster", lambda: True)
    with ExitStack() as later:
        monkeypatch.setattr(
            "annotate.execution.choice.request_resources", partial(autoscale, later, tmp_path)
        )
        run(undisturbed.input, output, **ON_GPUS | {"gpu_wait": 300})
    undisturbed.assert_equalled_by(output)


def autoscale(started, home, bundles):
    if bundles and not (home / "ray_bootstrap_config.yaml").exists():
        started.enter_context(added_node(home))
