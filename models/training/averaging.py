"""An exponential average of the weights that learn."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from models.training.placement import Placement


def decay_at(step: int, most: float) -> float:
    """For the update that follows `step` others.

    Until it reaches `most`, the average is of about the last tenth of the steps so far. So that of
    a short run is not drawn back to the weights that it started with.
    """
    return min(most, (1 + step) / (10 + step))


class WeightAverage:
    """With a decay of 0 it is the weights themselves, and takes no memory."""

    def __init__(self, model: nn.Module, decay: float) -> None:
        self._decay = decay
        self._weights = {
            name: each for name, each in model.named_parameters() if each.requires_grad and decay
        }
        self.tensors = {name: each.detach().clone() for name, each in self._weights.items()}

    def update(self, step: int) -> None:
        if self.tensors:
            move = get_ema_multi_avg_fn(decay_at(step, self._decay))
            move(list(self.tensors.values()), list(self._weights.values()), step)

    def restore(self, saved: Mapping[str, Tensor], placement: Placement) -> None:
        for name, tensor in self.tensors.items():
            tensor.copy_(placement.share(saved[name], tensor))

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Let the model run with the average for a while."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    @torch.no_grad()
    def _swap(self) -> None:
        for name, average in self.tensors.items():
            held = average.clone()
            average.copy_(self._weights[name])
            self._weights[name].copy_(held)
