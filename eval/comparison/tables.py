"""What `eval.compare` prints."""

from collections.abc import Mapping

from clipset.support.terminal import counted
from eval.comparison.alike import SAME_CONDITIONING
from eval.failures import headline
from eval.report import Report, print_line, print_table, some

_RUNS = "first", "second"
_COUNTS = {
    "failed": "Failed",
    "frozen": "Frozen",
    "missing": "Missing",
    "exposed": "Trained on",
    "exposure_unknown": "Not known to be held out",
}


def print_report(report: Report, labels: Mapping[str, str], names: tuple[str, str]) -> None:
    print_line(f"First: {names[0]}. Second: {names[1]}.")
    total = counted(report["videos_all"], "video")
    if any(report.get(headline(key)) for key in labels):
        print_line(f"All {total}, with failures counted against their run:")
        figures = {label: report.get(headline(key)) for key, label in labels.items()}
        _print_differences(report, figures)
    else:
        print_line(f"Every video failed in both runs ({total}), so neither is shown to be better.")
    counts = {label: report[key] for key, label in _COUNTS.items() if any(report[key].values())}
    if counts:
        rows = ([label, *each.values()] for label, each in counts.items())
        print_table([f"Of {total}", "First", "Second"], rows)
    if report["videos"]:
        print_line(
            f"The published protocol, on {counted(report['videos'], 'video')} scored in both:"
        )
        _print_differences(report, {label: report.get(key) for key, label in labels.items()})
    for run, left_out in report["left_out"].items():
        if left_out:
            print_line(
                f"Left out, since only the {run} run has their targets: "
                f"{counted(len(left_out), 'video')} ({some(left_out)})"
            )
    if unlike := report["unlike_conditioning"]:
        print_line(
            f"{len(unlike)} videos have another number of conditioning views in each run, which "
            f"moves the score by itself; {SAME_CONDITIONING}"
        )


def _print_differences(report: Report, figures: Mapping[str, Report | None]) -> None:
    runs = (
        run.title() + (f" (TRAINED ON {count})" if (count := report["exposed"][run]) else "")
        for run in _RUNS
    )
    print_table(
        ["", *runs, "Second - first", "95% interval of the difference"],
        ([label, *each.values()] for label, each in figures.items() if each),
    )
