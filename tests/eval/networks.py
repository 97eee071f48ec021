"""Seeded checkpoints with the names and shapes of the published files."""

import json
from pathlib import Path

import numpy as np
import torch

from tests.annotate.seeded import seeded_frames, seeded_tensor

FIXTURES = Path(__file__).parent / "fixtures"


def fixture(name):
    return json.loads((FIXTURES / f"{name}.json").read_text())


def seeded_state(shapes):
    """With a gain that carries the picture through many rectified layers."""
    state = {name: seeded_tensor(name, shape) for name, shape in shapes.items()}
    for name, tensor in state.items():
        if name.endswith("running_var"):
            tensor += 1
        elif tensor.ndim > 1:
            tensor *= np.sqrt(2, dtype=np.float32)
    return {name: torch.from_numpy(tensor) for name, tensor in state.items()}


def write_checkpoint(name, folder):
    path = folder / f"{name}.pt"
    # The published files are older than torch's zip format.
    torch.save(seeded_state(fixture(name)["shapes"]), path, _use_new_zipfile_serialization=False)
    return path


def video_pair(seed, count=9, height=40, width=56):
    """A target, and a video that strays further from it in each frame."""
    target = seeded_frames(count, height, width, seed)
    other = seeded_frames(count, height, width, seed + 100)
    share = np.linspace(0.05, 0.6, count)[:, None, None, None]
    return np.rint((1 - share) * target + share * other).astype(np.uint8), target
