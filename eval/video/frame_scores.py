"""SSIM, LPIPS, PSNR and MSE of each frame against its target."""

from collections import OrderedDict
from pathlib import Path

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torchmetrics.functional import mean_squared_error
from torchmetrics.functional.image import (
    peak_signal_noise_ratio,
    structural_similarity_index_measure,
)

# The public class can only download AlexNet; this is the network behind it.
from torchmetrics.functional.image.lpips import _LPIPS

from clipset.support.weights import read_checkpoint
from eval.video.checkpoints import load_strictly

Pixels = Float[Tensor, "frame 3 height width"]
"""RGB from 0 to 255."""

WHITE = 255.0
# A frame that equals its target, as the first one may, would make every mean infinite.
MAX_PSNR = 100.0
# AlexNet's strides leave nothing of a smaller frame.
MIN_SIDE = 32


def load_lpips(alexnet_weights: Path, device: torch.device) -> nn.Module:
    """LPIPS 0.1: torchvision's AlexNet from a file, and the linear weights of torchmetrics."""
    lpips = _LPIPS(net="alex", pnet_rand=True)
    layers = OrderedDict(layer for part in lpips.net.children() for layer in part.named_children())
    tensors = {
        name.removeprefix("features."): tensor
        for name, tensor in read_checkpoint(alexnet_weights).items()
        if not name.startswith("classifier.")
    }
    load_strictly(nn.Sequential(layers), tensors, alexnet_weights)
    return lpips.to(device)


@torch.inference_mode()
def frame_scores(
    generated: Pixels, target: Pixels, lpips: nn.Module | None
) -> dict[str, list[float]]:
    """Each measure's value for each frame."""
    scores = {
        "ssim": structural_similarity_index_measure(
            generated, target, data_range=WHITE, reduction="none"
        ),
        "psnr": peak_signal_noise_ratio(
            generated, target, data_range=WHITE, reduction="none", dim=(1, 2, 3)
        ).clamp(max=MAX_PSNR),
        "mse": mean_squared_error(
            generated.flatten(1).T, target.flatten(1).T, num_outputs=len(target)
        ),
    }
    if lpips is not None:
        scores["lpips"] = lpips(generated / WHITE, target / WHITE, normalize=True)
    return {name: torch.as_tensor(values).flatten().tolist() for name, values in scores.items()}
