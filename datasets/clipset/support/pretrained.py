"""Loading an image model of transformers strictly, and without any code that comes with it."""

from pathlib import Path
from typing import Any

from clipset.errors import InputError
from clipset.support.text import read_json
from clipset.support.weights import fetch_weights, first_line


def read_config(name: str) -> dict[str, Any]:
    """The configuration of a Hugging Face id or a folder, downloaded with its weights."""
    path = fetch_pretrained(name) / "config.json"
    if not path.is_file() or not isinstance(config := read_json(path), dict):
        raise InputError(f"{name}: not a model's folder: it has no config.json")
    return config


def load_pretrained(
    name: str, model_class: Any, processor_class: Any, **options: Any
) -> tuple[Any, Any]:
    """The model, in float32 and on a GPU if there is one, and its processor."""
    import torch
    from transformers.utils import logging

    from clipset.support.devices import default_device

    logging.disable_progress_bar()
    folder = fetch_pretrained(name)
    try:
        processor = processor_class.from_pretrained(folder, trust_remote_code=False)
        model, report = model_class.from_pretrained(
            folder,
            dtype=torch.float32,
            trust_remote_code=False,
            use_safetensors=True,
            output_loading_info=True,
            **options,
        )
    except Exception as error:  # Damaged files fail in as many ways as there are libraries.
        raise InputError(f"{name}: cannot be loaded: {first_line(error)}") from error
    if missing := sorted(report["missing_keys"]):  # transformers has filled them at random.
        raise InputError(f"{name}: {len(missing)} tensors are missing ({missing[0]})")
    return model.to(default_device()), processor


def fetch_pretrained(name: str) -> Path:
    return fetch_weights(name, beside=("*.json",))
