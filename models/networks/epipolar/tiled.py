"""Attention in tiles as a differentiable function, with the steps that suit the device."""

from types import ModuleType
from typing import Any

import torch

from models.networks.epipolar import eager
from models.networks.epipolar.eager import Heads
from models.networks.epipolar.passes import backward_pass, forward_pass
from models.networks.epipolar.pattern import SparsePattern
from models.networks.epipolar.trial import fused_steps


def attend_in_tiles(query: Heads, key: Heads, value: Heads, pattern: SparsePattern) -> Heads:
    inputs = [each.contiguous() for each in (query, key, value)]
    with torch.autocast(query.device.type, enabled=False):
        if not query.is_cuda:
            return TiledAttention.apply(eager, pattern, *inputs)
        if fused := fused_steps(query.device, query.dtype, query.shape[-1]):
            return TiledAttention.apply(fused, pattern, *inputs)
        # Scores in 16 bits would put an error of several percent into the weights.
        wide = [each.to(torch.promote_types(each.dtype, torch.float32)) for each in inputs]
        return TiledAttention.apply(eager, pattern, *wide).to(query.dtype)


class TiledAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, steps: ModuleType, pattern: SparsePattern, *inputs: Heads) -> Heads:
        mixed, log_total = forward_pass(steps, pattern, *inputs)
        ctx.save_for_backward(*inputs, mixed, log_total)
        ctx.steps, ctx.pattern = steps, pattern
        return mixed

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Heads) -> tuple[Heads | None, ...]:
        tensors = *ctx.saved_tensors, gradient.contiguous()
        return None, None, *backward_pass(ctx.steps, ctx.pattern, *tensors)
