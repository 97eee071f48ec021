"""The table as Markdown, LaTeX and CSV."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any

from eval.failures import HIGHER_IS_BETTER, Row, headline
from eval.report import Report
from eval.results.figures import LABELS

_DECIMALS = {"fvd": 1, "psnr": 2, "mse": 5}
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_LATEX |= {"[": "{[}", "*": "{*}"} | {mark: f"\\{mark}" for mark in "&%$#_{}"}
_LATEX |= {"±": r"$\pm$", "↑": r"$\uparrow$", "↓": r"$\downarrow$", "†": r"$^\dagger$"}
_LATEX |= {"`": r"\textasciigrave{}", '"': r"\texttt{\char34}", "\n": " "}
# A table that is wider than the page shrinks to fit it.
_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"

Cells = list[list[str]]


def as_markdown(report: Report) -> str:
    lines = []
    for title, cells in _tables(report):
        cells = [list(map(_markdown, row)) for row in cells]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        lines += [f"{title}:", ""]
        lines += [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells]
        lines.append("")
    lines += [*map(_markdown, report["legend"]), ""]
    lines += ["- " + _markdown(note).replace(r"\`", "`") for note in report["notes"]]
    return "\n".join(lines).rstrip() + "\n"


def as_latex(report: Report) -> str:
    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    lines += [f"% {line}" for note in report["notes"] for line in note.splitlines()]
    for title, (header, *rows) in _tables(report):
        caption = _latex(" ".join([f"{title}.", *report["legend"]]))
        head, *body = map(_latex_row, (header, *rows))
        models = len(report["models"])
        bounds = [r"\midrule", *body[models:]] if body[models:] else []
        lines += [r"\begin{table*}", r"\centering\small\setlength{\tabcolsep}{4pt}"]
        lines += [rf"\caption{{{caption}}}", r"\smallskip", _FIT]
        lines += [rf"\begin{{tabular}}{{{'l' * (len(header) - 2)}rr}}", r"\toprule", head]
        lines += [r"\midrule", *body[:models], *bounds, r"\bottomrule"]
        lines += [r"\end{tabular}}", r"\end{table*}", ""]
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
    yield "By the published protocol, without missing or unsolved videos", _cells(report, str)


def _cells(report: Report, figure: Callable[[str], str]) -> Cells:
    rows = report["rows"]
    keys = [key for key in LABELS if any(row[figure(key)] is not None for row in rows)]
    labels = [f"{LABELS[key]} {'↑' if key in HIGHER_IS_BETTER else '↓'}" for key in keys]
    depth = ["depth"] * any(row["depth"] for row in rows)
    return [["model", *["depth from"] * len(depth), *labels, "videos", "failed"]] + [
        [
            row["model"] + f" (TRAINED ON {row['exposed']})" * bool(row["exposed"]),
            *(row[key] or "-" for key in depth),
            *(_cell(row, figure(key), _DECIMALS.get(key, 3)) for key in keys),
            *(str(row[count]) for count in ("videos", "failed")),
        ]
        for row in rows
    ]


def _cell(row: Row, key: str, decimals: int) -> str:
    if row[key] is None:
        return "failed" if row["failed"] and key != "fvd" else "-"
    text = f"{row[key]:.{decimals}f}"
    if (interval := row[f"{key}_interval"]) and not math.isclose(
        *interval, abs_tol=0.1 ** (decimals + 1)
    ):
        text += f" ± {(interval[1] - interval[0]) / 2:.{decimals}f}"
    return text + " †" * bool(row[f"{key}_differs"])


def _markdown(text: str) -> str:
    """An underscore within a word is no markup, and stays as it is for the terminal's sake."""
    return re.sub(r"[\\|*`<\[$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.splitlines()))


def _latex_row(cells: list[str]) -> str:
    """A figure has its interval below and its mark above, to save width."""
    texts = [_latex(cells[0])]
    for cell in cells[1:]:
        if figure := re.fullmatch(r"(-?[\d.]+)(?: ± (\S+))?( †)?", cell):
            value, margin, mark = figure.groups()
            below, above = rf"_{{\pm {margin}}}" * bool(margin), r"^\dagger" * bool(mark)
            texts.append(f"${value}{below}{above}$")
        else:
            texts.append(_latex(cell))
    return " & ".join(texts) + r" \\"


def _latex(text: str) -> str:
    marks = (_LATEX.get(mark) or _greek(mark) for mark in unicodedata.normalize("NFC", text))
    return re.sub("-(?=-)", "-{}", "".join(marks))


def _greek(character: str) -> str:
    """pdfLaTeX reads accents, and stops at a Greek letter."""
    match unicodedata.name(character, "").lower().replace("lamda", "lambda").split():
        case ["greek", "small", "letter", name] if name != "omicron":
            return f"$\\{name}$"
        case ["greek", "capital", "letter", name] if character in "ΓΔΘΛΞΠΣΥΦΨΩ":
            return f"$\\{name.title()}$"
    return character
