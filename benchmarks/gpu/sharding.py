"""A miniature's step with `--shard-weights`, against the same step with whole weights."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from lightning.fabric import Fabric
from torch import distributed

from benchmarks.generation import room_batch
from benchmarks.gpu.checks import Check, within
from benchmarks.gpu.video_models import first_step, optimisation_of, seeded_model
from benchmarks.measuring import ON_GPU
from models.interface import GenerativeModel
from models.support.processes import join_on_loopback, processes
from models.training.placement import Placement, Replicated
from models.training.recipe import Recipe
from models.training.sharding import Sharded

RECIPE = Recipe(precision="16-mixed" if ON_GPU else "32-true", learning_rate=1e-3)
TOLERANCE = 0.05 if ON_GPU else 1e-3  # In float16 the two round at different places.


def check_sharding() -> Check:
    """One device still tries FSDP's tensors with its AdamW and its loss scale."""
    if torch.cuda.device_count() > 1:
        # A command of its own, since the second process runs the first one's again.
        command, checkout = [sys.executable, "-m", __name__], Path(__file__).parents[2]
        error = float(subprocess.check_output(command, cwd=checkout).split()[-1])
        return within("A miniature sharded over two GPUs, against whole", error, TOLERANCE)
    with processes(1, RECIPE.precision) as fabric:
        join_on_loopback(fabric.device, distributed.HashStore(), rank=0, size=1)
        try:
            error = _largest_error(fabric)
        finally:
            distributed.destroy_process_group()
    return within("A miniature sharded over one device, against whole", error, TOLERANCE)


def _largest_error(fabric: Fabric) -> float:
    found, expected = (_figures(fabric, place) for place in (Sharded, Replicated))
    return float((found / expected - 1).abs().max())


def _figures(fabric: Fabric, place: Callable[[Fabric, GenerativeModel], Placement]) -> torch.Tensor:
    """The loss and the gradient's norm, and then the average's loss and how far it has moved."""
    model = seeded_model("implicit", "miniature", torch.device("cpu"))  # As a run has it.
    before = {name: each.detach().clone() for name, each in model.named_parameters()}
    optimisation = optimisation_of(fabric, model, RECIPE, place)
    placement, batch, seed = optimisation.placement, room_batch(model.settings), fabric.global_rank
    figures = first_step(optimisation, [(batch, seed)])
    with torch.no_grad(), optimisation.average.applied():
        loss = placement.run(partial(model.loss, batch, torch.Generator().manual_seed(seed)))
    distance = sum(
        float((placement.whole(name, each).cpu() - before[name]).abs().sum())
        for name, each in optimisation.average.tensors.items()
    )
    return torch.tensor([figures["loss"], figures["gradient_norm"], float(loss), distance])


if __name__ == "__main__":
    with processes(2, RECIPE.precision) as pair:
        pair.print(_largest_error(pair))
