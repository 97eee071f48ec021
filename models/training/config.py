"""What a run was asked to do, kept with each checkpoint so that resuming cannot change it."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from clipset.errors import InputError
from clipset.support.options import flag
from models.any_settings import AnySettings
from models.support.serialising import Serialisable, difference
from models.training.options import TrainOptions
from models.training.recipe import Recipe

CONFIG_FILE = "training.json"
# These say how far and how fast a run goes. The rest of a recipe says what it learns.
CHANGEABLE = (
    "steps", "micro_batch", "precision", "checkpoint_gradients", "cache_latents",
    "average_decay", "validation_windows",
)  # fmt: skip
# These tell how a checkpoint came about. The clips are checked against the run's record instead.
_RECORDS = (
    "data", "clips", "excluded", "processes", "loss_scaling", "validation_clips", "is_averaged",
)  # fmt: skip
_MODEL_OPTIONS = {"model.trained_parts": "parts", "model.motion_caption": "motion_caption"}


@dataclass(frozen=True)
class RunConfig(Serialisable):
    model: AnySettings
    recipe: Recipe
    start: str
    data: str
    """Where the dataset was when the checkpoint was saved."""
    subset: str | None
    clips: str
    """A fingerprint of the clips, on which the order of samples depends."""
    processes: int = 1
    loss_scaling: dict[str, Any] = field(default_factory=dict)
    excluded: tuple[str, ...] = ()
    """The entries of --exclude."""
    test_share: float = 0.0
    """Of an undivided dataset's videos, the share that was held out."""
    validation_clips: tuple[str, ...] | None = None
    """Their ids, once they have been chosen."""
    is_averaged: bool = False
    """Whether the model's file holds an average, and another the weights that go on learning."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.from_json((folder / CONFIG_FILE).read_bytes(), folder / CONFIG_FILE)

    def check_resumes(self, folder: Path) -> None:
        saved = self.read(folder)
        recipe = replace(saved.recipe, **{name: getattr(self.recipe, name) for name in CHANGEABLE})
        asked = replace(self, **{name: getattr(saved, name) for name in _RECORDS})
        if change := difference(replace(saved, recipe=recipe), asked, _option_behind):
            if "--" not in change:
                change = f"another --model or --preset ({change})"
            raise InputError(
                f"{folder}: was trained with {change}. Repeat its options to resume it, "
                "or give it as --start of a new run"
            )


def _option_behind(path: str) -> str:
    """Such as --seed for "recipe.seed". What no option sets by itself is named by its path."""
    name = _MODEL_OPTIONS.get(path, path.removeprefix("recipe."))
    return flag(name) if name in (each.name for each in fields(TrainOptions)) else path


def with_test_part(subset: str | None) -> str | None:
    """The subset whose test part goes with a run on this one."""
    return subset and subset.removesuffix("/train")
