"""Whether the fused kernels serve on a GPU. Triton needs a C compiler and a recent card."""

import warnings
from functools import cache
from types import ModuleType

import torch

from clipset.support.weights import first_line
from models.networks.epipolar import eager
from models.networks.epipolar.passes import backward_pass, forward_pass
from models.networks.epipolar.pattern import SparsePattern, sparse_pattern

SIZE, VIEWS, REGISTERS, HEADS = 10, 2, 3, 2  # No block of the kernels is filled evenly.


@cache
def fused_steps(device: torch.device, dtype: torch.dtype, width: int) -> ModuleType | None:
    """The kernels for heads of this width, if they run and agree with plain torch. Else None."""
    try:
        from models.networks.epipolar import fused

        error = _relative_error(fused, device, dtype, width)
        if not error < max(4 * torch.finfo(dtype).eps, 1e-4):
            raise ArithmeticError(f"its results are off by {error:.1e}")
    except torch.OutOfMemoryError:
        raise
    except Exception as failure:
        warnings.warn(
            f"epipolar attention is slower without its Triton kernel: {first_line(failure)}",
            stacklevel=1,
        )
        return None
    return fused


def _relative_error(
    steps: ModuleType, device: torch.device, dtype: torch.dtype, width: int
) -> float:
    generator, cells = torch.Generator().manual_seed(0), VIEWS * SIZE**2
    lines = torch.randn(1, cells, VIEWS, 3, generator=generator).to(device)
    pattern = sparse_pattern(lines, SIZE, REGISTERS)
    inputs = [
        torch.randn(tokens, HEADS, width, generator=generator).to(device, dtype)
        for tokens in (cells, REGISTERS + cells, REGISTERS + cells, cells)
    ]
    found = _both_passes(steps, pattern, *inputs)
    exact = _both_passes(eager, pattern, *(each.double() for each in inputs))
    return float((found - exact).norm() / exact.norm())


def _both_passes(steps: ModuleType, pattern: SparsePattern, *inputs: eager.Heads) -> eager.Heads:
    """Without autograd, since the caller may be amid a layer that is to be computed again."""
    query, key, value, gradient = inputs
    mixed, log_total = forward_pass(steps, pattern, query, key, value)
    gradients = backward_pass(steps, pattern, query, key, value, mixed, log_total, gradient)
    return torch.cat([mixed, *gradients])
