"""From an official checkpoint to the network, strictly."""

from pathlib import Path

import torch
from torch import nn

from annotate.geometry.vggt.network import Vggt
from annotate.geometry.vggt.sizes import Sizes
from clipset.errors import InputError
from clipset.support.weights import check_tensors, fetch_weights, read_checkpoint, shapes_of

_FORMATS = ("*.safetensors", "*.pt")
UNUSED = ("point_head.", "track_head.", "aggregator.patch_embed.mask_token")


def find_checkpoint(weights: str | Path) -> Path:
    """The file that a Hugging Face id, a folder or a file's own path stands for."""
    path = fetch_weights(weights, _FORMATS)
    if not path.is_dir():
        return path
    files = next(filter(None, (list(path.glob(pattern)) for pattern in _FORMATS)), [])
    if len(files) != 1:
        raise InputError(f"{path}: holds {len(files)} checkpoints; give the path of one file")
    return files[0]


def load_network(path: Path, device: torch.device, dtype: torch.dtype) -> Vggt:
    tensors = {
        name: tensor
        for name, tensor in read_checkpoint(path).items()
        if not name.startswith(UNUSED)
    }
    shapes = shapes_of(tensors)
    try:
        network = empty_network(Sizes.of_checkpoint(shapes), dtype)
    except (LookupError, ZeroDivisionError) as error:
        raise InputError(f"{path}: not a VGGT checkpoint: it lacks {error}") from error
    slots = network.state_dict()
    check_tensors(shapes, shapes_of(slots), path)
    network.load_state_dict(
        {name: tensor.to(device, slots[name].dtype) for name, tensor in tensors.items()},
        assign=True,
    )
    # Tokens come with their channels last, which is also the layout that convolutions prefer.
    network.depth_head.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def empty_network(sizes: Sizes, dtype: torch.dtype = torch.float32) -> Vggt:
    """Tensors without storage. Only the backbone's matrices take `dtype`; all else is float32."""
    with torch.device("meta"):
        network = Vggt(sizes)
    for module in network.aggregator.modules():
        if isinstance(module, nn.Linear):
            module.to(dtype)
    return network.requires_grad_(False)
