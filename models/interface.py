"""What training and generation ask of a model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from clipset.errors import InputError
from models.batch import Batch, Frames
from models.networks.layers import GradientCheckpointing
from models.networks.noise import Generators
from models.support.serialising import Serialisable


@dataclass(frozen=True)
class DataNeeds:
    """What a model reads of a `Batch`, which decides what training and generation load."""

    cameras: bool = True
    context: bool = False
    frames: bool = True
    """Whether it needs the pixels of the reference and the context even when it has latents."""
    depth: bool = False
    """Of the reference and the context. No model reads that of the video's other frames."""
    latent_shape: tuple[int, int, int] | None = None
    """The channels, height and width of a frame's latents, if it has an autoencoder."""
    training_frames: int | None = None
    """The length of a training sample, for a model that takes videos of any length."""
    default_context: tuple[int, int] = (1, 4)
    """The least and the most context views to generate with."""
    movers: bool = False
    """Whether it is told which pixels of the reference and the context move."""
    motion_caption: bool = False
    """Whether its captions end with a sentence on the camera's motion."""


class FamilySettings(Serialisable):
    """The base of a family's settings: a frozen dataclass with these fields, and any others."""

    architecture: str
    """Its default is the family's name in settings files and checkpoints."""
    frame_count: int
    frame_size: int
    """Frames are square, with this many pixels along a side."""
    trained_parts: tuple[str, ...]
    sampling: Any
    """A frozen dataclass. `c2v generate` sets those of its fields that it has options for."""

    @property
    def needs(self) -> DataNeeds:
        return DataNeeds()


def check_guidance(guidance: float) -> None:
    if not math.isfinite(guidance):
        raise InputError(f"guidance: expected a finite number, not {guidance}")


class GenerativeModel(nn.Module, ABC):
    """A model whose child modules are its parts, which are trained or frozen by name."""

    settings: FamilySettings
    copied_frames: ClassVar[int] = 0
    """How many of a sample's first frames are given images, and not generated."""
    autocast_parts: ClassVar[tuple[str, ...]] = ()
    """Parts that never switch autocast off, so that training may keep them in 16 bits if frozen."""

    @abstractmethod
    def loss(self, batch: Batch, generator: torch.Generator) -> Float[Tensor, ""]:
        """Return the training loss. `generator`, on the CPU, makes every random choice."""

    @abstractmethod
    def sample(self, batch: Batch, generator: Generators, sampling: Any = None) -> Frames:
        """Generate a uint8 RGB frame for each of the video's cameras, from its first frame.

        The result is (batch, frame, height, width, 3). `sampling` replaces `settings.sampling`.
        """

    def views_read(self, batch: Batch, sampling: Any = None) -> Bool[np.ndarray, "batch view"]:
        """Return which of `batch.given_views()` have a say in the result."""
        is_read = np.full(batch.given_views().cameras.shape, self.settings.needs.context)
        is_read[:, 0] = True
        return is_read

    def inherited(self, base: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Return starting values for the parts that a base model lacks, made from its tensors."""
        return {}

    def parts(self) -> dict[str, nn.Module]:
        """Return the parts by name, which is also the prefix of their tensors in `state_dict`."""
        return dict(self.named_children())

    def blocks(self) -> list[nn.Module]:
        """Return the layers that `--shard-weights` gathers one at a time, none inside another.

        Every pass must call each of them equally often, whatever its batch holds.
        """
        return []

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
            if isinstance(module, GradientCheckpointing):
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
