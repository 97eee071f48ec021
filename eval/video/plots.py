"""The frame measures by frame index."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from clipset.errors import InputError
from eval.report import Report, exposure_mark


def plot_by_frame(reports: Mapping[str, Report], labels: Mapping[str, str], path: Path) -> None:
    """A panel for each measure in `labels` that every run has, and a line for each run."""
    runs = {_legend(name, report): report["per_frame"] for name, report in reports.items()}
    keys = [key for key in labels if all(key in run for run in runs.values())]
    figure = Figure(figsize=(4 * len(keys), 3.5), layout="constrained")
    if path.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
        raise InputError(f"{path}: a plot's name must end in .png, .pdf or .svg")
    for axes, key in zip(figure.subplots(1, len(keys), squeeze=False)[0], keys, strict=True):
        lines = [axes.plot(run[key], marker=".")[0] for run in runs.values()]
        axes.set(title=labels[key], xlabel="frame")
        axes.locator_params(axis="x", integer=True)
        axes.grid(alpha=0.3)
    legend = figure.legend(lines, list(runs), loc="outside lower center", ncols=len(runs))
    for text in legend.get_texts():
        text.set_parse_math(False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)


def _legend(name: str, report: Report) -> str:
    missing = f"without {len(report['missing'])} missing" if report["missing"] else ""
    notes = ", ".join(filter(None, (exposure_mark(report), missing)))
    return f"{name}\n{notes}".strip()
