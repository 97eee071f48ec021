"""The table as Markdown, LaTeX and CSV."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from typing import Any

from eval.failures import HIGHER_IS_BETTER, Row, headline
from eval.report import Report
from eval.results.figures import LABELS

_DECIMALS = {"fvd": 1, "psnr": 2, "mse": 4}
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_LATEX |= {"[": "{[}", "*": "{*}"} | {mark: f"\\{mark}" for mark in "&%$#_{}"}
_LATEX |= {"±": r"$\pm$", "↑": r"$\uparrow$", "↓": r"$\downarrow$", "†": r"$^\dagger$"}

Cells = list[list[str]]


def as_markdown(report: Report) -> str:
    lines = []
    for title, cells in _tables(report):
        cells = [[re.sub(r"([\\|*_`<\[])", r"\\\1", cell) for cell in row] for row in cells]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        lines += [f"{title}:", ""]
        lines += [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells]
        lines.append("")
    return "\n".join([*lines, *_legend(report), ""])


def as_latex(report: Report) -> str:
    """Needs the package booktabs."""
    lines = []
    for title, (header, *rows) in _tables(report):
        caption = _latex(" ".join([f"{title}.", *_legend(report)]))
        head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in (header, *rows))
        models = len(report["models"])
        bounds = [r"\midrule", *body[models:]] if body[models:] else []
        lines += [r"\begin{table*}", r"\centering\scriptsize", rf"\caption{{{caption}}}"]
        lines += [rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}", r"\toprule", head]
        lines += [r"\midrule", *body[:models], *bounds, r"\bottomrule"]
        lines += [r"\end{tabular}", r"\end{table*}", ""]
    return "\n".join(lines)


def as_csv(report: Report) -> str:
    """Every figure in full. An interval is the two columns `<key>_low` and `<key>_high`."""
    rows = [dict(_flat(row)) for row in report["rows"]]
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _flat(row: Row) -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if (figure := key.removesuffix("_interval")) == key:
            yield key, value
        else:
            yield from zip((f"{figure}_low", f"{figure}_high"), value or (None, None), strict=True)


def _tables(report: Report) -> Iterator[tuple[str, Cells]]:
    def counting_failures(key: str) -> str:
        return key if key == "fvd" else headline(key)

    yield "With failed and missing videos counted", _cells(report, counting_failures)
    yield "By the published protocol, which leaves them out", _cells(report, lambda key: key)


def _cells(report: Report, figure: Callable[[str], str]) -> Cells:
    rows = report["rows"]
    keys = [key for key in LABELS if any(row[figure(key)] is not None for row in rows)]
    labels = [f"{LABELS[key]} {'↑' if key in HIGHER_IS_BETTER else '↓'}" for key in keys]
    return [["model", *labels, "videos", "failed"]] + [
        [
            row["model"] + f" (TRAINED ON {row['exposed']})" * bool(row["exposed"]),
            *(_cell(row, figure(key), _DECIMALS.get(key, 3)) for key in keys),
            *(str(row[count]) for count in ("videos", "failed")),
        ]
        for row in rows
    ]


def _cell(row: Row, key: str, decimals: int) -> str:
    if row[key] is None:
        return "-"
    text = f"{row[key]:.{decimals}f}"
    if interval := row[f"{key}_interval"]:
        text += f" ± {(interval[1] - interval[0]) / 2:.{decimals}f}"
    return text + " †" * bool(row[f"{key}_differs"])


def _legend(report: Report) -> list[str]:
    legend = ["± is half of the 95% interval over targets."]
    if len(report["models"]) > 1:
        legend.append(f"† marks a paired difference from {report['baseline']} at the 5% level.")
    return legend


def _latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in text)
