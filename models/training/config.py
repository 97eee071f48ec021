"""What a run was asked to do, kept with each checkpoint so that resuming cannot change it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from clipset.errors import InputError
from models.any_settings import AnySettings
from models.support.serialising import Serialisable, difference
from models.training.recipe import Recipe

CONFIG_FILE = "training.json"
# These say how far and how fast a run goes. The rest of a recipe says what it learns.
CHANGEABLE = ("steps", "micro_batch", "precision", "checkpoint_gradients", "cache_latents")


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

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.from_json((folder / CONFIG_FILE).read_bytes(), folder / CONFIG_FILE)

    def check_resumes(self, folder: Path) -> None:
        saved = self.read(folder)
        recipe = replace(saved.recipe, **{name: getattr(self.recipe, name) for name in CHANGEABLE})
        # The clips are checked against the run's record, which can name those that differ.
        asked = replace(self, data=saved.data, clips=saved.clips, excluded=saved.excluded)
        asked = replace(asked, processes=1, loss_scaling={})
        before = replace(saved, recipe=recipe, processes=1, loss_scaling={})
        if change := difference(before, asked):
            raise InputError(
                f"{folder}: was trained with {change}. Repeat its options to resume it, "
                "or give it as --start of a new run"
            )
