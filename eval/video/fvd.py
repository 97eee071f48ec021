"""The Fréchet Video Distance."""

from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from clipset.support.weights import read_checkpoint
from eval.video.checkpoints import load_strictly
from eval.video.frame_scores import Pixels
from eval.video.i3d import CLASSES, FRAME_SIZE, build_i3d


class VideoEmbedder:
    """I3D's logits of a video, as VideoGPT computes them."""

    def __init__(self, weights: Path, device: torch.device) -> None:
        network = build_i3d()
        load_strictly(network, read_checkpoint(weights), weights)
        self._network = network.to(device).eval()

    @staticmethod
    def prepare(frames: Pixels) -> Float[Tensor, "frame 3 224 224"]:
        """Squeezed to a square without antialiasing, which published figures depend on."""
        return functional.interpolate(frames, FRAME_SIZE, mode="bilinear") / 127.5 - 1

    @torch.inference_mode()
    def __call__(self, prepared: Float[Tensor, "frame 3 224 224"]) -> Float[np.ndarray, "400"]:
        video = prepared.transpose(0, 1)[None].contiguous()
        return self._network(video)[0].flatten(1).mean(dim=1).double().cpu().numpy()


class Gaussian:
    """The running mean and covariance of feature vectors (Welford, 1962)."""

    def __init__(self, size: int = CLASSES) -> None:
        self.count = 0
        self.mean = np.zeros(size)
        self._scatter = np.zeros((size, size))

    def add(self, features: Float[np.ndarray, "feature"]) -> None:
        self.count += 1
        offset = features - self.mean
        self.mean += offset / self.count
        self._scatter += np.outer(offset, features - self.mean)

    def covariance_root(self) -> Float[np.ndarray, "feature feature"]:
        variances, axes = np.linalg.eigh(self._scatter / (self.count - 1))
        return (axes * np.sqrt(variances.clip(min=0))) @ axes.T


def frechet_distance(first: Gaussian, second: Gaussian) -> float:
    """Between Gaussians fitted to each set. It stays accurate with fewer videos than features."""
    return _distance(first.mean - second.mean, first.covariance_root(), second.covariance_root())


def sample_distance(pairs: Float[np.ndarray, "video 2 feature"]) -> float:
    """The same, from the features themselves, and quick enough to repeat for a bootstrap."""
    means = pairs.mean(axis=0, dtype=np.float64)
    deviations = (pairs - means) / np.sqrt(len(pairs) - 1)
    first, second = np.asarray(np.linalg.qr(deviations.swapaxes(0, 1), mode="r"))
    return _distance(means[0] - means[1], first, second)


def _distance(offset: np.ndarray, first_root: np.ndarray, second_root: np.ndarray) -> float:
    """Each covariance is `root.T @ root`."""
    # The trace of the equation's square root is the sum of these singular values.
    overlap = np.linalg.norm(first_root @ second_root.T, "nuc")
    spread = np.square(first_root).sum() + np.square(second_root).sum() - 2 * overlap
    return float(np.square(offset).sum() + max(spread, 0.0))
