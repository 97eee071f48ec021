"""A row's figures with their intervals, and their differences from the baseline's.

Seeds of a target, and targets from one video, are alike. So every interval is over source videos.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from eval.camera.path_errors import LABELS as CAMERA_LABELS
from eval.failures import Row, headline
from eval.report import Report
from eval.results.entries import Entry
from eval.statistics import interval_around, mean_interval
from eval.video.summary import LABELS as FRAME_LABELS
from eval.video.summary import Features

LABELS = {"fvd": "FVD"} | FRAME_LABELS | {"mse": "MSE (0-1)"} | CAMERA_LABELS
RESAMPLES = 200
# Published tables give MSE of values from 0 to 1.
_SCALES = {"mse": 255.0**-2}


@dataclass
class Figures:
    sources: dict[str, str] = field(default_factory=dict)
    """The source video of each target of which it is known."""
    by_target: dict[str, dict[str, float]] = field(default_factory=dict)
    """By key, the mean score of each target's videos."""
    fvd: float | None = None
    fvd_resamples: np.ndarray | None = None
    fvd_videos: dict[str, int] = field(default_factory=dict)
    """How many of each target. FVD falls as a set grows, so only equal sets are compared."""

    def add_scores(self, entry: Entry, report: Report, keys: list[str]) -> None:
        rows: dict[str, Row] = report["per_video"] | (report["missing"] or {})
        for key in keys:
            for figure in (key, headline(key)):
                scores = defaultdict(list)
                # A run that failed throughout has no figure, whatever its failures score.
                for name, row in rows.items() if report.get(figure, True) is not None else ():
                    if row.get(figure) is not None:
                        scores[entry.target_of(name)].append(row[figure] * _SCALES.get(key, 1))
                self.by_target[figure] = {name: float(np.mean(s)) for name, s in scores.items()}

    def add_features(self, entry: Entry, fvd: float | None, features: Features) -> None:
        """Rows with the same targets draw the same resamples, which pairs their differences."""
        from eval.video.fvd import sample_distance

        groups = defaultdict(list)
        for name, pair in features.items():
            groups[self.source_of(entry.target_of(name))].append(pair)
        self.fvd, self.fvd_videos = fvd, Counter(map(entry.target_of, features))
        if len(stacks := [np.stack(groups[source]) for source in sorted(groups)]) > 1:
            draws = np.random.default_rng(0).integers(len(stacks), size=(RESAMPLES, len(stacks)))
            resampled = (np.concatenate([stacks[index] for index in draw]) for draw in draws)
            self.fvd_resamples = np.array(list(map(sample_distance, resampled)))

    def columns(self, baseline: "Figures | None") -> dict[str, Any]:
        """For each key: its value, `<key>_interval`, and `<key>_differs` from the baseline."""
        columns = _columns("fvd", self.fvd, self._around(self.fvd, self.fvd_resamples), None)
        if baseline and self.fvd_resamples is not None and self.fvd_videos == baseline.fvd_videos:
            assert self.fvd is not None and baseline.fvd is not None
            changes = self.fvd_resamples - baseline.fvd_resamples
            columns["fvd_differs"] = _excludes_zero(self._around(self.fvd - baseline.fvd, changes))
        keys = [key for key in LABELS if key != "fvd"]
        for key in (*keys, *map(headline, keys)):
            ours = self.by_target.get(key, {})
            theirs = baseline.by_target.get(key, {}) if baseline else {}
            change = self._interval({n: ours[n] - theirs[n] for n in ours if n in theirs})
            mean = float(np.mean(list(ours.values()))) if ours else None
            columns |= _columns(key, mean, self._interval(ours), _excludes_zero(change))
        return columns

    def source_of(self, target: str) -> str:
        return self.sources.get(target, target)

    def _interval(self, by_target: dict[str, float]) -> list[float] | None:
        return mean_interval(list(by_target.values()), list(map(self.source_of, by_target)))

    def _around(self, value: float | None, resamples: np.ndarray | None) -> list[float] | None:
        """Repeated videos raise the FVD of every resample, so only their spread is used."""
        if value is None or resamples is None:
            return None
        sources = len(set(map(self.source_of, self.fvd_videos)))
        return interval_around(value, resamples.std(ddof=1), sources)


def _columns(key: str, value: Any, interval: Any, differs: bool | None) -> dict[str, Any]:
    return {key: value, f"{key}_interval": interval, f"{key}_differs": differs}


def _excludes_zero(interval: list[float] | None) -> bool | None:
    return None if interval is None else not interval[0] <= 0 <= interval[1]
