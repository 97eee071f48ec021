"""A trained model as one safetensors file. docs/reference/checkpoints.md defines the format."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from clipset.errors import InputError
from clipset.store.storage.files import writing_whole
from clipset.support.weights import first_line, read_checkpoint
from models.any_settings import AnySettings
from models.building import build_model
from models.families import family_of
from models.interface import GenerativeModel
from models.loading import assign_tensors
from models.support.fingerprint import fingerprint
from models.support.serialising import Serialisable

FORMAT_VERSION = 1
HEADER_KEY = "c2v"
MODEL_FILE = "model.safetensors"
UNAVERAGED_FILE = "unaveraged.safetensors"


@dataclass(frozen=True)
class PretrainedWeights(Serialisable):
    """The downloaded weights beneath a trained model, which its checkpoints need not repeat."""

    published: str | None
    """A published model's name, or None for what a run from scratch starts with."""
    weights: str | None
    """A hub id or an absolute path, in place of the usual source."""
    settings: AnySettings
    """Those of the model that the weights are for."""

    def tensors(self) -> dict[str, Tensor]:
        return family_of(self.settings).pretrained(self.settings, self.published, self.weights)


@dataclass(frozen=True)
class Header(Serialisable):
    version: int
    architecture: str
    settings: AnySettings
    step: int
    origin: PretrainedWeights | None
    """None where the file holds every tensor."""
    borrowed_fingerprint: str
    """Of the tensors that the file leaves to `origin`."""


@dataclass
class TrainableModel:
    """A model, and which of its tensors are still those of its origin."""

    model: GenerativeModel
    origin: PretrainedWeights | None
    borrowed: Collection[str]
    borrowed_fingerprint: str = field(init=False)
    """Taken at once, since training may keep those tensors in fewer bits."""

    def __post_init__(self) -> None:
        tensors = self.model.state_dict()
        self.borrowed_fingerprint = fingerprint({name: tensors[name] for name in self.borrowed})

    def own_tensors(self) -> dict[str, Tensor]:
        return {name: x for name, x in self.model.state_dict().items() if name not in self.borrowed}

    def save(self, path: Path, step: int, own: Mapping[str, Tensor]) -> None:
        """`own` holds the values to save for `own_tensors`, such as their average."""
        settings = self.model.settings
        header = Header(
            FORMAT_VERSION,
            settings.architecture,
            settings,
            step,
            self.origin,
            self.borrowed_fingerprint,
        )
        with writing_whole(path) as partial:
            tensors = {name: tensor.cpu().contiguous() for name, tensor in own.items()}
            save_file(tensors, partial, {HEADER_KEY: header.to_json()})


def load_trainable(path: Path, weights: str | None = None) -> TrainableModel:
    """From a checkpoint's file. `weights` says where its origin's are now, if they have moved."""
    header, own = read_header(path), read_copies(path)
    origin, borrowed = header.origin, {}
    if origin:
        origin = replace(origin, weights=weights or origin.weights)
        borrowed = {name: tensor for name, tensor in origin.tensors().items() if name not in own}
    elif weights:
        raise InputError(f"--weights: {path} holds all of its own")
    with torch.device("meta"):
        model = build_model(header.settings)
    assign_tensors(model, borrowed | own, path)
    trainable = TrainableModel(model.eval(), origin, set(borrowed))
    if origin and trainable.borrowed_fingerprint != header.borrowed_fingerprint:
        source = origin.weights or f"the published {origin.published or 'autoencoder'}"
        raise InputError(f"{path}: was trained on other frozen weights than those of {source}")
    model.train_only(header.settings.trained_parts)
    return trainable


def load_trained(run_or_checkpoint: str | Path, weights: str | None = None) -> GenerativeModel:
    """Load a checkpoint's model, or that of a run's latest one: `load_trained("runs/tiny")`.

    It is on the CPU, in evaluation mode. `weights` says where its frozen weights are now.
    """
    return load_trainable(find_checkpoint(Path(run_or_checkpoint)), weights).model


def read_copies(path: Path) -> dict[str, Tensor]:
    """Not mapped: the file may be pruned, and its alignment would change how sums round."""
    return {name: tensor.clone() for name, tensor in read_checkpoint(path).items()}


def read_header(path: Path) -> Header:
    try:
        with safe_open(path, "numpy") as file:
            text = (file.metadata() or {})[HEADER_KEY]
        version = json.loads(text)["version"]
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path}: not a whole safetensors file: {first_line(error)}") from error
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{path}: not a checkpoint that c2v train wrote") from None
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path}: has format version {version}, and this c2v reads {FORMAT_VERSION}; update it"
        )
    return Header.from_json(text, path)


def step_folder(run: Path, step: int) -> Path:
    return run / "checkpoints" / f"step-{step:08d}"


def saved_steps(run: Path) -> list[int]:
    """In rising order."""
    matches = (re.fullmatch(r"step-(\d{8})", path.name) for path in run.glob("checkpoints/*"))
    return sorted(int(match[1]) for match in matches if match)


def find_checkpoint(path: Path) -> Path:
    """The model's file, given itself, its step's folder, or a run, whose latest step is taken."""
    if steps := saved_steps(path):
        path = step_folder(path, steps[-1])
    file = path / MODEL_FILE if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"{path}: neither a checkpoint nor a run of c2v train that has saved one")
    return file
