"""A private Ray's block is left at an awkward moment, by a caller that lives on."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest.mock import patch

import pytest
import ray

from annotate.execution.cluster import ray_session
from benchmarks.strikes import GRACE_S, is_running, wait_until
from tests.cluster.nodes import OBJECT_STORE_BYTES
from tests.cluster.processes import descendants

SMALL = {"num_cpus": 0, "object_store_memory": OBJECT_STORE_BYTES}


@pytest.fixture(autouse=True)
def no_shared_ray():
    assert not ray.is_initialized()


@contextmanager
def ctrl_c_at(target):
    """In place of the next call of `target`, once the node has its agents. Nothing may be left."""
    earlier, started = set(descendants()), set()

    def has_agents():
        names = {p: name for p, name in descendants().items() if p not in earlier}
        started.update(names)
        return any(name == "raylet" and p.children()[1:] for p, name in names.items())

    def interrupt(*_, **__):
        patcher.stop()
        assert wait_until(has_agents) and has_agents()
        raise KeyboardInterrupt

    patcher = patch(target, interrupt)
    patcher.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
        assert not ray.is_initialized()
        assert wait_until(lambda: not any(map(is_running, started)), GRACE_S)
    finally:
        patcher.stop()
        ray.shutdown()
        for process in filter(is_running, started):
            process.kill()


@pytest.mark.parametrize(
    "moment", ["ray._private.services.get_node", "ray.shutdown"], ids=["start", "end"]
)
def test_ctrl_c_while_ray_starts_or_ends_leaves_no_process(moment):
    with ctrl_c_at(moment), ray_session(**SMALL):
        pass


def test_a_ray_that_a_thread_starts_ends_with_its_workers():
    def leave_a_task_running():
        earlier = set(descendants())
        with ray_session(num_cpus=1, object_store_memory=OBJECT_STORE_BYTES):
            worker = ray.get(ray.remote(lambda: os.getpid()).remote())
            started = set(descendants()) - earlier
            assert worker in {process.pid for process in started}
            ray.remote(lambda: time.sleep(600)).remote()
        return started

    with ThreadPoolExecutor(1) as thread:
        started = thread.submit(leave_a_task_running).result()
        assert wait_until(lambda: not any(map(is_running, started)), GRACE_S)


def test_the_caller_is_never_deaf_to_sigterm():
    masks, init = [], ray.init

    def watched_init(**options):
        init(**options)
        masks.append(signal.pthread_sigmask(signal.SIG_BLOCK, []))

    with patch("ray.init", watched_init), ray_session(**SMALL):
        masks.append(signal.pthread_sigmask(signal.SIG_BLOCK, []))
    assert [signal.SIGTERM in mask for mask in masks] == [False, False]
