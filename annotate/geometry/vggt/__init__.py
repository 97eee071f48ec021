"""The VGGT geometry back end. Torch is imported only when the network is loaded."""

from pathlib import Path
from typing import TYPE_CHECKING

from annotate.geometry.interface import Backend
from annotate.geometry.vggt.inputs import Prepared, prepare
from annotate.geometry.vggt.sizes import gpu_bytes_needed

if TYPE_CHECKING:
    from annotate.geometry.vggt.backend import VggtBackend

__all__ = ["BACKEND", "DEFAULT_WEIGHTS", "Prepared", "gpu_bytes_needed", "load", "prepare"]

DEFAULT_WEIGHTS = "facebook/VGGT-1B"


def load(
    weights: str | Path = DEFAULT_WEIGHTS, dtype: str = "auto", device: str | None = None
) -> "VggtBackend":
    """Load VGGT from a Hugging Face id or a checkpoint's path, on the GPU if there is one.

    `dtype` is that of the backbone's matrix products: "float32", "bfloat16", "float16", or "auto"
    for the fastest that the device has.
    """
    from annotate.geometry.vggt.backend import VggtBackend

    return VggtBackend(weights, dtype, device)


BACKEND = Backend(load, DEFAULT_WEIGHTS, prepare, gpu_bytes_needed)
