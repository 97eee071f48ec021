"""`python -m eval.camera_metrics`: RotErr, TransErr and CamMC of videos against their cameras."""

import os
from pathlib import Path
from typing import Literal, get_args

from clipset.errors import InputError
from clipset.store.storage import Location, locate
from clipset.support.command import run_command
from eval.camera.path_errors import LABELS
from eval.camera.references import pair_with_references
from eval.camera.scores import score_video, summarise_videos, unscored_video
from eval.camera.tables import print_report
from eval.failures import summarise_headlines
from eval.report import Report, versions, write_json

Estimator = Literal["glomap", "sfm"]

TRIALS = 5
MAX_SEED = 2**30
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "c2v", "camera_metrics")


def evaluate_cameras(
    videos: str | Path,
    reference: str | Location,
    *,
    subset: str | None = None,
    stride: int | None = None,
    frames: str | Path | None = None,
    estimator: Estimator = "glomap",
    trials: int = TRIALS,
    seed: int = 0,
    cache: str | Path | None = CACHE,
    plot: str | Path | None = None,
) -> Report:
    """Reconstruct each video, and measure how far its cameras are from the reference's.

    The arguments are the options of `main`, and the result is what its `--json` saves.

    Example:
        evaluate_cameras("out/generated", "out/cameras")["rot_err_all"]  # Radians, summed.
    """
    _check_settings(estimator, trials, seed)
    frame_lists = None if frames is None else Path(frames)
    pairing = pair_with_references(Path(videos), locate(reference), subset, stride, frame_lists)
    # After the checks, since Ray is slow to import.
    from eval.camera.cache import EstimateCache
    from eval.camera.runner import estimate_all, load_estimator

    seeds = list(range(seed, seed + trials)) if estimator == "glomap" else [0]
    module = load_estimator(estimator)
    method = {
        "estimator": estimator,
        "options": module.OPTIONS,
        "seeds": seeds,
        "versions": versions("pycolmap", "av", "numpy", "scipy"),
    }
    store = None if cache is None else EstimateCache(Path(cache), method, module.SOURCES)
    estimates, from_cache = estimate_all(pairing.videos, estimator, seeds, store)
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
        "settings": {
            "videos": str(videos),
            "reference": str(reference),
            "subset": subset,
            "stride": stride,
            "frames": frames and str(frames),
            **method,
        },
    }


def _check_settings(estimator: str, trials: int, seed: int) -> None:
    if estimator not in get_args(Estimator):
        raise InputError(f"--estimator must be glomap or sfm, not {estimator}")
    if trials < 1:
        raise InputError("--trials must be at least 1")
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"--seed must be from 0 to {MAX_SEED}")


def main(
    videos: Path,
    /,
    reference: str,
    subset: str | None = None,
    stride: int | None = None,
    frames: Path | None = None,
    estimator: Estimator = "glomap",
    trials: int = TRIALS,
    seed: int = 0,
    cache: Path | None = CACHE,
    plot: Path | None = None,
    json: Path | None = None,
) -> None:
    """Score how closely videos follow their cameras: RotErr, TransErr and CamMC.

    Args:
        videos: A folder of videos, each a file or a folder of frames; or one video.
        reference: RealEstate10K pose files named like the videos, or a dataset.
        subset: Of a dataset, only this subset of c2v curate.
        stride: The videos show the reference's frames 0, STRIDE, 2 STRIDE and so on.
        frames: Or: a folder of pose files whose timestamps name them, as c2v generate writes.
        estimator: glomap is the published protocol; sfm is a second opinion, in one trial.
        trials: How many reconstructions of each video to average.
        seed: The first trial's; each further trial takes the next.
        cache: Where finished videos are kept, so that a run resumes. None keeps nothing.
        plot: A folder for a picture of each path against its reference.
        json: Where to save the figures, by video and by trial, and the settings.
    """
    report = evaluate_cameras(
        videos,
        reference,
        subset=subset,
        stride=stride,
        frames=frames,
        estimator=estimator,
        trials=trials,
        seed=seed,
        cache=cache,
        plot=plot,
    )
    print_report(report)
    write_json(json, report)
    if report["failed"] == report["videos"]:
        name, row = next(iter(report["per_video"].items()))
        raise InputError(f"{videos}: no video could be reconstructed ({name}: {row['notes'][0]})")


if __name__ == "__main__":
    run_command(main, "python -m eval.camera_metrics")
