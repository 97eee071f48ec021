"""Cameras, depth and captions for videos. Ray and torch are imported when they are needed."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from annotate.geometry.backends import find_backend
from annotate.geometry.interface import Backend, Geometry, GeometryError
from annotate.layers import Layer, add_layer
from annotate.settings import Placement, Settings

if TYPE_CHECKING:
    from annotate.summary import Summary
    from clipset.store.storage import Location

__all__ = [
    "Backend",
    "Geometry",
    "GeometryError",
    "Layer",
    "Placement",
    "Settings",
    "add_layer",
    "load_geometry",
    "run",
]


def run(
    input: "str | Location", output: "str | Location", settings: Settings | None = None
) -> "Summary":
    """Annotate the clips in a file or below a folder, or resume doing so, as `c2v annotate` does.

    Args:
        input: A video, a pose file, a manifest, or a folder or URL with footage below it.
        output: The folder or URL of the dataset, which is made or added to.
        settings: The command's options. By default the models are chosen to fit the GPUs.

    Returns:
        A summary of what was stored and rejected, which prints as the command's does.

    Example:
        >>> print(annotate.run("videos", "dataset", annotate.Settings(geometry="sfm", limit=20)))
    """
    from annotate.job import run_job

    return run_job(input, output, settings or Settings())


def load_geometry(
    name: str, weights: str | Path | None = None, dtype: str = "auto", device: str | None = None
) -> Callable[..., Geometry]:
    """Load a geometry back end, to call on frames in this process without Ray.

    Args:
        name: "vggt", "sfm", or MODULE:NAME for your own.
        weights: A Hugging Face id or a checkpoint's path, for a network.
        dtype: A network's precision: "float32", "bfloat16", "float16", or "auto" for the fastest.
        device: Where a network runs, as torch names it. By default that is a GPU if there is one.

    Returns:
        A function `backend(frames, intrinsics=None)` that returns a `Geometry`, with OpenCV's axes
        and a unit of length of its own, or raises `GeometryError`. Frames are (T, H, W, 3) uint8
        RGB, and known intrinsics are (T, 3, 3), divided by width and height. A network sees all
        frames at once and is not refined; "sfm" goes through all the stages of `c2v annotate`.

    Example:
        >>> depth = annotate.load_geometry("vggt", weights="model.pt")(frames).depth
    """
    from annotate.geometry.networks import Network

    backend = find_backend(name, weights is not None, for_workers=False)
    if backend.load:
        return Network(name, backend, str(weights) if weights else None, dtype, device)
    from annotate.in_memory import find_geometry

    return partial(find_geometry, backend)
