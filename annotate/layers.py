"""Making a layer on Ray, from a function of each clip or from a model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from annotate import plugins
from annotate.settings import Placement
from clipset.errors import InputError
from clipset.store.storage import Location


@dataclass(frozen=True)
class Layer:
    """Describes how to compute further annotations of a clip.

    Example:
        >>> darkness = Layer("darkness", lambda clip: {"share": (clip.frames() < 16).mean()})
    """

    name: str
    """It is stored under this name, of lower-case letters, digits and underscores."""
    compute: Callable[..., Mapping[str, Any]]
    """Takes a `clipset.Clip`, after the model if there is one, and returns results by name.
    Each is a number, a text, a list, an array, a tensor or None."""
    load_model: Callable[[], Any] | None = None
    """Called once in each process that keeps a model."""
    model_gib: float = 1.0
    """The memory that the model needs while it runs. It runs on GPUs that have so much."""
    per_frame: tuple[str, ...] = ()
    """The results that have an entry for each frame. Training samples take those of their own."""
    maps: tuple[str, ...] = ()
    """The results of shape (frame, height, width, ...) that cover the frames' field of view.
    Training samples crop them as they do depth."""
    version: str = ""
    """Change it when the results change, so that two kinds are never mixed in one layer."""


LAYERS: dict[str, Layer] = {}
"""Those that `c2v layer` knows by name."""


def add_layer(
    dataset: str | Location,
    layer: Layer | str,
    redo: bool = False,
    placement: Placement | None = None,
) -> int:
    """Compute a layer for the clips that lack it, and return how many those were.

    Args:
        dataset: The folder or URL that `c2v annotate` wrote.
        layer: A `Layer`, its name in `LAYERS`, or MODULE:NAME.
        redo: Delete what the layer holds first.
        placement: Where a model may run, and how long a clip may take.
    """
    from annotate.execution.layer_job import run_layer_job

    found = plugins.find(layer, LAYERS, "layer") if isinstance(layer, str) else layer
    if not isinstance(found, Layer):
        raise InputError(f"{layer} is not an annotate.Layer")
    return run_layer_job(dataset, found, redo, placement or Placement())
