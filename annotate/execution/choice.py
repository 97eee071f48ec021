"""Settling what `auto` means on this cluster, and finding room for the models."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import ray
from ray.autoscaler.sdk import request_resources

from annotate import captions
from annotate.execution import auto, growth
from annotate.execution.cards import find_gpus
from annotate.execution.cluster import is_joining_cluster
from annotate.execution.needs import SMALL_MODEL_BYTES, caption_needs, is_local, network_needs
from annotate.execution.placement import Gpu, Need, Slot, describe_need, place, place_on_cpus
from annotate.execution.tasks import cluster_cpus
from annotate.geometry.backends import WITH_GPU, find_backend
from annotate.progress import say
from annotate.saved_settings import refuse_mixing, refuse_unnamed_plugin
from annotate.settings import Placement, Settings
from clipset.errors import InputError
from clipset.store.folder import DatasetFolder

# Loading a model on the CPU takes about as long as a few clips do.
CLIPS_PER_CPU_COPY = 4
_POLL_S = 2.0


@dataclass(frozen=True)
class Slots:
    geometry: list[Slot]
    captions: list[Slot]


def resume(settings: Settings, saved: dict[str, Any], dataset: DatasetFolder) -> Settings:
    """What `auto` meant for a dataset that holds clips. Refuses to mix two kinds in it."""
    if saved:
        refuse_unnamed_plugin(saved, settings, dataset)
    if settings.geometry == "auto" and (saved or settings.geometry_weights):
        geometry = WITH_GPU if settings.geometry_weights else saved["geometry"]
        settings = replace(settings, geometry=geometry)
    if settings.captioner == "auto" and (saved or settings.captions):
        settings = replace(settings, captioner="none" if settings.captions else saved["captioner"])
    if not saved:
        return settings
    if settings.keyframes == "auto":
        settings = replace(settings, keyframes=saved["keyframes"])
    if settings.depth == "auto" and saved["depth"] != "none":
        settings = replace(settings, depth=saved["depth"])
    if settings.geometry == saved["geometry"] and not settings.geometry_weights:
        settings = replace(settings, geometry_weights=saved["geometry_weights"])
    settings = resolve(settings)
    refuse_mixing(saved, settings, dataset)
    return settings


def resolve(settings: Settings) -> Settings:
    """Settings with nothing left open. Ray must be running if something is still `auto`."""
    geometry, captioner = settings.geometry, settings.captioner
    if "auto" in (geometry, captioner):
        geometry, captioner = _choose(settings)
    backend = find_backend(geometry)
    weights, overlap = settings.geometry_weights or backend.default_weights, backend.min_overlap
    return replace(
        settings,
        geometry=geometry,
        geometry_weights=absolute_if_local(weights) if weights else None,
        captioner=absolute_if_local(captioner),
        chunk_overlap=min(max(overlap, settings.chunk_overlap or 0), settings.chunk_frames // 2),
    )


def absolute_if_local(name: str) -> str:
    """Workers have another working directory."""
    return str(Path(name).expanduser().resolve()) if is_local(name) else name


def find_slots(placement: Placement, needs: Sequence[Need], clip_count: int) -> list[list[Slot]]:
    """Room for each model: on GPUs where they hold it, else on CPUs. The first has priority."""
    on_gpus = [[] for _ in needs] if placement.device == "cpu" else _on_gpus(placement, needs)
    return [slots or _on_cpus(need, clip_count) for need, slots in zip(needs, on_gpus, strict=True)]


def find_job_slots(settings: Settings, has_new_clips: bool, clip_count: int) -> Slots:
    network = network_needs(settings) if has_new_clips else []
    slots = find_slots(settings, network + caption_needs(settings.captioner), clip_count)
    return Slots(slots[0] if network else [], slots[-1] if settings.captioner != "none" else [])


def _on_cpus(need: Need, clip_count: int) -> list[Slot]:
    alive = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
    nodes = {node: has for node, has in alive.items() if "CPU" in has} or alive
    memory = {node: has.get("memory", 0) for node, has in nodes.items()}
    is_alone = need.one_cpu_copy or need.gpu_bytes > SMALL_MODEL_BYTES or clip_count == 1
    count = min(math.ceil(clip_count / CLIPS_PER_CPU_COPY), max(2, cluster_cpus() // 2))
    return [
        Slot(node, threads=int(nodes[node].get("CPU", 1)) if is_alone else 1)
        for node in place_on_cpus(memory, need.gpu_bytes, 1 if is_alone else count)
    ]


def _choose(settings: Settings) -> tuple[str, str]:
    pairs = auto.candidates(settings)
    if settings.device == "cpu":
        return pairs[-1].geometry, pairs[-1].captioner
    gpus = _settled_gpus(settings, pairs[0].needs)
    chosen = auto.best_that_fits(pairs, gpus)
    say("\n".join(auto.explain(chosen, pairs, gpus)))
    return chosen.geometry, chosen.captioner


def _settled_gpus(placement: Placement, needs: list[Need]) -> list[Gpu]:
    """A dataset keeps the choice, so lesser GPUs do only once the cluster has stopped growing."""
    deadline, said = _deadline(placement), None
    with _asking_for_gpus() as ask:
        while place(gpus := find_gpus(placement.gpu_gib), needs) is None:
            if not is_joining_cluster():
                break
            # One large GPU may hold both models, and may be all that an autoscaler can bring.
            count = min(len(gpus) + 1, len(needs))
            ask(count)
            cause, is_late = growth.awaited_nodes(count), time.monotonic() >= deadline
            if not cause and (is_late or not growth.is_forming()):
                break
            if is_late:
                raise InputError(
                    f"auto cannot choose the models yet: no GPUs hold the large ones, but {cause}. "
                    f"Allow more than --gpu-wait {placement.gpu_wait:g}, or name --geometry and "
                    "--captioner, or pass --device cpu"
                )
            if (cause := cause or "a node has only just joined") != said:
                say(f"Waiting for GPUs before choosing the models: {cause}.")
                said = cause
            time.sleep(_POLL_S)
    return gpus


def _deadline(placement: Placement) -> float:
    """A private Ray has all the GPUs that it will ever have."""
    return time.monotonic() + (placement.gpu_wait if is_joining_cluster() else 0)


@contextmanager
def _asking_for_gpus() -> Iterator[Callable[[int], None]]:
    asked = 0

    def ask(count: int) -> None:
        nonlocal asked
        if count != asked:
            asked = count
            request_resources(bundles=[{"GPU": 1}] * count)

    try:
        yield ask
    finally:
        ask(0)  # Else an autoscaler keeps those GPUs after the job.


def _on_gpus(placement: Placement, needs: Sequence[Need]) -> list[list[Slot]]:
    """Slots for all models if they fit, or else for the first few and those that require a GPU."""
    least = [
        need if need.requires_gpu or placement.device == "gpu" else replace(need, gpu_bytes=0)
        for need in needs
    ]
    required, deadline = [need for need in least if need.gpu_bytes], _deadline(placement)
    with _asking_for_gpus() as ask:
        while True:
            gpus = find_gpus(placement.gpu_gib) if any(need.gpu_bytes for need in needs) else []
            for count in range(len(needs), -1, -1):
                if (slots := place(gpus, [*needs[:count], *least[count:]])) is not None:
                    return slots
            if time.monotonic() >= deadline:
                raise InputError(
                    f"{describe_need(gpus, required)}. Choose smaller models "
                    f"(--geometry sfm, --captioner {captions.SMOLVLM}), or pass --device cpu"
                )
            ask(len(required))
            time.sleep(_POLL_S)
