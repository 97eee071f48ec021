"""What the commands ask of a model family. docs/guides/extend.md shows how to add one."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Generic, TypeVar

from torch import Tensor

from clipset.errors import InputError
from models.interface import FamilySettings, GenerativeModel
from models.training.options import TrainOptions
from models.training.recipe import Recipe

SCRATCH = "scratch"
S = TypeVar("S", bound=FamilySettings)


class Family(ABC, Generic[S]):
    """Models that share a class of settings. `models.families.FAMILIES` lists them."""

    settings_type: type[S]
    names: Collection[str]
    """What `--model` may be."""
    options: Collection[str] = ()
    """Those of `models.training.options.FAMILY_OPTIONS` that it takes. The others are refused."""

    @abstractmethod
    def settings(self, name: str, preset: str) -> S:
        """Return the settings of one of `names`, at the size "thesis", "tiny" or "miniature"."""

    @abstractmethod
    def build(self, settings: S) -> GenerativeModel:
        """Return a model with random weights. Its `state_dict` must hold all its tensors."""

    @abstractmethod
    def recipe(self, settings: S, preset: str) -> Recipe:
        """Return how the model is trained, unless the user's options say otherwise."""

    def start(self, settings: S, asked: str | None) -> str:
        """Return `SCRATCH` or the published model to start from, given what the user asked."""
        if asked and asked != SCRATCH:
            raise InputError(f"--start {asked}: shares no weights with {settings.architecture}")
        return SCRATCH

    def with_motion_caption(self, settings: S) -> S:
        """Return settings whose `needs.motion_caption` is true, if the model reads captions."""
        raise InputError("--motion-caption: this model reads no captions")

    def pretrained(self, settings: S, name: str | None, weights: str | None) -> dict[str, Tensor]:
        """Load the published model `name`, or else what even a run from scratch starts with."""
        return {}

    def extra_tensors(self, settings: S, options: TrainOptions, is_new: bool) -> dict[str, Tensor]:
        """Load tensors for checkpoints to keep. `is_new` is false after an earlier run."""
        return {}
