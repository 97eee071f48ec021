"""What the network and the captioner ask of a cluster."""

from pathlib import Path

from annotate import captions
from annotate.execution.placement import GIB, Need
from annotate.geometry.backends import find_backend
from annotate.settings import Settings
from clipset.support.names import is_link

# Up to this much, as for SmolVLM2, a CPU is quick enough.
SMALL_MODEL_BYTES = 5 * GIB
# A network that states no size is given this much of a GPU that it shares.
UNKNOWN_NETWORK_BYTES = 32 * GIB


def caption_needs(captioner: str) -> list[Need]:
    if captioner == "none":
        return []
    return [sized_need(captioner, captions.gpu_bytes_needed(captioner), is_link(captioner))]


def network_needs(settings: Settings) -> list[Need]:
    backend = find_backend(settings.geometry)
    if not backend.load:
        return []
    name = settings.geometry_weights or backend.default_weights or settings.geometry
    if not backend.gpu_bytes:
        return [Need(name, UNKNOWN_NETWORK_BYTES, fits_any_gpu=True, one_cpu_copy=True)]
    return [sized_need(name, backend.gpu_bytes(settings.chunk_frames), one_cpu_copy=True)]


def sized_need(name: str, size: int, one_cpu_copy: bool) -> Need:
    requires_gpu = size > SMALL_MODEL_BYTES and not is_local(name)
    return Need(name, size, requires_gpu, one_cpu_copy=one_cpu_copy)


def is_local(name: str) -> bool:
    return name != "none" and not is_link(name) and Path(name).expanduser().exists()
