"""Summarising one score over many videos, of which those from one source are not independent."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

CONFIDENCE = 0.95


def summarise(rows: Sequence[Mapping[str, Any]], keys: Sequence[str]) -> dict[str, Any]:
    """For each key its mean, `<key>_median` and `<key>_interval`, over the rows that have it."""
    summary: dict[str, Any] = {}
    for key in keys:
        scored = [row for row in rows if row.get(key) is not None]
        values, sources = [row[key] for row in scored], [row.get("source_video") for row in scored]
        summary[key] = float(np.mean(values)) if values else None
        summary[f"{key}_median"] = float(np.median(values)) if values else None
        summary[f"{key}_interval"] = mean_interval(values, sources)
    return summary


def mean_interval(
    values: Sequence[float], sources: Sequence[str | None] | None = None
) -> list[float] | None:
    """The 95% confidence interval of the mean, by a jackknife that leaves out each source in turn.

    It takes two sources. Where no two values share one, it is Student's interval.
    """
    numbers: dict[str | int, int] = {}
    labels = [source or index for index, source in enumerate(sources or [None] * len(values))]
    groups = [numbers.setdefault(label, len(numbers)) for label in labels]
    if (count := len(numbers)) < 2:
        return None
    mean = float(np.mean(values))
    shifts = np.bincount(groups, np.subtract(values, mean)) / (len(values) - np.bincount(groups))
    return interval_around(mean, np.sqrt(np.square(shifts).sum() * (count - 1) / count), count)


def interval_around(value: float, standard_error: float, sources: int) -> list[float]:
    from scipy.special import stdtrit

    margin = float(stdtrit(sources - 1, (1 + CONFIDENCE) / 2) * standard_error)
    return [value - margin, value + margin]
