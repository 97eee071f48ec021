"""Each command and public function on a small and a large input.

python -m benchmarks.commands [--only TEXT...]
"""

import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.commands.case import Case
from benchmarks.commands.functions import FUNCTIONS
from benchmarks.commands.inputs import LARGE, SMALL, UNITS, Inputs
from benchmarks.commands.programs import PROGRAMS
from benchmarks.markdown import print_header, print_row
from benchmarks.places import UnavailableError
from benchmarks.process_cost import Cost
from clipset.errors import InputError
from clipset.support.command import run_command

TABLES = {"Command": PROGRAMS, "Function": FUNCTIONS}
COLUMNS: dict[str, Callable[[Cost], str]] = {
    "Seconds": lambda cost: _rounded(cost.seconds),
    "CPU seconds": lambda cost: _rounded(cost.cpu_seconds),
    "Peak MB": lambda cost: f"{cost.peak_bytes / 1e6:,.0f}",
}


def main(only: tuple[str, ...] = ()) -> None:
    """Print time and peak memory, as "small / large".

    Args:
        only: Only the rows whose first cell holds one of these texts.
    """
    tables = {
        title: chosen
        for title, cases in TABLES.items()
        if (chosen := [case for case in cases if not only or any(t in case.label for t in only)])
    }
    if not tables:
        raise InputError(f"no row holds {' or '.join(only)}")
    with tempfile.TemporaryDirectory() as folder:
        inputs = [Inputs(size, Path(folder)) for size in (SMALL, LARGE)]
        for title, cases in tables.items():
            print_table(title, cases, inputs)


def print_table(title: str, cases: list[Case], inputs: list[Inputs]) -> None:
    print_header(title, "Input", *COLUMNS)
    for case in cases:
        print_row(case.label, _sizes(case.grows_with), *_figures(case, inputs))
    print()


def _figures(case: Case, inputs: list[Inputs]) -> list[str]:
    try:
        costs = [case.measure(given) for given in (inputs if case.grows_with else inputs[:1])]
    except UnavailableError as reason:
        return [f"Skipped: {reason}", *[""] * (len(COLUMNS) - 1)]
    return [" / ".join(map(cell, costs)) for cell in COLUMNS.values()]


def _sizes(field: str) -> str:
    return field and f"{getattr(SMALL, field):,} / {getattr(LARGE, field):,} {UNITS[field]}"


def _rounded(seconds: float) -> str:
    """Two digits, and no exponent."""
    return f"{float(f'{seconds:.2g}'):f}".rstrip("0").rstrip(".")


if __name__ == "__main__":
    run_command(main, "python -m benchmarks.commands")
