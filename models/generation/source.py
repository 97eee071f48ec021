"""The model to generate with, known by its settings before its weights are loaded."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from clipset.errors import InputError
from clipset.store.collection import ClipSet
from clipset.support.names import storable
from clipset.support.weights import read_checkpoint
from models.any_settings import named_settings
from models.checkpoint import find_checkpoint, load_trained, read_header
from models.interface import FamilySettings, GenerativeModel
from models.loading import load_published
from models.published import PUBLISHED, absolute_if_local
from models.support.fingerprint import fingerprint
from models.training.clips import recorded_footage
from models.training.config import CONFIG_FILE, RunConfig
from models.training.footage import UNRECORDED, TrainedFootage


@dataclass(frozen=True)
class ModelSource:
    identity: str
    """Tells it from every other model."""
    name: str
    """What a user knows it by."""
    settings: FamilySettings
    load: Callable[[], GenerativeModel]
    config: RunConfig | None = None
    """Of the run that trained it, if its checkpoint is still there."""
    checkpoint: Path | None = None
    """The folder that its weights lie in."""

    def footage(self, clips: ClipSet) -> TrainedFootage:
        """What it was trained on, as far as that is known."""
        return recorded_footage(self.checkpoint, clips) if self.checkpoint else UNRECORDED


def model_source(name_or_path: str | Path, weights: str | None) -> ModelSource:
    """A run or a checkpoint; where there is no such path, a published model."""
    name, path = str(name_or_path), Path(name_or_path)
    if not path.exists():
        if name not in PUBLISHED:
            raise InputError(
                f"{name}: no such run or checkpoint, nor one of {', '.join(PUBLISHED)}"
            )
        identity = f"{name} from {absolute_if_local(weights) or PUBLISHED[name][0]}"
        return ModelSource(
            identity, identity, named_settings(name), partial(load_published, name, weights)
        )
    file = find_checkpoint(path)
    header = read_header(file)
    return ModelSource(
        f"step {header.step} ({fingerprint(read_checkpoint(file))})",
        f"step {header.step} of {storable(name)}",
        header.settings,
        partial(load_trained, file, weights),
        RunConfig.read(file.parent) if file.with_name(CONFIG_FILE).exists() else None,
        file.parent,
    )
