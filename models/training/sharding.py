"""Weights, gradients and AdamW's state divided between the devices, by torch's FSDP2."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from lightning.fabric import Fabric
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, distribute_tensor

from models.interface import GenerativeModel
from models.training.placement import ParameterGroups, Root, T


class Sharded:
    """A block is gathered while it runs, and the weights outside the blocks for a whole pass."""

    is_sharded = True

    def __init__(self, fabric: Fabric, model: GenerativeModel) -> None:
        """The model may be on the CPU: a device then never holds all of it."""
        self._fabric, blocks = fabric, model.blocks()
        # These are also used outside a pass, as the autoencoder is to cache latents.
        kept_whole: set[nn.Parameter] = set()
        for part in model.parts().values():
            is_frozen = not any(each.requires_grad for each in part.parameters())
            if is_frozen and set(blocks).isdisjoint(part.modules()):
                kept_whole.update(part.to(fabric.device).parameters())
        self._scalars = set()
        for name, parameter in model.named_parameters():
            if parameter.ndim == 0 and parameter not in kept_whole:  # FSDP refuses them.
                parameter.data = parameter.data.view(1)
                self._scalars.add(name)
        self.root: nn.Module = Root(model)
        mesh = init_device_mesh(fabric.device.type, (fabric.world_size,))
        # The root too lets go after a pass, or it would miss a change to its weights.
        for module in [*blocks, self.root]:
            fully_shard(module, mesh=mesh, reshard_after_forward=True, ignored_params=kept_whole)

    def run(self, work: Callable[[], T]) -> T:
        with self._fabric.autocast():
            was_caching = torch.is_autocast_cache_enabled()
            # Its cache would hold a 16-bit copy of every gathered block until the pass ends.
            torch.set_autocast_cache_enabled(False)
            try:
                return self.root(work)
            finally:
                torch.set_autocast_cache_enabled(was_caching)

    def accumulating(self, has_more_passes: bool) -> AbstractContextManager:
        """Each pass shares its gradients at once, since to put that off is to keep them whole."""
        return nullcontext()

    def adamw(self, groups: ParameterGroups, **options: Any) -> torch.optim.Optimizer:
        return torch.optim.AdamW(groups, **options)

    def whole(self, name: str, tensor: Tensor) -> Tensor:
        gathered = tensor.full_tensor() if isinstance(tensor, DTensor) else tensor
        return gathered.view(()) if name in self._scalars else gathered

    def share(self, whole: Tensor, like: Tensor) -> Tensor:
        assert isinstance(like, DTensor)
        mesh, placements = like.device_mesh, like.placements
        # The copy lets go of the other processes' parts.
        return distribute_tensor(
            whole.view(like.shape), mesh, placements, src_data_rank=None
        ).clone()
