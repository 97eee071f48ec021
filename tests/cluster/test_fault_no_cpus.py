"""A cluster whose head does no work, and whose other nodes are not there."""

from contextlib import ExitStack

from annotate.execution.cluster import ray_session
from tests.cluster.faults import run
from tests.cluster.nodes import OBJECT_STORE_BYTES, added_node


def test_a_run_says_that_it_waits_for_a_cpu_and_goes_on_with_one(
    undisturbed, tmp_path, monkeypatch
):
    said = []

    def add_a_node(message):
        said.append(message)
        later.enter_context(added_node(tmp_path))

    monkeypatch.setattr("annotate.execution.runner.say", add_a_node)
    with ray_session(num_cpus=0, object_store_memory=OBJECT_STORE_BYTES), ExitStack() as later:
        run(undisturbed.input, tmp_path / "out")
    assert said == ["No node of the cluster has a CPU. Waiting for one to join."]
    undisturbed.assert_equalled_by(tmp_path / "out")
