"""The networks of annotation on the pretended GPU."""

import numpy as np
import pytest
import torch

from annotate import load_geometry
from annotate.captions import load_captioner
from tests.annotate.seeded import seeded_frames
from tests.annotate.test_caption_models import nvila_folder, qwen_folder  # noqa: F401
from tests.annotate.tiny_vggt import write_tiny_checkpoint
from tests.cuda.machine import pretended_gpu


@pytest.mark.parametrize("dtype", ["auto", "float16"])
def test_vggt_gives_the_depth_of_the_cpu(dtype, tmp_path):
    weights, frames = write_tiny_checkpoint(tmp_path / "model.pt"), seeded_frames(2, 30, 160)
    expected = load_geometry("vggt", weights=weights, dtype="float32")(frames)
    with pretended_gpu() as gpu:
        with pytest.warns(UserWarning, match="uncompiled"):
            backend = load_geometry("vggt", weights=weights, dtype=dtype)
        found = backend(frames)
    assert gpu.calls > 100
    assert np.median(np.abs(found.depth / expected.depth - 1)) < 0.02


@pytest.mark.parametrize("folder", ["nvila_folder", "qwen_folder"])
def test_a_captioner_writes_what_it_does_on_the_cpu(folder, request, monkeypatch):
    monkeypatch.setattr("clipset.support.devices.fastest_dtype", lambda _: torch.bfloat16)
    monkeypatch.setattr("annotate.captions.local.MAX_NEW_TOKENS", 12)
    source = str(request.getfixturevalue(folder))
    clips = [seeded_frames(2, 56, 56), seeded_frames(2, 56, 112, seed=1)]
    expected = load_captioner(source)(clips)
    with pretended_gpu() as gpu:
        found = load_captioner(source)(clips)
    assert gpu.calls > 100
    assert list(map(str, found)) == list(map(str, expected))
