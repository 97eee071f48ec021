"""Which models run, and on which of the cluster's GPUs. Plain arithmetic: Ray is not asked here."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

GIB = 2**30
# To begin with: in the published pipeline, a caption took a seventh of the geometry's time.
GPUS_PER_SIDE_MODEL = 8
# The rest of a node's memory is for its tasks.
MODEL_MEMORY_SHARE = 0.5


@dataclass(frozen=True)
class Need:
    """What one model asks of the cluster."""

    name: str
    gpu_bytes: int
    """The memory that a copy takes. With 0 it never gets a GPU."""
    requires_gpu: bool = False
    """Whether the run is refused where no GPU holds it, unless the user asks for CPUs."""
    fits_any_gpu: bool = False
    """Its size is a guess, so it is tried on any GPU that it can have to itself."""
    one_cpu_copy: bool = False
    """On CPUs it runs once, with all of a node's threads, however small it is."""


@dataclass(frozen=True)
class Gpu:
    node: str
    bytes: int
    name: str = ""
    """Ray's id of it on its node."""


@dataclass(frozen=True)
class Slot:
    """Where one copy of a model runs."""

    node: str | None = None
    gpu_share: float = 0.0
    threads: int = 1
    cards: frozenset[str] = frozenset()
    """On a node with unlike GPUs, the names of those that will do."""
    is_movable: bool = False
    """Whether it has a whole GPU, which would hold any of the run's models."""


def place(gpus: list[Gpu], needs: Sequence[Need]) -> list[list[Slot]] | None:
    """The slots of each model, or None if one that needs memory finds none.

    The first that needs any is the main model. Each of the others gets one GPU in eight, beside
    it where both fit, and it gets the rest.
    """
    gpus = sorted(gpus, key=lambda gpu: -gpu.bytes)
    wanted = [model for model, need in enumerate(needs) if need.gpu_bytes]
    models_on: list[list[int]] = [[] for _ in gpus]
    shared: dict[str, int] = {}

    def fits(model: int, gpu: int) -> bool:
        if not (others := models_on[gpu]):
            return needs[model].fits_any_gpu or needs[model].gpu_bytes <= gpus[gpu].bytes
        # Ray picks the GPU within a node, so a second shared one there might get two like halves.
        may_share = model not in others and shared.get(gpus[gpu].node, gpu) == gpu
        total = sum(needs[each].gpu_bytes for each in (model, *others))
        return may_share and total <= gpus[gpu].bytes

    def add(model: int, gpu: int) -> None:
        if models_on[gpu]:
            shared[gpus[gpu].node] = gpu
        models_on[gpu].append(model)

    def slot(gpu: Gpu, sharers: int) -> Slot:
        on_node = [each for each in gpus if each.node == gpu.node]
        alike = [each.name for each in on_node if each.bytes == gpu.bytes]
        cards = frozenset(alike if len(alike) < len(on_node) else ())
        is_movable = sharers == 1 and all(needs[each].gpu_bytes <= gpu.bytes for each in wanted)
        return Slot(gpu.node, 1 / sharers, cards=cards, is_movable=is_movable)

    for model in sorted(wanted[1:], key=lambda model: -needs[model].gpu_bytes):
        for _ in range(math.ceil(len(gpus) / GPUS_PER_SIDE_MODEL)):
            if fitting := [gpu for gpu in range(len(gpus)) if fits(model, gpu)]:
                best = min(fitting, key=lambda gpu: (not models_on[gpu], gpus[gpu].node in shared))
                add(model, best)
                if fits(wanted[0], best):
                    add(wanted[0], best)
    slots: list[list[Slot]] = [[] for _ in needs]
    for gpu, models in enumerate(models_on):
        if wanted and fits(wanted[0], gpu):
            add(wanted[0], gpu)
        for model in models:
            slots[model].append(slot(gpus[gpu], len(models)))
    return slots if all(slots[model] for model in wanted) else None


def place_on_cpus(memory: dict[str, float], model_bytes: int, wanted: int) -> list[str]:
    """A node for each copy of a model: as many as fit in the nodes' memory, and at least one."""
    turns = sorted(
        (copy, -size, node)
        for node, size in memory.items()
        for copy in range(min(wanted, int(MODEL_MEMORY_SHARE * size // max(model_bytes, 1))))
    )
    return [node for _, _, node in turns[:wanted]] or [max(memory, key=memory.__getitem__)]


def describe_need(gpus: list[Gpu], needs: Sequence[Need]) -> str:
    """Why `place` found no room for these models."""

    def amount(need: Need) -> str:
        size = math.ceil(need.gpu_bytes / GIB)
        return "a GPU" if need.fits_any_gpu else f"{size} GiB of GPU memory"

    each = " and ".join(f"{need.name} needs {amount(need)}" for need in needs)
    total = math.ceil(sum(need.gpu_bytes for need in needs) / GIB)
    both = f", or {total} GiB on one GPU" if len(needs) > 1 else ""
    sizes = Counter(round(gpu.bytes / GIB) for gpu in gpus)
    found = ", ".join(f"{count} of {size} GiB" for size, count in sizes.items()) or "none"
    return f"{each}{both}; the cluster's GPUs: {found}"
