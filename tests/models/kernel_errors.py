"""Prints the fused kernels' errors. Run it with TRITON_INTERPRET=1, which gives them to numpy."""

import json
from functools import partial

import torch

from models.networks.attention import attend
from models.networks.epipolar.lines import epipolar_lines
from models.networks.epipolar.pattern import dense_mask, sparse_pattern
from models.networks.epipolar.tiled import TiledAttention
from models.networks.epipolar.trial import fused_steps
from tests.models.samples import random_cameras, seeded

VIDEOS, VIEWS, SIZE, REGISTERS, HEADS = 2, 2, 8, 2, 2


def errors(attention, dtype, width, device):
    """Of the result and the three gradients, relative to dense attention in float64.

    Scores have a deviation of 9, so that their rounding would show.
    """
    cameras, cells = random_cameras(0, VIDEOS, VIEWS), VIEWS * SIZE**2
    lines = epipolar_lines(cameras, cameras, SIZE, 8 * SIZE, device)
    *inputs, gradient = (
        3 * torch.randn(VIDEOS, count, HEADS, width, generator=seeded(seed)).to(device, dtype)
        for seed, count in enumerate((cells, REGISTERS + cells, REGISTERS + cells, cells))
    )
    wide = [each.double().requires_grad_() for each in inputs]
    exact = attend(*wide, width, dense_mask(lines, SIZE, REGISTERS))
    exact.backward(gradient.double())
    flat = [each.flatten(0, 1).requires_grad_() for each in inputs]
    found = attention(*flat, sparse_pattern(lines, SIZE, REGISTERS))
    found.backward(gradient.flatten(0, 1))
    pairs = [(found, exact), *((a.grad, b.grad) for a, b in zip(flat, wide, strict=True))]
    return [
        float((a.detach() - b.detach().flatten(0, 1)).norm() / b.detach().norm()) for a, b in pairs
    ]


def attend_with(steps, query, key, value, pattern):
    return TiledAttention.apply(steps, pattern, query, key, value)


def _interpreted(dtype, width):
    cpu = torch.device("cpu")
    return errors(partial(attend_with, fused_steps(cpu, dtype, width)), dtype, width, cpu)


if __name__ == "__main__":
    print(json.dumps([_interpreted(torch.float32, 12), _interpreted(torch.float16, 64)]))
