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


def failure_score(row: Row, key: str) -> float | None:
    return row.get("no_motion", FAILURE_SCORES).get(key)


def worst(key: str, *scores: float | None) -> float | None:
    choose = min if key in HIGHER_IS_BETTER else max
    return choose((score for score in scores if score is not None), default=None)


def charge_failures(rows: Sequence[Row], keys: Iterable[str]) -> None:
    """Gives each row `<key>_all`, starting from its own value under that key or else under `key`.

    A motionless camera is close to some paths, so a failure is also held to the others' mean.
    """
    failures = list(map(is_failure, rows))
    for key in keys:
        scores: list[Any] = [row.get(headline(key), row.get(key)) for row in rows]
        sound = [score for score, failed in zip(scores, failures, strict=True) if not failed]
        mean = float(np.mean(sound)) if sound else None
        for row, score, failed in zip(rows, scores, failures, strict=True):
            charged = worst(key, score, mean, failure_score(row, key)) if failed else score
            row[headline(key)] = charged


def summarise_headlines(
    rows: dict[str, Row], missing: dict[str, Row] | None, keys: Collection[str]
) -> dict[str, Any]:
    """Charges the failures, and gives the figures with the counts that must be read beside them."""
    present = list(rows.values())
    every = [*present, *(missing or {}).values()]
    charge_failures(every, keys)
    return {
        **summarise(every, [headline(key) for key in keys]),
        "failed": sum(row["failed"] for row in present),
        **count_exposure(present),
    }
