"""One step of AdamW over accumulated gradients, and its state as plain tensors."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
from lightning.fabric import Fabric
from torch import Tensor

from clipset.errors import InputError
from models.interface import GenerativeModel
from models.training.averaging import WeightAverage
from models.training.batches import SeededBatch
from models.training.placement import Placement
from models.training.recipe import Recipe


class Optimisation:
    def __init__(
        self, fabric: Fabric, model: GenerativeModel, recipe: Recipe, placement: Placement
    ) -> None:
        self._fabric, self._model, self._recipe = fabric, model, recipe
        self.placement, self.average = placement, WeightAverage(model, recipe.average_decay)
        self._precision = fabric.strategy.precision
        self._names: dict[Tensor, str] = {
            each: name for name, each in model.named_parameters() if each.requires_grad
        }
        by_share: dict[float, list[Tensor]] = {}
        for parameter, name in self._names.items():
            by_share.setdefault(recipe.rate_share(name), []).append(parameter)
        self._rate_shares = list(by_share)
        # The fused kernel would unscale float16's gradients itself, too late for clipping.
        options = {} if self.loss_scaling() else {"fused": True}
        optimizer = placement.adamw([{"params": group} for group in by_share.values()], **options)
        self._own_share: torch.optim.Optimizer = getattr(optimizer, "optim", optimizer)
        self._optimizer: Any = fabric.setup_optimizers(optimizer)

    def update(self, step: int, batches: Sequence[SeededBatch]) -> dict[str, float]:
        """Learn from this process's share of a step. Its loss is that share's."""
        losses = []
        for number, (batch, seed) in enumerate(batches, 1):
            with self.placement.accumulating(number < len(batches)):
                torch.manual_seed(seed + 1)  # For dropout, so that a run has no random state.
                generator = torch.Generator().manual_seed(seed)
                loss = self.placement.run(partial(self._model.loss, batch, generator))
                loss = loss / len(batches)
                self._fabric.backward(loss)
            losses.append(loss.detach())
        norm = self._fabric.clip_gradients(
            self.placement.root,
            self._optimizer,
            max_norm=self._recipe.gradient_clip,
            error_if_nonfinite=False,
        )
        assert norm is not None
        norm = self.placement.whole("", norm)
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
        self.average.update(step)
        return {"loss": float(sum(losses)), "gradient_norm": float(norm), "learning_rate": rate}

    def moments(self) -> dict[str, Tensor]:
        """This process's share of AdamW's state, named <parameter>/<what>."""
        fabric, moments = self._fabric, {}
        for number, (parameter, name) in enumerate(self._names.items()):
            # Files hold whole tensors, so processes that have a part of each take turns.
            is_turn = number % fabric.world_size == fabric.global_rank
            for kind, value in sorted(self._own_share.state.get(parameter, {}).items()):
                whole = self.placement.whole(name, value)
                if is_turn or not self.placement.is_sharded:
                    moments[f"{name}/{kind}"] = whole.cpu().contiguous()
        return moments

    def loss_scaling(self) -> dict[str, Any]:
        """Empty but in float16."""
        return self._precision.state_dict()

    def restore(self, moments: Mapping[str, Tensor], loss_scaling: dict[str, Any]) -> None:
        """From the moments of all processes, however many they were."""
        by_name: dict[str, dict[str, Tensor]] = {}
        for key, value in moments.items():
            name, _, kind = key.rpartition("/")
            by_name.setdefault(name, {})[kind] = value
        own = (each for group in self._own_share.param_groups for each in group["params"])
        state = {
            index: {
                kind: value if kind == "step" else self.placement.share(value, parameter)
                for kind, value in saved.items()
            }
            for index, parameter in enumerate(own)
            if (saved := by_name.get(self._names[parameter]))
        }
        self._own_share.load_state_dict(self._own_share.state_dict() | {"state": state})
        if loss_scaling:
            self._precision.load_state_dict(loss_scaling)

    def _may_skip_overflow(self) -> bool:
        """Float16 finds its loss scale by overflowing. Below 1, the scale is not to blame."""
        return self.loss_scaling().get("scale", 0) > 1
