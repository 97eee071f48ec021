"""The pretended GPU refuses what a real one does. Where there is one, it gets the same cases."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch import nn

from tests.cuda.machine import GpuGenerator, pretended_gpu

REFUSED = {
    "sum": lambda x: x + torch.ones(3),
    "with an array": lambda x: x * torch.from_numpy(np.ones(3)),
    "in place": lambda x: torch.zeros(()).add_(x.sum()),
    "cat": lambda x: torch.cat([x, torch.ones(1, 3)]),
    "stacked numbers": lambda x: torch.stack([x.sum(), torch.tensor(1.0)]),
    "mask": lambda x: x.masked_fill(torch.ones(3, dtype=torch.bool), 0),
    "layer left behind": lambda x: nn.Linear(3, 3)(x),
    "gather": lambda x: x.index_select(0, torch.arange(1)),
    "indices": lambda x: torch.ones(3)[x.argmax(dim=1)],
    "scattered values": lambda x: x.__setitem__(torch.arange(2), torch.ones(2, 3)),
    "numpy": lambda x: x.T[0].numpy(),
    "asarray": lambda x: np.asarray(x),
    "generator": lambda x: torch.randn(3, generator=torch.Generator(), device=x.device),
    "generator in place": lambda x: x.normal_(generator=torch.Generator()),
    "norm": lambda x: nn.LayerNorm(3).to(x.device)(x.bfloat16()),
}
ALLOWED = {
    "number": lambda x: x * torch.tensor(2.0),
    "indices": lambda x: x[torch.arange(1)],
    "copy": lambda x: x.copy_(torch.ones(2, 3)),
    "layer": lambda x: nn.Linear(3, 3).to(x.device)(x),
    "like": lambda x: torch.ones(3).to(x) + x.new_ones(3) + torch.ones_like(x),
    "array": lambda x: torch.as_tensor(x.cpu().numpy(), device=x.device),
}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(params=[pretended_gpu, pytest.param(nullcontext, marks=needs_gpu)])
def tensor(request):
    with request.param():
        yield torch.ones(2, 3, device="cuda")


@pytest.mark.parametrize("case", REFUSED)
def test_refused(tensor, case):
    with pytest.raises((RuntimeError, TypeError), match=r"device|type"):
        REFUSED[case](tensor)
    REFUSED[case](tensor.cpu())


@pytest.mark.parametrize("case", ALLOWED)
def test_allowed(tensor, case):
    assert ALLOWED[case](tensor).device == torch.device("cuda", 0)


def test_a_move_is_a_copy_and_only_the_gpus_autocast_counts(tensor):
    tensor.cpu().zero_()
    assert tensor.all()
    with torch.autocast("cuda"), torch.autocast("cpu", enabled=False):
        assert (tensor @ tensor.T).dtype == torch.float16
        with torch.autocast("cuda", enabled=False):
            assert (tensor @ tensor.T).dtype == torch.float32


def test_the_gpus_generator_draws_only_there():
    with pretended_gpu():
        assert torch.randn(3, generator=GpuGenerator(), device="cuda").is_cuda
        with pytest.raises(RuntimeError, match="generator"):
            torch.randn(3, generator=GpuGenerator())
