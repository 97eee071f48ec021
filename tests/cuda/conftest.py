import sys

import pytest
import torch

from models.cache3d.splatting.gsplat_build import has_gsplat
from models.networks import epipolar
from models.networks.epipolar.trial import fused_steps
from tests.models.runs import one_thread


@pytest.fixture(autouse=True)
def _without_kernels(monkeypatch):
    """Compiled kernels would take a pretended tensor for a real one."""
    monkeypatch.setitem(sys.modules, "gsplat", None)
    monkeypatch.setitem(sys.modules, "models.networks.epipolar.fused", None)
    monkeypatch.delattr(epipolar, "fused", raising=False)
    torch.manual_seed(0)
    for choice in (has_gsplat, fused_steps):
        choice.cache_clear()
    with one_thread():
        yield
    for choice in (has_gsplat, fused_steps):
        choice.cache_clear()
