"""Making a layer on Ray, from a function of each clip or from a model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from annotate import own_layers, plugins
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
    applies: Callable[[Any], bool] | None = None
    """Says quickly whether a clip is to have the layer. By default all are."""


def add_layer(
    dataset: str | Location,
    layer: Layer | str,
    redo: bool = False,
    placement: Placement | None = None,
    model: str | None = None,
    sensor_depth: str | Path | None = None,
) -> int:
    """Compute a layer for the clips that lack it, and return how many those were.

    Args:
        dataset: The folder or URL that `c2v annotate` wrote.
        layer: A `Layer`, MODULE:NAME, or one of c2v's own: "metres", "masks" or "segments".
        redo: Delete what the layer holds first.
        placement: Where a model may run, and how long a clip may take.
        model: For one of c2v's own, a Hugging Face id or a model's folder.
        sensor_depth: For "metres" in place of a model, the input that has a sensor's depth.
    """
    from annotate.execution.layer_job import run_layer_job
    from annotate.own_layers.sensor import sensor_layer
    from clipset.store.collection import existing_dataset, open_some_clips
    from clipset.store.own_layers import METRES, SENSOR

    folder, placement = existing_dataset(dataset), placement or Placement()
    if sensor_depth:
        if layer != METRES or model:
            raise InputError("--sensor-depth is for the layer metres, in place of --model")
        own = sensor_layer(Path(sensor_depth), open_some_clips(dataset, None))
        return run_layer_job(folder, own, redo, placement)
    if isinstance(layer, str) and layer in own_layers.LAYERS:
        own = own_layers.own_layer(layer, folder, model)
        return run_layer_job(folder, own, redo, placement, model)
    found = plugins.find(layer, own_layers.LAYERS, "layer") if isinstance(layer, str) else layer
    if not isinstance(found, Layer):
        raise InputError(f"{layer} is not an annotate.Layer")
    if found.name in (*own_layers.LAYERS, SENSOR):
        raise InputError(f"{found.name} is a layer of c2v's own; rename yours")
    if model:
        raise InputError("--model is for c2v's own layers; yours loads its model itself")
    return run_layer_job(folder, found, redo, placement)
