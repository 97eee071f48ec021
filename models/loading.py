"""Models with their weights: a published one, or a new one to train."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor, nn

from clipset.errors import InputError
from clipset.support.weights import check_tensors, read_checkpoint, shapes_of
from models.interface import GenerativeModel
from models.networks.autoencoder import Autoencoder
from models.presets import model_settings
from models.published import AUTOENCODER, PUBLISHED, find_checkpoint
from models.settings import ModelSettings
from models.video_diffusion import VideoDiffusion
from models.video_diffusion.published_names import AUTOENCODER_ATTENTION, from_published, rename

Model = TypeVar("Model", bound=GenerativeModel)


def load_published(
    name: str,
    weights: str | Path | None = None,
    *,
    base_weights: str | Path | None = None,
    settings: ModelSettings | None = None,
    device: torch.device | str = "cpu",
    dtype: torch.dtype = torch.float32,
) -> VideoDiffusion:
    """Load a published model, ready to sample: `load_published("cami2v", device="cuda")`.

    `weights` is another hub id, a folder or a file. A checkpoint that holds only what was trained
    is laid over DynamiCrafter's, which `base_weights` locates in the same way.
    """
    if name not in PUBLISHED:
        raise InputError(f"{name}: has no published checkpoint; {', '.join(PUBLISHED)} have")
    settings = settings or model_settings(name)
    path = find_checkpoint(weights, *PUBLISHED[name])
    tensors = from_published(read_checkpoint(path), settings)
    if name != "dynamicrafter" and not any(key.startswith("autoencoder.") for key in tensors):
        base = read_checkpoint(find_checkpoint(base_weights, *PUBLISHED["dynamicrafter"]))
        tensors = from_published(base, settings) | tensors
    with torch.device("meta"):
        model = VideoDiffusion(settings)
    assign_tensors(model, tensors, path)
    model.train_only(settings.trained_parts)
    return model.to(device, dtype).eval()


def start_from(model: VideoDiffusion, base: VideoDiffusion) -> VideoDiffusion:
    """Give a new `model` all of `base`'s tensors, uncopied, and freeze what it does not train."""
    return start_with(model, base.state_dict(), Path("the base model"))


def start_with(model: Model, tensors: Mapping[str, Tensor], source: Path) -> Model:
    """As `start_from`, given the base's tensors and a name for them."""
    assign_tensors(model, {**model.state_dict(), **model.inherited(tensors), **tensors}, source)
    model.train_only(model.settings.trained_parts)
    return model


def start_from_scratch(
    model: VideoDiffusion, autoencoder: str | Path | None = None
) -> VideoDiffusion:
    """Give a new `model` the pretrained autoencoder, the one part that it cannot learn."""
    if model.settings.clip:
        raise InputError(
            "a model with CLIP must start from a published checkpoint, such as "
            f"https://huggingface.co/{PUBLISHED['dynamicrafter'][0]}"
        )
    load_autoencoder(model.autoencoder, autoencoder)
    model.train_only(model.settings.trained_parts)
    return model


def load_autoencoder(autoencoder: Autoencoder, weights: str | Path | None = None) -> Autoencoder:
    """Fill an autoencoder from a hub id, folder or file in diffusers' format."""
    path = find_checkpoint(weights, *AUTOENCODER)
    tensors = {rename(name, AUTOENCODER_ATTENTION): x for name, x in read_checkpoint(path).items()}
    assign_tensors(autoencoder.network, tensors, path)
    return autoencoder.float()


def assign_tensors(module: nn.Module, tensors: Mapping[str, Tensor], source: Path) -> None:
    """Make `tensors` the module's own, if they are exactly those that it needs."""
    check_tensors(shapes_of(tensors), shapes_of(module.state_dict()), source)
    module.load_state_dict(tensors, assign=True)
