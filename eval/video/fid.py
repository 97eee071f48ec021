"""The features of the Fréchet Inception Distance (Heusel et al., 2017), as pytorch-fid has them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import Inception3

from clipset.support.devices import without_tensorfloat32
from clipset.support.weights import read_checkpoint
from eval.video.checkpoints import load_strictly
from eval.video.frame_scores import Pixels

FEATURES = 2048
CLASSES = 1008
FRAME_SIZE = 299

# The graph of 2015, from which the weights come, pools otherwise than torchvision in these blocks.
POOLS: dict[str, Callable[..., Tensor]] = {
    f"Mixed_{block}": partial(functional.avg_pool2d, count_include_pad=False)
    for block in ("5b", "5c", "5d", "6b", "6c", "6d", "6e", "7b")
} | {"Mixed_7c": functional.max_pool2d}


class FrameEmbedder:
    def __init__(self, weights: Path, device: torch.device) -> None:
        network = Inception3(CLASSES, aux_logits=False, init_weights=False)
        load_strictly(network, read_checkpoint(weights), weights)
        network.fc = nn.Identity()
        for name, pool in POOLS.items():
            _replace_pooling(network.get_submodule(name), pool)
        self._network = network.to(device).eval()

    @torch.inference_mode()
    def __call__(self, frames: Pixels) -> Float[np.ndarray, "frame 2048"]:
        """Squeezed to a square without antialiasing, which published figures depend on."""
        prepared = functional.interpolate(frames, FRAME_SIZE, mode="bilinear") / 127.5 - 1
        with without_tensorfloat32():
            return self._network(prepared).double().cpu().numpy()


def _replace_pooling(block: nn.Module, pool: Callable[..., Tensor]) -> None:
    """Feeds the block's pooling branch `pool` of the block's input, not torchvision's."""
    inputs: list[Tensor] = []
    block.register_forward_pre_hook(lambda _, arguments: inputs.extend(arguments))
    block.get_submodule("branch_pool").register_forward_pre_hook(
        lambda *_: pool(inputs.pop(), 3, stride=1, padding=1)
    )
