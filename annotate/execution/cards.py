"""The GPUs that Ray has, and the memory of each."""

import ctypes
import os
from collections.abc import Callable

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from annotate.execution.placement import GIB, Gpu

_VISIBLE = "CUDA_VISIBLE_DEVICES"
# Asking ends one of the node's workers, and a node's cards never change.
_cards_by_node: dict[str, list[Gpu]] = {}


def find_gpus(gpu_gib: float | None) -> list[Gpu]:
    """With `gpu_gib`, every card is taken to have that much, and none is asked."""
    counts = {
        node["NodeID"]: int(node["Resources"]["GPU"])
        for node in ray.nodes()
        if node["Alive"] and node["Resources"].get("GPU", 0) >= 1
    }
    if gpu_gib:
        return [Gpu(node, int(gpu_gib * GIB)) for node in counts for _ in range(counts[node])]
    asked = {
        node: _describe.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False)
        ).remote(node, count, card_bytes)
        for node, count in counts.items()
        if node not in _cards_by_node
    }
    _cards_by_node.update(zip(asked, ray.get(list(asked.values())), strict=True))
    return [gpu for node in counts for gpu in _cards_by_node[node]]


def card_bytes() -> list[int]:
    """The memory of each card that CUDA shows this process, in CUDA's order. It takes none.

    NVML would ignore CUDA_VISIBLE_DEVICES, and may number unlike cards in another order.
    """
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return []
    count, card, size = ctypes.c_int(), ctypes.c_int(), ctypes.c_size_t()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.pointer(count)):
        return []

    def memory(ordinal: int) -> int:
        fault = driver.cuDeviceGet(ctypes.pointer(card), ordinal)
        return 0 if fault or driver.cuDeviceTotalMem_v2(ctypes.pointer(size), card) else size.value

    return [memory(ordinal) for ordinal in range(count.value)]


# CUDA reads its variables once, so this process must not go on to hold a model.
@ray.remote(num_cpus=0, max_calls=1)
def _describe(node: str, count: int, measure: Callable[[], list[int]]) -> list[Gpu]:
    """Ray's GPUs are the first of those that were visible when it started, under those names."""
    names = ray._private.worker.global_worker.original_visible_accelerator_ids.get("GPU")
    if names is None:
        os.environ.pop(_VISIBLE, None)  # Ray may have emptied it, since this task has no GPU.
        names = map(str, range(count))
    else:
        os.environ[_VISIBLE] = ",".join(names)
    sizes = [*measure(), *[0] * count][:count]
    return [Gpu(node, size, name) for size, name in zip(sizes, names, strict=False)]
