"""A run's checkpoints: the model, and beside it all that resuming needs."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from lightning.fabric import Fabric
from safetensors.torch import save_file
from torch import Tensor

from clipset.store.storage.files import writing_whole
from clipset.support.weights import read_checkpoint
from models.checkpoint import (
    MODEL_FILE,
    UNAVERAGED_FILE,
    TrainableModel,
    read_copies,
    saved_steps,
    step_folder,
)
from models.training.config import CONFIG_FILE, RunConfig
from models.training.footage import FOOTAGE_FILE, TrainedFootage
from models.training.optimisation import Optimisation

UNFINISHED = ".unfinished"


@dataclass(frozen=True)
class Checkpointer:
    fabric: Fabric
    run: Path
    config: RunConfig
    footage: TrainedFootage
    trainable: TrainableModel
    optimisation: Optimisation
    keep: int

    def save(self, step: int) -> None:
        """Every process calls this. The step's folder appears whole, and only then do older go."""
        folder, rank = step_folder(self.run, step), self.fabric.global_rank
        unfinished = folder.with_name(UNFINISHED)
        if rank == 0 and unfinished.exists():
            shutil.rmtree(unfinished)
        self.fabric.barrier()
        with writing_whole(_moments_file(unfinished, rank)) as partial:
            save_file(self.optimisation.moments(), partial)
        weights, average = self.trainable.own_tensors(), self.optimisation.average.tensors
        self._save_model(unfinished / MODEL_FILE, step, weights | average)
        if average:
            self._save_model(unfinished / UNAVERAGED_FILE, step, weights)
        self.fabric.barrier()
        if rank != 0:
            return
        self.footage.save(unfinished / FOOTAGE_FILE)
        scaling, processes = self.optimisation.loss_scaling(), self.fabric.world_size
        with writing_whole(unfinished / CONFIG_FILE) as partial:
            config = replace(self.config, loss_scaling=scaling, processes=processes)
            config = replace(config, is_averaged=bool(average))
            partial.write_text(config.to_json(), encoding="utf-8")
        unfinished.rename(folder)
        for old in saved_steps(self.run)[: -self.keep]:
            # Under its own name, a folder that a kill left half deleted would pass for a step.
            shutil.rmtree(step_folder(self.run, old).rename(unfinished))

    def restore(self, step: int) -> None:
        folder = step_folder(self.run, step)
        saved = RunConfig.read(folder)
        moments: dict[str, Tensor] = {}
        for rank in range(saved.processes):
            moments |= read_copies(_moments_file(folder, rank))
        self.optimisation.restore(moments, saved.loss_scaling)
        # A run that kept no average starts one from its weights.
        self.optimisation.average.restore(
            read_checkpoint(folder / MODEL_FILE), self.optimisation.placement
        )

    def _save_model(self, path: Path, step: int, tensors: Mapping[str, Tensor]) -> None:
        kept = {}
        for name, tensor in tensors.items():
            whole = self.optimisation.placement.whole(name, tensor)
            if self.fabric.is_global_zero:
                kept[name] = whole.cpu()
        if self.fabric.is_global_zero:
            self.trainable.save(path, step, kept)


def learning_weights(folder: Path) -> Path:
    """The file of a step's folder from which training goes on."""
    return folder / (UNAVERAGED_FILE if RunConfig.read(folder).is_averaged else MODEL_FILE)


def _moments_file(folder: Path, rank: int) -> Path:
    return folder / f"optimizer-{rank}.safetensors"
