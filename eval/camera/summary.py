"""From videos with their references to the report on all of them."""

from contextlib import ExitStack
from pathlib import Path
from typing import Literal, get_args

from clipset.errors import InputError
from eval.camera.path_errors import LABELS
from eval.camera.references import Pairing
from eval.camera.scores import score_video, summarise_videos, unscored_video
from eval.failures import summarise_headlines
from eval.report import Report, versions

Estimator = Literal["glomap", "sfm"]

TRIALS = 5
MAX_SEED = 2**30


def score_pairing(
    pairing: Pairing,
    estimator: Estimator,
    trials: int,
    seed: int,
    cache: Path | None,
    plot: str | Path | None = None,
    keep_ray: ExitStack | None = None,
) -> Report:
    # Not before they are needed, since Ray is slow to import.
    from eval.camera.cache import EstimateCache
    from eval.camera.runner import estimate_all, load_estimator

    seeds = list(range(seed, seed + trials)) if estimator == "glomap" else [0]
    module = load_estimator(estimator)
    method = {
        "estimator": estimator,
        "options": module.OPTIONS,
        "seeds": seeds,
        "versions": versions("pycolmap", "av", "pillow", "numpy", "scipy"),
    }
    store = None if cache is None else EstimateCache(cache, method, module.SOURCES)
    estimates, from_cache = estimate_all(pairing.videos, estimator, seeds, store, keep_ray)
    rows = {name: score_video(posed, estimates[name]) for name, posed in pairing.videos.items()}
    rows |= {name: unscored_video(*each) for name, each in pairing.unreadable.items()}
    for name, record in pairing.records.items():
        rows[name] |= record.marks()
    missing = None
    if pairing.missing is not None:
        missing = {name: unscored_video("missing", path) for name, path in pairing.missing.items()}
    if plot is not None:
        from eval.camera.plots import plot_paths

        plot_paths(pairing.videos, estimates, rows, Path(plot))
    return {
        **summarise_headlines(rows, missing, LABELS),
        **summarise_videos(list(rows.values())),
        "missing": missing,
        "unpaired": pairing.unpaired,
        "references_without_video": pairing.references_without_video,
        "from_cache": from_cache,
        "per_video": dict(sorted(rows.items())),
        "notes": pairing.notes(),
        "fit": pairing.framing and pairing.framing.fit,
        "fit_is_guess": pairing.framing and pairing.framing.is_guess,
        "settings": method,
    }


def check_settings(estimator: str, trials: int, seed: int) -> None:
    if estimator not in get_args(Estimator):
        raise InputError(f"--estimator must be glomap or sfm, not {estimator}")
    if trials < 1:
        raise InputError("--trials must be at least 1")
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"--seed must be from 0 to {MAX_SEED}")
