"""What training and generation ask of a model."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from clipset.errors import InputError
from models.any_settings import AnySettings
from models.batch import Batch, Frames
from models.networks.layers import Recomputing
from models.noise import Generators


class GenerativeModel(nn.Module, ABC):
    """A model whose child modules are its parts, which are trained or frozen by name."""

    settings: AnySettings
    copied_frames: ClassVar[int] = 0
    """How many of a sample's first frames are given images, and not generated."""

    @abstractmethod
    def loss(self, batch: Batch, generator: torch.Generator) -> Float[Tensor, ""]:
        """The training loss. `generator`, on the CPU, draws the noise and hides conditions."""

    @abstractmethod
    def sample(self, batch: Batch, generator: Generators, sampling: Any = None) -> Frames:
        """A frame for each of the video's cameras. `sampling` stands in for `settings.sampling`."""

    def views_read(self, batch: Batch, sampling: Any = None) -> Bool[np.ndarray, "batch view"]:
        """Which of `batch.given_views()` have a say in the result."""
        is_read = np.full(batch.given_views().cameras.shape, self.settings.reads_context)
        is_read[:, 0] = True
        return is_read

    def inherited(self, base: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Starting values that follow from a base model's tensors, for parts that it lacks."""
        return {}

    def parts(self) -> dict[str, nn.Module]:
        """A part's name is also the prefix of its tensors in `state_dict`."""
        return dict(self.named_children())

    def train_only(self, names: Collection[str]) -> None:
        """Let these parts learn, and freeze the others."""
        parts = self.parts()
        for name in names:
            if name not in parts:
                raise InputError(f"{name}: the model has no such part, only {', '.join(parts)}")
        for name, part in parts.items():
            part.requires_grad_(name in names)

    def checkpoint_gradients(self, enabled: bool = True) -> None:
        """Save memory by computing each layer again in the backward pass."""
        for module in self.modules():
            if isinstance(module, Recomputing):
                module.recompute = enabled

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Switch dropout off for a while, so that sampling is right in the midst of training."""
        modes = {module: module.training for module in self.modules()}
        self.eval()
        try:
            yield
        finally:
            for module, training in modes.items():
                module.training = training
