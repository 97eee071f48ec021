"""What every command shows and saves."""

import json
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Column, Table

from clipset.support.terminal import counted
from eval.failures import headline

Report = dict[str, Any]
"""A command's result as plain data: the summary's figures, then details and `settings`."""

MAX_LISTED = 40
MAX_EXAMPLES = 3
# Piped output has no width of its own, and a log should keep each row on one line.
PIPED_WIDTH = 160


def print_line(text: str) -> None:
    _console().print(text, soft_wrap=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]], digits: int = 3) -> None:
    table = Table(*(Column(header, overflow="fold") for header in headers), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*(_cell(value, digits) for value in row))
    _console().print(table)


def print_summary(
    report: Report, labels: Mapping[str, str], beside: str = "Published protocol"
) -> None:
    """Each computed key of `labels`: its figures with failures counted, then its plain mean."""
    rows = []
    for key, label in labels.items():
        shown = headline(key) if headline(key) in report else key
        if report[shown] is not None or report[key] is not None:
            figures = (report[shown + suffix] for suffix in ("", "_median", "_interval"))
            rows.append([label, *figures, report[key] if shown != key else None])
    mark = exposure_mark(report)
    print_table([mark, "Mean of all", "Median", "95% interval of the mean", beside], rows)


def print_frame_scores(report: Report, labels: Mapping[str, str], distance: str) -> None:
    """A report of PSNR and its like. `distance` is the key of its one figure over the whole set."""
    figure = "" if report[distance] is None else f", {distance.upper()} {report[distance]:.3f}"
    print_line(counted(report["videos"], "video") + figure)
    print_summary(report, labels)
    print_failures(report)
    print_notes(report)


def exposure_mark(report: Report) -> str:
    """For the corner of every table and the legend of every plot; empty if nothing was exposed."""
    exposed = report.get("exposed")
    return f"TRAINED ON {exposed} of {counted(report['videos'], 'video')}" if exposed else ""


def print_failures(report: Report, prefix: str = "") -> None:
    """The videos that count as 0 dB in the mean of all."""
    rows = report["per_video"]
    if names := [f"{name}: {row['degenerate']}" for name, row in rows.items() if row.get("failed")]:
        print_line(
            f"{prefix}{len(names)} of {len(rows)} videos are flat, frozen or blurred, and count as "
            f"0 dB in the mean of all ({some(names)})"
        )
    if names := list(report["missing"] or ()):
        print_line(
            f"{prefix}Missing, and counted as 0 dB in the mean of all: "
            f"{counted(len(names), 'video')} ({some(names)})"
        )


def print_notes(report: Report) -> None:
    """What was left out of the figures, and what was not held out from training."""
    for note in report.get("notes", ()):
        print_line(note)
    for measure, reason in report.get("not_computed", {}).items():
        print_line(f"{measure}: not computed: {reason}")
    missing = report.get("missing") or {}
    if names := [name for name in report.get("unpaired", ()) if name not in missing]:
        print_line(f"{len(names)} left out for want of a pair: {some(names, MAX_LISTED)}")
    if unused := report.get("references_without_video"):
        print_line(f"References without a video: {len(unused)} ({some(unused)})")
    if names := [name for name, row in report.get("per_video", {}).items() if row["exposed"]]:
        total = counted(len(names), "video")
        print_line(f"Not held out: the model trained on the footage of {total} ({some(names)}).")
    if count := report.get("exposure_unknown"):
        print_line(f"Not known to be held out, for want of a record: {counted(count, 'video')}.")


def progress_bar() -> Progress:
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def write_json(path: Path | None, report: Report) -> None:
    if path is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(report, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def versions(*packages: str) -> dict[str, str]:
    return {package: version(package) for package in packages}


def some(names: Sequence[str], most: int = MAX_EXAMPLES) -> str:
    return ", ".join([*names[:most], *["..."] * (len(names) > most)])


def _console() -> Console:
    # Without markup, a name such as clip[red] stays as it is.
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = PIPED_WIDTH
    return console


def _cell(value: Any, digits: int) -> str:
    if value is None:
        return "-"
    if isinstance(value, list):
        return " to ".join(_cell(bound, digits) for bound in value)
    return f"{value:.{digits}f}" if isinstance(value, float) else str(value)
