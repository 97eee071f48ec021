"""The layers that come with c2v. Each is a line of `LAYERS`, after those that it reads.

Its module has `layer(model)`, and `check_model(model)` to refuse one that the user names.
"""

import json
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from clipset.errors import InputError
from clipset.store.folder import DatasetFolder
from clipset.store.own_layers import refuse_foreign
from clipset.support.text import read_json

if TYPE_CHECKING:
    from annotate.layers import Layer

LAYERS = {
    "masks": "annotate.own_layers.masks",
    "segments": "annotate.own_layers.segments",
    "metres": "annotate.own_layers.metres",
}


def own_layer(name: str, dataset: DatasetFolder, model: str | None = None) -> "Layer":
    """Without a `model`, it has the one that this dataset's layer was begun with."""
    refuse_foreign(dataset, name)
    module = import_module(LAYERS[name])
    if model:
        module.check_model(model)
    model = model or chosen_models(dataset).get(name)
    return module.layer(model and _absolute(model))


def chosen_models(dataset: DatasetFolder) -> dict[str, str | None]:
    """By layer, the model that later runs go on with, or None if there is to be none."""
    try:
        models = read_json(dataset.layer_models)
    except FileNotFoundError:
        return {}
    if not isinstance(models, dict) or not all(isinstance(m, str | None) for m in models.values()):
        raise InputError(f"{dataset.layer_models}: not a model for each layer; delete it")
    return models


def choose_model(dataset: DatasetFolder, name: str, model: str | None) -> None:
    """The dataset's lock must be held."""
    models = chosen_models(dataset) | {name: model and _absolute(model)}
    dataset.write(dataset.layer_models, json.dumps(models, indent=2) + "\n")


def model_version(model: str) -> str:
    """Layers get published: a local model's name goes into them, its user's folders do not."""
    return Path(model).name if Path(model).is_absolute() else model


def _absolute(model: str) -> str:
    """Workers have another working directory."""
    path = Path(model).expanduser()
    return str(path.resolve()) if path.exists() else model
