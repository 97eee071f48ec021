"""The headline figures, `<key>_all`, in which failed and missing videos count against a model."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from eval.generated import count_exposure
from eval.statistics import summarise

Row = dict[str, Any]

# What a failure scores at best. For the camera errors it is the row's `no_motion`.
FAILURE_SCORES = {
    "psnr": 0.0,
    "ssim": 0.0,
    "gain": 0.0,
    "conditioning_psnr": 0.0,
    "lpips": 1.0,
    "mse": 255.0**2,
}
HIGHER_IS_BETTER = frozenset({"psnr", "ssim", "gain", "conditioning_psnr"})


def headline(key: str) -> str:
    return f"{key}_all"


def is_failure(row: Row) -> bool:
    """A video that froze while its camera moved has a published score, and failed all the same."""
    return bool(row.get("failed") or (row.get("frozen") and row.get("camera_moves", True)))


def worst(key: str, *scores: float | None) -> float | None:
    choose = min if key in HIGHER_IS_BETTER else max
    return choose((score for score in scores if score is not None), default=None)


def penalise_failures(rows: Sequence[Row], keys: Iterable[str]) -> None:
    """Gives each row `<key>_all`, starting from its own value under that key or else under `key`.

    A motionless camera is close to some paths, so a failure is also held to the others' mean.
    """
    for key in keys:
        for row in rows:
            row.setdefault(headline(key), row.get(key))
        sound_mean = _mean(row[headline(key)] for row in rows if not is_failure(row))
        # A video that was never begun has no cameras, so the others' paths stand in.
        usual = FAILURE_SCORES.get(key, _mean(row.get("no_motion", {}).get(key) for row in rows))
        for row in filter(is_failure, rows):
            penalty = row.get("no_motion", {}).get(key, usual)
            row[headline(key)] = worst(key, row[headline(key)], sound_mean, penalty)


def _mean(scores: Iterable[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    return float(np.mean(known)) if known else None


def summarise_headlines(
    rows: dict[str, Row], missing: dict[str, Row] | None, keys: Collection[str]
) -> dict[str, Any]:
    """Penalises the failures, and gives the figures with the counts that belong beside them."""
    present = list(rows.values())
    every = [*present, *(missing or {}).values()]
    penalise_failures(every, keys)
    # Alone, motionless cameras would give a run that failed throughout a RotErr as low as 0.
    scored = [] if all(map(is_failure, every)) and FAILURE_SCORES.keys().isdisjoint(keys) else every
    return {
        **summarise(scored, [headline(key) for key in keys]),
        "failed": sum(row["failed"] for row in present),
        **count_exposure(present),
    }
