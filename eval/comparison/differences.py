"""Paired differences between two runs, with failures counted and as published."""

from collections.abc import Sequence

import numpy as np

from eval.failures import Row, headline, is_failure, penalise_failures, worst
from eval.report import Report
from eval.statistics import mean_interval
from eval.videos import pair_names

Pairs = dict[str, tuple[Row, Row]]


def pair_rows(first: Report, second: Report, keys: Sequence[str]) -> Pairs:
    """The rows of every video that both runs were to have, with `<key>_all` for these keys."""
    runs = _rows(first, second), _rows(second, first)
    for rows in runs:
        penalise_failures(list(rows.values()), keys)
    return {name: (row, runs[1][name]) for name, row in sorted(runs[0].items()) if name in runs[1]}


def published_difference(pairs: Pairs, key: str) -> Report | None:
    """Over the videos that have a score in both runs."""
    return _difference(pairs, [[row.get(key) for row in pair] for pair in pairs.values()])


def headline_difference(pairs: Pairs, key: str) -> Report | None:
    """A failure never beats the other run's video. Failures alone would show a false tie."""
    if all(is_failure(row) for pair in pairs.values() for row in pair):
        return None
    scores = []
    for pair in pairs.values():
        own = [row[headline(key)] for row in pair]
        scores.append([worst(key, *own) if is_failure(row) else row[headline(key)] for row in pair])
    return _difference(pairs, scores)


def _rows(run: Report, other: Report) -> dict[str, Row]:
    rows = run["per_video"] | (run.get("missing") or {})
    if run.get("missing") is None:
        # Nothing told this run which references should have a video. The other run does.
        lacking = pair_names(
            other["per_video"].keys() - rows, run.get("references_without_video", ())
        )
        rows |= {name: {"failed": True} for name in lacking}
    copies = {name: dict(row) for name, row in rows.items()}
    for name, row in other["per_video"].items():
        if name in copies and "no_motion" in row:
            copies[name].setdefault("no_motion", row["no_motion"])
    return copies


def _difference(pairs: Pairs, scores: Sequence[Sequence[float | None]]) -> Report | None:
    if not (known := [pair for pair in scores if None not in pair]):
        return None
    before, after = np.array(known).T
    sources = [
        first.get("source_video") or second.get("source_video")
        for (first, second), pair in zip(pairs.values(), scores, strict=True)
        if None not in pair
    ]
    return {
        "first": float(before.mean()),
        "second": float(after.mean()),
        "difference": float(np.mean(after - before)),
        "interval": mean_interval((after - before).tolist(), sources),
    }
