"""From a captioner's name to the captioner, or to the memory that it will need."""

import json
import math
from pathlib import Path

from annotate.captions.interface import Captioner
from annotate.captions.server import ServerCaptioner
from clipset.errors import InputError
from clipset.support.names import is_link
from clipset.support.weights import (
    check_hub_id,
    fetch_weights,
    first_line,
    read_shapes,
    unavailable,
)

NVILA_15B = "Efficient-Large-Model/NVILA-15B-hf"
NVILA_8B = "Efficient-Large-Model/NVILA-8B-hf"
SMOLVLM = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"

_FORMATS = ("model*.safetensors", "pytorch_model*.bin")
_SETTINGS_AND_VOCABULARY = ("*.json", "*.jinja", "*.txt", "*.model")
# Known beforehand, so that choosing a default asks nothing of the network.
_PARAMETERS = {NVILA_15B: 15.3e9, NVILA_8B: 8.1e9, SMOLVLM: 0.26e9}
# 16-bit weights, and 15% more for a batch's attention cache, which grows with the model.
_BYTES_PER_PARAMETER = 2 * 1.15
_WORKING_BYTES = 2.5e9  # The CUDA context and a batch's activations.


def fetch_captioner(name: str) -> Path:
    return fetch_weights(name, _FORMATS, beside=_SETTINGS_AND_VOCABULARY)


def load_captioner(name: str) -> Captioner:
    """The captioner for a Hugging Face id, a model's folder or an OpenAI-compatible server."""
    if is_link(name):
        return ServerCaptioner(name)
    folder = fetch_captioner(name)
    if not (folder / "config.json").is_file():
        raise InputError(f"{name}: not a model's folder: it has no config.json")
    try:
        return _load_from(folder)
    except InputError:
        raise
    except Exception as error:  # Damaged files fail in as many ways as there are libraries.
        raise InputError(f"{name}: cannot be loaded as a captioner: {first_line(error)}") from error


def _load_from(folder: Path) -> Captioner:
    from transformers.utils import logging

    from clipset.support.devices import default_device, fastest_dtype

    logging.disable_progress_bar()  # It would garble the run's own output.
    device = default_device()
    if json.loads((folder / "config.json").read_bytes()).get("model_type") == "nvila":
        from annotate.captions.nvila import NvilaCaptioner

        return NvilaCaptioner(folder, device, fastest_dtype(device))
    from annotate.captions.video_text import VideoTextCaptioner

    return VideoTextCaptioner(folder, device, fastest_dtype(device))


def gpu_bytes_needed(name: str) -> int:
    """An estimate from the number of parameters, for which no weights are downloaded."""
    if is_link(name):
        return 0
    parameters = _PARAMETERS.get(name) or _count_parameters(name)
    return int(parameters * _BYTES_PER_PARAMETER + _WORKING_BYTES)


def _count_parameters(name: str) -> int:
    from huggingface_hub import errors, get_safetensors_metadata

    try:
        folder = fetch_weights(name, _FORMATS, download=False)
    except InputError:
        check_hub_id(name)
        try:
            return sum(get_safetensors_metadata(name).parameter_count.values())
        except errors.NotASafetensorsRepoError:
            folder = fetch_weights(name, _FORMATS)
        except (OSError, errors.HTTPError) as error:
            raise unavailable(name, error) from error
    if shapes := read_shapes(folder):
        return sum(math.prod(shape) for shape in shapes.values())
    return sum(file.stat().st_size for file in folder.glob("*.bin")) // 2  # If 16-bit; else fewer.
