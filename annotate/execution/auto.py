"""What `auto` means on given GPUs: the best geometry that fits, then the best captioner."""

from dataclasses import dataclass, replace

from annotate import captions
from annotate.execution.needs import SMALL_MODEL_BYTES, caption_needs, network_needs
from annotate.execution.placement import Gpu, Need, describe_need, place
from annotate.geometry.backends import WITH_GPU, WITHOUT_GPU
from annotate.settings import Settings


@dataclass(frozen=True)
class Pair:
    geometry: str
    captioner: str
    needs: list[Need]
    """Of those that would be too slow on a CPU."""


def candidates(settings: Settings) -> list[Pair]:
    """The best first. The last needs no GPU for what `auto` chose."""
    geometries = [WITH_GPU, WITHOUT_GPU] if settings.geometry == "auto" else [settings.geometry]
    captioners = [settings.captioner]
    if settings.captioner == "auto":
        captioners = [captions.NVILA_15B, captions.NVILA_8B, captions.SMOLVLM]
    large = {
        name: [need for need in caption_needs(name) if need.gpu_bytes > SMALL_MODEL_BYTES]
        for name in captioners
    }
    return [
        Pair(geometry, name, network_needs(replace(settings, geometry=geometry)) + large[name])
        for geometry in geometries
        for name in captioners
    ]


def best_that_fits(pairs: list[Pair], gpus: list[Gpu]) -> Pair:
    return next((pair for pair in pairs if place(gpus, pair.needs) is not None), pairs[-1])


def explain(chosen: Pair, pairs: list[Pair], gpus: list[Gpu]) -> list[str]:
    """A sentence for each model that `auto` chose: what the next better one lacks."""
    lines = []
    for role, alike in (
        ("geometry", [pair for pair in pairs if pair.captioner == pairs[-1].captioner]),
        ("captioner", [pair for pair in pairs if pair.geometry == chosen.geometry]),
    ):
        names = [getattr(pair, role) for pair in alike]
        if len(names) > 1:
            rank = names.index(getattr(chosen, role))
            why = describe_need(gpus, alike[rank - 1].needs) if rank else "the GPUs hold it"
            lines.append(f"The {role} is {names[rank]}, since {why}.")
    return lines
