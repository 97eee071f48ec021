"""Whether a cluster may still gain GPUs, as far as Ray and Slurm tell.

Ray does not publish the node types that an autoscaler may launch. Its current autoscaler only
answers a request that none of them can meet, and has no public interface for that answer.
"""

import json
import os
import time
from typing import Any

import ray
from ray._private.ray_constants import DEBUG_AUTOSCALING_STATUS
from ray.autoscaler._private.util import format_readonly_node_type
from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply  # type: ignore[attr-defined]
from ray.experimental.internal_kv import internal_kv_get_gcs_client

# Nodes that are started by hand give no notice, but they come soon after one another.
QUIET_S = 10.0
# A head without CPUs is there for workers, and those with GPUs are often the last to come.
QUIET_WITH_IDLE_HEAD_S = 60.0
_RPC_TIMEOUT_S = 30


def awaited_nodes(gpus_asked: int) -> str | None:
    """Why more nodes are to be expected, while an autoscaler is asked for so many GPUs in all."""
    client = internal_kv_get_gcs_client()
    status = GetClusterStatusReply.FromString(client.get_cluster_status(timeout_s=_RPC_TIMEOUT_S))
    alive = [node for node in ray.nodes() if node["Alive"]]
    if len(alive) < (allocated := _slurm_nodes()):
        return f"{len(alive)} of the Slurm job's {allocated} nodes have joined Ray"
    if not _is_out_of_reach(status, gpus_asked):
        state = status.autoscaling_state
        report = json.loads(client.internal_kv_get(DEBUG_AUTOSCALING_STATUS.encode(), None) or "{}")
        older = report.get("autoscaler_report", {})
        is_starting = state.pending_instances or state.pending_instance_requests
        if is_starting or older.get("pending_nodes") or older.get("pending_launches"):
            return "the autoscaler is starting nodes"
        gpus = sum(node["Resources"].get("GPU", 0) for node in alive)
        if gpus < gpus_asked and _is_managed(status, older):
            return "KubeRay or an autoscaler may still bring GPU nodes"
    if not any("CPU" in node["Resources"] for node in alive):
        return "no node with a CPU has joined the head"
    return None


def is_forming() -> bool:
    """Whether a node joined so lately that others may be on their way."""
    nodes = internal_kv_get_gcs_client().get_all_node_info(timeout=_RPC_TIMEOUT_S).values()
    has_idle_head = any(node.is_head_node and "CPU" not in node.resources_total for node in nodes)
    age = time.time() - max(node.start_time_ms for node in nodes) / 1000
    # That node's clock may be ahead of ours.
    return abs(age) < (QUIET_WITH_IDLE_HEAD_S if has_idle_head else QUIET_S)


def _slurm_nodes() -> int:
    """A job with unlike nodes, such as a head without GPUs, counts each group apart."""
    prefix = "SLURM_JOB_NUM_NODES"
    groups = [count for name, count in os.environ.items() if name.startswith(f"{prefix}_HET_GROUP")]
    return sum(int(count) for count in groups or [os.environ.get(prefix, "")] if count.isdecimal())


def _is_out_of_reach(status: GetClusterStatusReply, gpus_asked: int) -> bool:
    # Without an autoscaler beside it, KubeRay's head runs a monitor that knows only the nodes that
    # have joined, and so calls any other out of reach.
    if "--no-monitor" not in os.environ.get("KUBERAY_GEN_RAY_START_CMD", "--no-monitor"):
        return False
    return any(
        request.count <= gpus_asked and dict(request.request.resources_bundle) == {"GPU": 1}
        for constraint in status.autoscaling_state.infeasible_cluster_resource_constraints
        for request in constraint.resource_requests
    )


def _is_managed(status: GetClusterStatusReply, older_report: dict[str, Any]) -> bool:
    """KubeRay and `ray up` give nodes an instance id; the older autoscaler gives them a type."""
    made_up = format_readonly_node_type("")
    return any(node.instance_id for node in status.cluster_resource_state.node_states) or any(
        not node_type.startswith(made_up) for node_type in older_report.get("active_nodes", ())
    )
