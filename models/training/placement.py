"""Where a model's weights lie while it trains: whole on every device, or a share on each."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

import torch
from lightning.fabric import Fabric
from torch import Tensor, nn

from models.interface import GenerativeModel

T = TypeVar("T")
ParameterGroups = list[dict[str, Any]]


class Root(nn.Module):
    """Devices cooperate only through `forward`. A batch given to it would be cast to half."""

    def __init__(self, model: GenerativeModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, work: Callable[[], T]) -> T:
        return work()


class Placement(Protocol):
    root: nn.Module
    is_sharded: bool
    """If so, every process must make each of the calls below, in the same order."""

    def run(self, work: Callable[[], T]) -> T:
        """Do work that calls the model, in the run's precision."""

    def accumulating(self, has_more_passes: bool) -> AbstractContextManager:
        """Around a forward and a backward pass."""

    def adamw(self, groups: ParameterGroups, **options: Any) -> torch.optim.Optimizer: ...

    def whole(self, name: str, tensor: Tensor) -> Tensor:
        """All of a tensor that lies as the model's tensor `name` does, if any is so named."""

    def share(self, whole: Tensor, like: Tensor) -> Tensor:
        """The reverse: this process's part."""


class Replicated:
    """Devices average their gradients, and divide AdamW's state between them (ZeRO-1)."""

    is_sharded = False

    def __init__(self, fabric: Fabric, model: GenerativeModel) -> None:
        self._fabric = fabric
        self.root: Any = fabric.setup_module(Root(model))

    def run(self, work: Callable[[], T]) -> T:
        if torch.is_grad_enabled():
            return self.root(work)
        with self._fabric.autocast():
            return work()

    def accumulating(self, has_more_passes: bool) -> AbstractContextManager:
        return self._fabric.no_backward_sync(self.root, enabled=has_more_passes)

    def adamw(self, groups: ParameterGroups, **options: Any) -> torch.optim.Optimizer:
        if self._fabric.world_size == 1:
            return torch.optim.AdamW(groups, **options)
        from torch.distributed.optim import ZeroRedundancyOptimizer

        return ZeroRedundancyOptimizer(groups, torch.optim.AdamW, lr=0.0, **options)

    def whole(self, name: str, tensor: Tensor) -> Tensor:
        return tensor

    def share(self, whole: Tensor, like: Tensor) -> Tensor:
        return whole.to(like.device)
