"""Scoring pairs of videos one after another, a few frames at a time."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from jaxtyping import UInt8

from clipset.errors import InputError
from clipset.images import fit_size, resize
from clipset.support.devices import default_device, without_tensorfloat32
from eval.method import DECODING_SOURCES, ResultCache
from eval.report import versions
from eval.video import checkpoints, i3d
from eval.video.degeneracy import contrast, is_flat_beside
from eval.video.frame_scores import MIN_SIDE, frame_scores, load_lpips
from eval.video.fvd import VideoEmbedder
from eval.videos import Video

# Sixteen frames of 256x256. SSIM holds some hundreds of bytes for each pixel.
BATCH_PIXELS = 1 << 20
SOURCES = ("eval.video", "clipset.support.devices", "clipset.support.weights", *DECODING_SOURCES)


@dataclass(frozen=True)
class VideoScores:
    by_frame: dict[str, list[float]]
    """Each measure's value for each frame."""
    is_flat: bool
    """Whether the video is one blank colour, and its target is not."""
    size: list[int]
    target_digest: str
    """Of the target's pixels."""
    features: list[list[float]] | None
    """I3D's logits of the video and of its target, given its weights and enough frames."""


class VideoScorer:
    """Holds the networks whose weights were found."""

    def __init__(
        self,
        i3d_weights: str | Path | None,
        alexnet_weights: str | Path | None,
        max_size: int | None,
        cache: Path | None = None,
    ) -> None:
        if max_size is not None and max_size < 1:
            raise InputError("--max-size must be at least 1")
        self.device, self._max_size = default_device(), max_size
        found = checkpoints.FoundWeights()
        self.not_computed = found.not_computed
        i3d_path = found.find("fvd", checkpoints.I3D, i3d_weights)
        alexnet_path = found.find("lpips", checkpoints.ALEXNET, alexnet_weights)
        self._embed = VideoEmbedder(i3d_path, self.device) if i3d_path else None
        self._lpips = load_lpips(alexnet_path, self.device) if alexnet_path else None
        self.settings: dict[str, object] = {
            "max_size": max_size,
            "device": str(self.device),
            "weights": found.files,
            "versions": versions("torch", "torchmetrics", "av", "pillow"),
        }
        self._cache = cache and ResultCache(cache, self.settings, SOURCES)

    def score(self, generated: Video, target: Video) -> VideoScores:
        """The two videos must have as many frames."""
        if not self._cache:
            return self._score(generated, target)
        if known := self._cache.get(key := self._cache.key(generated.digest(), target.digest())):
            return VideoScores(**known)
        scores = self._score(generated, target)
        if key == self._cache.key(generated.digest(), target.digest()):  # Neither was replaced.
            self._cache.put(key, vars(scores))
        return scores

    def _score(self, generated: Video, target: Video) -> VideoScores:
        scores: dict[str, list[float]] = {}
        prepared, contrasts, digest, features = [], [], hashlib.sha256(), None
        with without_tensorfloat32():
            for pairs in self._batches(generated, target):
                contrasts += [[contrast([frame]) for frame in pair] for pair in pairs]
                digest.update(pairs[:, 1].tobytes())
                batches = torch.from_numpy(pairs).to(self.device).permute(1, 0, 4, 2, 3).float()
                for name, values in frame_scores(batches[0], batches[1], self._lpips).items():
                    scores.setdefault(name, []).extend(values)
                if self._embed:
                    prepared.append([self._embed.prepare(batch) for batch in batches])
            if self._embed and len(scores["mse"]) >= i3d.MIN_FRAMES:
                sides = zip(*prepared, strict=True)
                features = [self._embed(torch.cat(parts)).tolist() for parts in sides]
        is_flat = is_flat_beside(*np.median(contrasts, axis=0).tolist())
        return VideoScores(scores, is_flat, list(pairs.shape[2:4]), digest.hexdigest(), features)

    def _batches(
        self, generated: Video, target: Video
    ) -> Iterator[UInt8[np.ndarray, "frame 2 height width 3"]]:
        pairs = zip(generated.frames(), target.frames(), strict=True)
        for first in pairs:
            (height, width, _), (target_height, target_width, _) = (frame.shape for frame in first)
            size = fit_size(height, width, self._max_size)
            if size != fit_size(target_height, target_width, self._max_size):
                raise InputError(
                    f"{generated.path} is {width}x{height} and {target.path} is "
                    f"{target_width}x{target_height}; crop and resize the targets as the model did"
                )
            if min(size) < MIN_SIDE:
                raise InputError(
                    f"{generated.path}: frames must be at least {MIN_SIDE} pixels a side"
                )
            batch = [first, *islice(pairs, max(0, BATCH_PIXELS // (height * width) - 1))]
            yield np.array([[resize(frame, *size) for frame in pair] for pair in batch])
