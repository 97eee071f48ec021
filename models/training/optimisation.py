"""One step of AdamW over accumulated gradients, and its state as plain tensors."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from lightning.fabric import Fabric
from torch import Tensor, nn

from clipset.errors import InputError
from models.interface import GenerativeModel
from models.training.batches import SeededBatch
from models.training.recipe import Recipe


class _Objective(nn.Module):
    """Gradients are shared only through `forward`. A batch given to it would be cast to half."""

    def __init__(self, model: GenerativeModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, loss: Callable[[], Tensor]) -> Tensor:
        return loss()


class Optimisation:
    def __init__(self, fabric: Fabric, model: GenerativeModel, recipe: Recipe) -> None:
        self._fabric, self._model, self._recipe = fabric, model, recipe
        self._objective = fabric.setup_module(_Objective(model))
        self._names: dict[Tensor, str] = {
            each: name for name, each in model.named_parameters() if each.requires_grad
        }
        by_share: dict[float, list[Tensor]] = {}
        for parameter, name in self._names.items():
            by_share.setdefault(recipe.rate_share(name), []).append(parameter)
        self._rate_shares = list(by_share)
        optimizer = _adamw([{"params": group} for group in by_share.values()], fabric)
        self._own_share: torch.optim.Optimizer = getattr(optimizer, "optim", optimizer)
        self._optimizer: Any = fabric.setup_optimizers(optimizer)
        self._precision = fabric.strategy.precision

    def update(self, step: int, batches: Sequence[SeededBatch]) -> dict[str, float]:
        """Learn from this process's share of a step. Its loss is that share's."""
        losses = []
        for number, (batch, seed) in enumerate(batches, 1):
            with self._fabric.no_backward_sync(self._objective, enabled=number < len(batches)):
                torch.manual_seed(seed + 1)  # For dropout, so that a run has no random state.
                generator = torch.Generator().manual_seed(seed)
                loss = self._objective(partial(self._model.loss, batch, generator)) / len(batches)
                self._fabric.backward(loss)
            losses.append(loss.detach())
        norm = self._fabric.clip_gradients(
            self._objective,
            self._optimizer,
            max_norm=self._recipe.gradient_clip,
            error_if_nonfinite=False,
        )
        assert norm is not None
        if not norm.isfinite() and not self._may_skip_overflow():
            raise InputError(
                f"step {step + 1}: the gradient is not finite, and the step was not taken; "
                "try a lower --learning-rate or another --precision"
            )
        rate = self._recipe.rate_at(step)
        for group, share in zip(self._optimizer.param_groups, self._rate_shares, strict=True):
            group["lr"] = share * rate
        self._optimizer.step()
        self._optimizer.zero_grad()
        return {"loss": float(sum(losses)), "gradient_norm": float(norm), "learning_rate": rate}

    def moments(self) -> dict[str, Tensor]:
        """This process's share of AdamW's state, named <parameter>/<what>."""
        return {
            f"{self._names[parameter]}/{kind}": value.cpu().contiguous()
            for parameter, state in self._own_share.state.items()
            for kind, value in state.items()
        }

    def loss_scaling(self) -> dict[str, Any]:
        """Empty but in float16."""
        return self._precision.state_dict()

    def restore(self, moments: Mapping[str, Tensor], loss_scaling: dict[str, Any]) -> None:
        """From the moments of all processes, however many they were."""
        by_name: dict[str, dict[str, Tensor]] = {}
        for key, value in moments.items():
            name, _, kind = key.rpartition("/")
            by_name.setdefault(name, {})[kind] = value
        groups = self._own_share.param_groups
        names = (self._names[parameter] for group in groups for parameter in group["params"])
        state = {index: by_name[name] for index, name in enumerate(names) if name in by_name}
        self._own_share.load_state_dict(self._own_share.state_dict() | {"state": state})
        if loss_scaling:
            self._precision.load_state_dict(loss_scaling)

    def _may_skip_overflow(self) -> bool:
        """Float16 finds its loss scale by overflowing. Below 1, the scale is not to blame."""
        return self.loss_scaling().get("scale", 0) > 1


def _adamw(groups: list[dict[str, Any]], fabric: Fabric) -> torch.optim.Optimizer:
    # The fused kernel would unscale float16's gradients itself, too late for clipping.
    is_scaled = bool(fabric.strategy.precision.state_dict())
    options: dict[str, Any] = {} if is_scaled else {"fused": True}
    if fabric.world_size == 1:
        return torch.optim.AdamW(groups, **options)
    from torch.distributed.optim import ZeroRedundancyOptimizer  # ZeRO-1.

    return ZeroRedundancyOptimizer(groups, torch.optim.AdamW, lr=0.0, **options)
