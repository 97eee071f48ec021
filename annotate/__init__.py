"""Cameras, depth and captions for videos. Ray and torch are imported when they are needed."""

from pathlib import Path
from typing import TYPE_CHECKING

from annotate.layers import Layer, add_layer
from annotate.settings import Placement, Settings
from clipset.errors import InputError

if TYPE_CHECKING:
    from annotate.geometry.interface import Backend
    from annotate.summary import Summary
    from clipset.storage import Location

__all__ = ["Layer", "Placement", "Settings", "add_layer", "load_geometry", "run"]


def run(
    input: "str | Location", output: "str | Location", settings: Settings | None = None
) -> "Summary":
    """Annotate the clips in a file or below a folder, or resume doing so: `c2v annotate`."""
    from annotate.job import run_job

    return run_job(input, output, settings or Settings())


def load_geometry(
    name: str, weights: str | Path | None = None, dtype: str = "auto", device: str | None = None
) -> "Backend":
    """The back end "vggt" or "sfm", to call on frames in this process."""
    if name == "vggt":
        from annotate.geometry import vggt

        return vggt.load(weights or vggt.DEFAULT_WEIGHTS, dtype, device)
    if name != "sfm":
        raise InputError(f"no geometry back end is named {name!r}; there are vggt and sfm")
    if weights is not None:
        raise InputError("the sfm back end has no weights")
    from annotate.geometry.sfm import SfmBackend

    return SfmBackend()
