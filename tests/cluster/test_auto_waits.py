"""`auto` on a cluster that may still grow. Ray is real; the autoscaler's reports are ours."""

import json
from contextlib import ExitStack, contextmanager

import pytest
import ray
from ray.core.generated.autoscaler_pb2 import AutoscalingState, GetClusterStatusReply
from ray.experimental.internal_kv import internal_kv_get_gcs_client

from annotate import Settings, captions
from annotate.execution import choice, growth
from annotate.execution.cluster import is_joining_cluster, ray_session
from clipset import InputError
from tests.cluster.nodes import OBJECT_STORE_BYTES, added_node

SMALL, LARGE = ("sfm", captions.SMOLVLM), ("vggt", captions.NVILA_15B)


@contextmanager
def joined(monkeypatch, cpus):
    monkeypatch.setattr(ray._private.node.Node, "start_monitor", lambda self: None)
    with ray_session(num_cpus=cpus, num_gpus=0, object_store_memory=OBJECT_STORE_BYTES):
        assert not is_joining_cluster()
        monkeypatch.setenv("RAY_ADDRESS", ray.get_runtime_context().gcs_address)
        monkeypatch.setattr(choice, "_POLL_S", 0.1)
        yield internal_kv_get_gcs_client()


def chosen(**settings):
    settings = choice.resolve(Settings(**{"gpu_gib": 80, "gpu_wait": 0} | settings))
    return settings.geometry, settings.captioner


def report(client, **state):
    status = GetClusterStatusReply.FromString(client.get_cluster_status())
    version = status.autoscaling_state.autoscaler_state_version + 1
    state = AutoscalingState(autoscaler_state_version=version, **state)
    client.report_autoscaling_state(state.SerializeToString())


def report_as_older_autoscaler(client, **summary):
    status = json.dumps({"autoscaler_report": summary}).encode()
    client.internal_kv_put(b"__autoscaling_status", status, True, None)


def assert_refused(cause, **settings):
    with pytest.raises(InputError, match=f"auto cannot choose .* {cause}"):
        chosen(**settings)


def test_cpus_are_settled_for_only_when_nothing_says_that_nodes_will_come(monkeypatch, capsys):
    with joined(monkeypatch, cpus=1) as client:
        assert chosen() == SMALL
        monkeypatch.setattr(growth, "QUIET_S", 3600)
        assert chosen(gpu_wait=0.3) == SMALL
        assert capsys.readouterr().out.count("only just joined") == 1
        monkeypatch.setattr(growth, "QUIET_S", 0)
        assert chosen(gpu_wait=3600) == SMALL

        for name in ("SLURM_JOB_NUM_NODES", "SLURM_JOB_NUM_NODES_HET_GROUP_0"):
            monkeypatch.setenv(name, "1")
        assert chosen() == SMALL
        with monkeypatch.context() as job:
            job.setenv("SLURM_JOB_NUM_NODES_HET_GROUP_1", "2")
            assert_refused("1 of the Slurm job's 3 nodes")
            assert_refused("Slurm", geometry="vggt")
            assert chosen(device="cpu") == SMALL

        report(client, pending_instances=[{"ray_node_type_name": "gpu"}])
        assert_refused("starting nodes")
        report(client)
        report_as_older_autoscaler(client, pending_launches={"gpu": 1})
        assert_refused("starting nodes")
        report_as_older_autoscaler(client, active_nodes={"head": 1})
        assert_refused("may still bring GPU nodes")
        one_gpu = {"request": {"resources_bundle": {"GPU": 1}}, "count": 1}
        report(client, infeasible_cluster_resource_constraints=[{"resource_requests": [one_gpu]}])
        assert chosen() == SMALL
        monkeypatch.setenv("KUBERAY_GEN_RAY_START_CMD", "ray start --head --no-monitor")
        assert chosen() == SMALL
        monkeypatch.setenv("KUBERAY_GEN_RAY_START_CMD", "ray start --head")
        assert_refused("may still bring GPU nodes")


def test_a_gpu_node_that_joins_late_gets_the_large_models(monkeypatch, tmp_path):
    monkeypatch.setenv("RAY_CLOUD_INSTANCE_ID", "head-pod")  # As KubeRay does.
    with joined(monkeypatch, cpus=0), ExitStack() as later:
        assert_refused("KubeRay")
        with monkeypatch.context() as by_hand:
            by_hand.setattr(growth, "_is_managed", lambda *_: False)
            assert_refused("no node with a CPU")
        monkeypatch.setattr(choice, "say", lambda _: later.enter_context(added_node(tmp_path)))
        assert chosen(gpu_wait=60) == LARGE
