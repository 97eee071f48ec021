"""Every method's scores on every task."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch

from clipset.support.devices import without_tensorfloat32
from eval.novel_views.inputs import Frames
from eval.novel_views.methods import Prediction
from eval.novel_views.protocol import Task
from eval.novel_views.tables import COLUMNS
from eval.report import Report
from eval.statistics import summarise
from eval.video import checkpoints
from eval.video.frame_scores import frame_scores, load_lpips

Row = dict[str, float | None]


class MethodScorer:
    def __init__(self, alexnet_weights: str | Path | None, device: torch.device) -> None:
        self._weights = checkpoints.FoundWeights()
        path = self._weights.find("lpips", checkpoints.ALEXNET, alexnet_weights)
        self._lpips = load_lpips(path, device) if path else None
        self._by_window: dict[str, dict[str, Row]] = {}
        self._by_clip: dict[str, list[dict[str, Row]]] = defaultdict(list)

    def add(self, task: Task, real: Frames, predictions: Mapping[str, Prediction]) -> None:
        rows = {method: self._score(prediction, real) for method, prediction in predictions.items()}
        self._by_window[task.name] = rows
        self._by_clip[task.clip.id].append(rows)

    def report(self) -> Report:
        """Means over a window's frames, then over a clip's windows, then over the clips."""
        by_clip = {clip: _summaries(windows) for clip, windows in self._by_clip.items()}
        return {
            "methods": _summaries(list(by_clip.values())),
            "clips": len(by_clip),
            "windows": len(self._by_window),
            "not_computed": self._weights.not_computed,
            "per_clip": by_clip,
            "per_window": self._by_window,
        }

    def _score(self, prediction: Prediction, real: Frames) -> Row:
        """Of whole frames, masked or not. One at a time, since SSIM takes much memory."""
        pairs = torch.stack([prediction.frames, real], dim=1).permute(0, 1, 4, 2, 3)[:, :, None]
        with without_tensorfloat32():
            frames = [frame_scores(ours.float(), its.float(), self._lpips) for ours, its in pairs]
        means = {key: float(np.mean([each[key] for each in frames])) for key in frames[0]}
        share = None if prediction.masks is None else float(prediction.masks.float().mean())
        return {**means, "coverage": share, **prediction.costs}


def _summaries(groups: Sequence[Mapping[str, Row]]) -> dict[str, Report]:
    return {
        method: summarise([group[method] for group in groups], list(COLUMNS))
        for method in groups[0]
    }
