"""Frozen parts run without dropout, and keep their weights in the precision of their use."""

import torch
from lightning.fabric import Fabric
from torch import nn

from models.checkpoint import TrainableModel
from models.training.recipe import Recipe

# Autocast rounds these layers' weights before each use. Norms and embeddings it leaves as they are.
_MULTIPLYING = nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.MultiheadAttention


def prepare_for_training(fabric: Fabric, trainable: TrainableModel, recipe: Recipe) -> None:
    """Call it before the model moves to its device, which then never holds the wide weights."""
    model = trainable.model
    model.checkpoint_gradients(recipe.checkpoint_gradients)
    for name, part in model.parts().items():
        part.train(name in model.settings.trained_parts)
    with fabric.autocast():
        if torch.is_autocast_enabled(fabric.device.type):
            narrow_frozen_weights(trainable, torch.get_autocast_dtype(fabric.device.type))


def narrow_frozen_weights(trainable: TrainableModel, dtype: torch.dtype) -> None:
    """Round once what autocast to `dtype` would round at every pass, which changes no result.

    Tensors that the checkpoints hold keep their precision.
    """
    model = trainable.model
    for name, part in model.parts().items():
        if name not in model.autocast_parts:
            continue
        for path, layer in part.named_modules(prefix=name):
            if isinstance(layer, _MULTIPLYING):
                for key, parameter in layer.named_parameters(path, recurse=False):
                    if key in trainable.borrowed and not parameter.requires_grad:
                        parameter.data = parameter.data.to(dtype)
