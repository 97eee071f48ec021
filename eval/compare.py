"""`python -m eval.compare`: two runs of a metrics command, video by video."""

from pathlib import Path

from clipset.errors import InputError
from clipset.support.command import run_command
from clipset.support.text import read_json
from eval import consistency, video_metrics
from eval.camera import path_errors
from eval.comparison.alike import check_alike
from eval.comparison.differences import (
    Pairs,
    headline_difference,
    pair_rows,
    published_difference,
)
from eval.comparison.tables import print_report
from eval.failures import FAILURE_SCORES, headline, is_failure
from eval.generated import count_exposure
from eval.report import Report, print_failures, write_json

LABELS = path_errors.LABELS | video_metrics.LABELS | consistency.LABELS
COMMANDS = "eval.camera_metrics, eval.video_metrics or eval.consistency"


def compare_runs(first: Report, second: Report) -> Report:
    """For each measure, both means and their difference (second minus first) with its interval.

    `<key>_all` counts failures, and `<key>` is over the videos that have a score in both runs.
    """
    check_alike(first, second)
    runs = {"first": first, "second": second}
    samples = [next(iter(run["per_video"].values())) for run in runs.values()]
    keys = [key for key in LABELS if all(key in row for row in samples)]
    if not keys:
        raise InputError("the two runs have no measure in common")
    penalised = [key for key in keys if key in FAILURE_SCORES or key in path_errors.LABELS]
    pairs = pair_rows(first, second, penalised)
    if not pairs:
        raise InputError("the two runs have no video in common")
    figures = {headline(key): headline_difference(pairs, key) for key in penalised}
    figures |= {key: published_difference(pairs, key) for key in keys}
    scored = [
        {name for name, row in run["per_video"].items() if row[keys[0]] is not None}
        for run in runs.values()
    ]
    both = sorted(scored[0] & scored[1])
    counts = _counts(first, pairs), _counts(second, pairs)
    return {
        **figures,
        "videos_all": len(pairs),
        **{key: {"first": counts[0][key], "second": counts[1][key]} for key in counts[0]},
        "videos": len(both),
        "unlike_conditioning": [
            name for name in both if len({row.get("conditioning_views") for row in pairs[name]}) > 1
        ],
        "only_first": sorted(scored[0] - scored[1]),
        "only_second": sorted(scored[1] - scored[0]),
        "left_out": {which: sorted(run["per_video"].keys() - pairs) for which, run in runs.items()},
        "settings": {"first": first["settings"], "second": second["settings"]},
    }


def _counts(run: Report, pairs: Pairs) -> dict[str, int]:
    """Among the videos that are compared."""
    rows = [run["per_video"][name] for name in pairs if name in run["per_video"]]
    failed = sum(bool(row.get("failed")) for row in rows)
    return {
        "failed": failed,
        "frozen": sum(map(is_failure, rows)) - failed,
        "missing": len(pairs) - len(rows),
        **count_exposure(rows),
    }


def read_run(path: Path) -> Report:
    match run := read_json(path):
        case {"per_video": dict(rows), "settings": dict()} if rows:
            return run
    raise InputError(f"{path}: not the --json of {COMMANDS}")


def main(first: Path, second: Path, /, plot: Path | None = None, json: Path | None = None) -> None:
    """Compare two runs video by video, counting their failures, with a paired confidence interval.

    Args:
        first: The --json file of eval.camera_metrics, eval.video_metrics or eval.consistency.
        second: The --json file of another run of the same command.
        plot: For eval.video_metrics: where to save a picture of both runs by frame index.
        json: Where to save the figures and both runs' settings.
    """
    runs = read_run(first), read_run(second)
    if plot is not None and not all("per_frame" in run for run in runs):
        raise InputError("--plot needs two runs of eval.video_metrics")
    report = compare_runs(*runs)
    print_report(report, LABELS, (str(first), str(second)))
    if "psnr" in report:
        for path, run in zip((first, second), runs, strict=True):
            print_failures(run, f"{path}: ")
    write_json(json, report)
    if plot is not None:
        from eval.video.plots import plot_by_frame

        plot_by_frame({str(first): runs[0], str(second): runs[1]}, LABELS, plot)


if __name__ == "__main__":
    run_command(main, "python -m eval.compare")
