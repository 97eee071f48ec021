"""The model of a new run, from scratch, a published model or an earlier run."""

from pathlib import Path

import torch

from clipset.errors import InputError
from models.any_settings import named_settings
from models.building import build_model
from models.checkpoint import PretrainedWeights, TrainableModel, find_checkpoint, load_trainable
from models.families import family_of
from models.family import SCRATCH
from models.interface import FamilySettings
from models.loading import start_with
from models.published import PUBLISHED, absolute_if_local
from models.training.options import TrainOptions


def chosen_start(options: TrainOptions, settings: FamilySettings) -> str:
    """`SCRATCH`, a published model's name, or the absolute path of an earlier run."""
    if options.start and options.start not in (SCRATCH, *PUBLISHED):
        return str(Path(options.start).absolute())
    return family_of(settings).start(settings, options.start)


def new_trainable(options: TrainOptions, settings: FamilySettings, seed: int) -> TrainableModel:
    """Tensors that the start lacks are initialised from `seed`."""
    start, weights = chosen_start(options, settings), absolute_if_local(options.weights)
    is_new = start in (SCRATCH, *PUBLISHED)
    extra = family_of(settings).extra_tensors(settings, options, is_new)
    if is_new:
        source = PretrainedWeights(None, weights, settings)
        if start != SCRATCH:
            source = PretrainedWeights(start, weights, named_settings(start, options.preset))
        tensors = source.tensors()
        origin = source if tensors else None
        borrowed = set(tensors)
    else:
        # What that run learned is carried along, so this one will outlive its checkpoints.
        base = load_trainable(find_checkpoint(Path(start)), weights)
        origin, tensors, borrowed = base.origin, base.model.state_dict(), set(base.borrowed)

    tensors = {**tensors, **extra}
    torch.manual_seed(seed)
    model = start_with(build_model(settings), tensors, Path(start))
    for name, part in model.parts().items():
        names = part.state_dict(prefix=f"{name}.").keys()
        if name in settings.trained_parts:
            borrowed -= names
        elif not names & tensors.keys():
            raise InputError(f"{name}: would stay random, as {start} lacks it and --parts too")
    return TrainableModel(model, origin, borrowed)
