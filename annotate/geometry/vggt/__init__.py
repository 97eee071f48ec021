"""The VGGT geometry back end. Torch is imported only when the network is loaded."""

from pathlib import Path
from typing import TYPE_CHECKING

from annotate.geometry.vggt.inputs import Prepared, prepare
from annotate.geometry.vggt.sizes import gpu_bytes_needed

if TYPE_CHECKING:
    from annotate.geometry.vggt.backend import VggtBackend

__all__ = ["DEFAULT_WEIGHTS", "MIN_OVERLAP", "Prepared", "gpu_bytes_needed", "load", "prepare"]

DEFAULT_WEIGHTS = "facebook/VGGT-1B"
MIN_OVERLAP = 4  # Thesis section 4.2.2.


def load(
    weights: str | Path = DEFAULT_WEIGHTS, dtype: str = "auto", device: str | None = None
) -> "VggtBackend":
    """The back end for a Hugging Face id or a checkpoint's path, on the GPU if there is one.

    `dtype` is that of the backbone's matrix products: "float32", "bfloat16", "float16", or "auto"
    for the fastest that the device has.
    """
    from annotate.geometry.vggt.backend import VggtBackend

    return VggtBackend(weights, dtype, device)
