"""Scoring each field's renders, with what shows whether the score is to be trusted."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from eval.camera.path_errors import camera_moves, path_signature
from eval.field.views import Frames
from eval.posed.finding import ConditionedVideo
from eval.posed.fits import FieldRenders
from eval.video import checkpoints
from eval.video.degeneracy import degeneracy, detail, has_collapsed
from eval.video.frame_scores import Pixels, frame_scores
from eval.video.fvd import Gaussian, frechet_distance


class RenderScorer:
    """Holds Inception, if its weights were found, and the features of the frames so far."""

    def __init__(self, inception_weights: str | Path | None, device: torch.device) -> None:
        self.device, self.weights, self._embed = device, checkpoints.FoundWeights(), None
        if path := self.weights.find("fid", checkpoints.INCEPTION, inception_weights):
            from eval.video.fid import FEATURES, FrameEmbedder  # Torchvision is slow to import.

            self._embed = FrameEmbedder(path, device)
            self._features = Gaussian(FEATURES), Gaussian(FEATURES)

    def add(self, source: ConditionedVideo, fit: FieldRenders) -> dict[str, Any]:
        """The video's row of the report."""
        split, given = fit.split, len(fit.split.conditioning)
        video, conditioning = split.video.frames, split.conditioning.frames
        renders, left_out = fit.renders[given:], video[split.left_out]
        if self._embed:
            for gaussian, frames in zip(self._features, (renders, left_out), strict=True):
                for features in self._embed(self._pixels(frames)):
                    gaussian.add(features)
        scores = self._scores(renders, left_out)
        before, after = (
            self._scores(video[np.add(split.left_out, step)], left_out)["psnr"] for step in (-1, 1)
        )
        cameras = source.posed.camera_from_world
        real = None if source.conditioning is None else conditioning
        return {
            "psnr": float(np.mean(scores["psnr"])),
            "ssim": float(np.mean(scores["ssim"])),
            "gain": float(np.mean(scores["psnr"] - np.maximum(before, after))),
            "conditioning_psnr": float(
                np.mean(self._scores(fit.renders[:given], conditioning)["psnr"])
            ),
            "detail": detail(video),
            "conditioning_detail": detail(conditioning),
            "degenerate": degeneracy(video, conditioning),
            "failed": has_collapsed(video, real, camera_moves(cameras)),
            "path_signature": path_signature(cameras),
            "frames": split.numbers[-1] + 1,
            "size": list(split.video.size),
            "conditioning_views": given,
            "left_out": [split.numbers[index] for index in split.left_out],
            "psnr_by_frame": scores["psnr"],
        }

    def fid(self) -> float | None:
        """Over all frames left out; where it is None, `weights.not_computed` says why."""
        if self._embed and self._features[0].count < 2:
            self.weights.not_computed["fid"] = "it compares sets of at least two frames"
        return None if "fid" in self.weights.not_computed else frechet_distance(*self._features)

    def _scores(self, frames: Frames, targets: Frames) -> dict[str, list[float]]:
        return frame_scores(self._pixels(frames), self._pixels(targets), None)

    def _pixels(self, frames: Frames) -> Pixels:
        return torch.tensor(frames, device=self.device).permute(0, 3, 1, 2).float()
