"""A video model with seeded weights, which trains and generates as the commands have it do."""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace

import torch
from lightning.fabric import Fabric

from benchmarks.generation import room_batch
from benchmarks.gpu.checks import Check, Options, within
from benchmarks.gpu.probing import relative_error, seed, timed
from benchmarks.measuring import DEVICE, HALF_ON_GPU
from clipset.support.devices import release_memory, without_tensorfloat32
from models.building import build_model
from models.checkpoint import TrainableModel
from models.families import family_of
from models.interface import GenerativeModel
from models.presets import model_settings
from models.support.processes import processes
from models.training.batches import SeededBatch
from models.training.frozen import prepare_for_training
from models.training.optimisation import Optimisation
from models.training.placement import Placement, Replicated
from models.training.recipe import Recipe

# Float16 halves its loss scale of 2^16 at each step that overflows.
MOST_SKIPPED_STEPS = 15
MINIATURE_STEPS = 2
TOLERANCE = 1e-3


def check_against_cpu(name: str) -> Check:
    model = seeded_model(name, "miniature")
    batch = room_batch(model.settings)
    with torch.no_grad(), without_tensorfloat32():
        found, expected = (
            each.eval().loss(batch, torch.Generator().manual_seed(0))
            for each in (model, deepcopy(model).cpu())
        )
    return within(
        "A miniature's loss against the CPU's", relative_error(found, expected), TOLERANCE
    )


def check_training(name: str, options: Options) -> Check:
    """One pass with the recipe's precision and as many videos as it takes at once, and AdamW."""
    model = seeded_model(name, options.preset)
    recipe = family_of(model.settings).recipe(model.settings, options.preset)
    with processes(1, recipe.precision) as fabric:
        return _check_step(name, fabric, model, recipe)


def optimisation_of(
    fabric: Fabric,
    model: GenerativeModel,
    recipe: Recipe,
    place: Callable[[Fabric, GenerativeModel], Placement],
) -> Optimisation:
    model.train_only(model.settings.trained_parts)
    frozen = [key for key, each in model.named_parameters() if not each.requires_grad]
    prepare_for_training(fabric, TrainableModel(model, None, set(frozen)), recipe)
    return Optimisation(fabric, model, recipe, place(fabric, model))


def first_step(optimisation: Optimisation, share: list[SeededBatch]) -> dict[str, float]:
    """The figures of the first update that float16 does not skip."""
    for _ in range(MOST_SKIPPED_STEPS):
        figures = optimisation.update(0, share)
        if math.isfinite(figures["gradient_norm"]):
            break
    return figures


def _check_step(name: str, fabric: Fabric, model: GenerativeModel, recipe: Recipe) -> Check:
    optimisation = optimisation_of(fabric, model, recipe, Replicated)
    share = [(room_batch(model.settings, recipe.micro_batch), 0)]
    before = _sums_of_learned(model)
    figures = first_step(optimisation, share)
    # Their figures do not count: this near its limit, float16 may rightly skip another step.
    _, seconds, peak = timed(lambda: optimisation.update(1, share))
    after = _sums_of_learned(model)
    has_learned = bool(after.isfinite().all()) and not after.equal(before)
    passed = has_learned and math.isfinite(figures["loss"]) and figures["gradient_norm"] > 0
    finding = f"loss {figures['loss']:.3g}, gradient {figures['gradient_norm']:.3g}"
    check = f"A step of {name} on {recipe.micro_batch} videos, {recipe.precision}"
    return Check(check, passed, finding, seconds, peak)


def check_generation(name: str, options: Options) -> Check:
    """From pixels to pixels, with guidance. Decoding raises if the video has overflowed."""
    model = seeded_model(name, options.preset).to(HALF_ON_GPU)
    batch, sampling = room_batch(model.settings), model.settings.sampling
    if options.is_miniature:
        sampling = replace(sampling, steps=MINIATURE_STEPS)
    frames, seconds, peak = timed(lambda: model.sample(batch, torch.Generator(), sampling))
    passed = frames.shape == batch.video.frames.shape and not frames[:, 0].equal(frames[:, -1])
    finding = f"{frames.shape[1]} frames of {frames.shape[3]}x{frames.shape[2]}"
    return Check(f"A video of {name} in {sampling.steps} steps", passed, finding, seconds, peak)


def seeded_model(name: str, preset: str, device: torch.device = DEVICE) -> GenerativeModel:
    release_memory()
    torch.manual_seed(0)
    with device:
        model = build_model(model_settings(name, preset))
    # A layer that starts at zero would hide all before it, from the output and from the gradient.
    zeros = {key: x for key, x in model.named_parameters() if x.ndim > 1 and not x.any()}
    seed(zeros, gain=0.3)
    return model.to(device)


def _sums_of_learned(model: GenerativeModel) -> torch.Tensor:
    learned = (each.detach() for each in model.parameters() if each.requires_grad)
    return torch.stack([each.sum(dtype=torch.float64) for each in learned])
