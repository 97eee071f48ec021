"""Summarising one score over many videos."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

CONFIDENCE = 0.95


def summarise(rows: Sequence[Mapping[str, Any]], keys: Sequence[str]) -> dict[str, Any]:
    """For each key its mean, `<key>_median` and `<key>_interval`, over the rows that have it."""
    summary: dict[str, Any] = {}
    for key in keys:
        values = [row[key] for row in rows if row.get(key) is not None]
        summary[key] = float(np.mean(values)) if values else None
        summary[f"{key}_median"] = float(np.median(values)) if values else None
        summary[f"{key}_interval"] = mean_interval(values)
    return summary


def mean_interval(values: Sequence[float]) -> list[float] | None:
    """Student's 95% confidence interval of the mean. It takes two values."""
    from scipy.special import stdtrit

    if len(values) < 2:
        return None
    standard_error = np.std(values, ddof=1) / np.sqrt(len(values))
    margin = stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2) * standard_error
    return [float(np.mean(values) - margin), float(np.mean(values) + margin)]
