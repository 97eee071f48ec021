"""A seeded VGGT checkpoint in the official layout, small enough for any test."""

from pathlib import Path

import safetensors.torch
import torch

from annotate.geometry.vggt.checkpoint import empty_network
from annotate.geometry.vggt.sizes import Sizes
from tests.annotate.seeded import seeded_tensor

TINY = Sizes(
    width=16,
    heads=2,
    encoder_layers=1,
    layers=2,
    camera_layers=1,
    pyramid_widths=(4, 8, 12, 16),
    fusion_width=8,
    output_width=4,
)


def seeded_vggt(shapes):
    """Random tensors, tamed so that the outputs are cameras and depth of ordinary size."""
    tensors = {name: torch.from_numpy(seeded_tensor(name, shape)) for name, shape in shapes.items()}
    identity_pose_and_fields_of_view = torch.tensor([0, 0, 0, 0, 0, 0, 1, 0.8, 1.2])
    tensors["camera_head.pose_branch.fc2.weight"] *= 0.03
    # The camera head adds up four estimates.
    tensors["camera_head.pose_branch.fc2.bias"] = identity_pose_and_fields_of_view / 4
    return tensors


def write_tiny_checkpoint(path, sizes=TINY):
    """Write a .safetensors or .pt file, as `path` ends, and return its path."""
    path = Path(path)
    slots = empty_network(sizes).state_dict()
    tensors = seeded_vggt({name: tuple(slot.shape) for name, slot in slots.items()})
    for unused in ("point_head.norm.weight", "track_head.tracker.fmap_norm.weight"):
        tensors[unused] = torch.ones(sizes.width)
    (safetensors.torch.save_file if path.suffix == ".safetensors" else torch.save)(tensors, path)
    return path
