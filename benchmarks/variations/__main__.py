"""The shares of 300 varied videos that `--geometry sfm` stores right, rejects and stores wrong.

python -m benchmarks.variations ../shared/data --part all --processes 2
"""

import json
import sys
import tempfile
from collections import Counter
from dataclasses import asdict
from fnmatch import fnmatch
from pathlib import Path
from typing import Literal, get_args

from benchmarks.markdown import print_header, print_row
from benchmarks.variations.cases import CASES, KINDS, Case, Part
from benchmarks.variations.footage import RealScene
from benchmarks.variations.running import run_cases
from benchmarks.verdicts import Outcome, Verdict
from clipset.errors import InputError
from clipset.support.command import run_command


def main(
    data: Path,
    /,
    part: Literal[Part, "all"] = "tuning",
    only: tuple[str, ...] = (),
    depth: Literal["estimate", "none"] = "estimate",
    processes: int = 1,
    footage: Path | None = None,
    results: Path | None = None,
) -> None:
    """Print a line for each case as it ends, and then a table for each part.

    Args:
        data: The folder with clips/ and wild/.
        part: Change the code by what the tuning part shows, and never by the held-out part.
        only: Kinds, cases or patterns, such as crop, lens_03 or '*_0[0-4]'.
        depth: With none, only cameras are found and judged.
        processes: How many cases run at once.
        footage: A folder in which to keep the videos and their truth for later runs.
        results: A file to which each outcome is added. The cases that it holds are not run again.
    """
    cases = [case for case in CASES if part in ("all", case.part) and _is_among(case, only)]
    if not cases:
        raise InputError(f"no such case in the part {part}; the kinds are {', '.join(KINDS)}")
    lines = results.read_text().splitlines() if results and results.exists() else []
    outcomes = {each.name: each for each in (Outcome(**json.loads(line)) for line in lines)}
    missing = [case for case in cases if case.name not in outcomes]
    with tempfile.TemporaryDirectory() as scratch:
        run = run_cases(missing, data, footage or Path(scratch), depth, processes)
        for case, outcome in zip(missing, run, strict=True):
            print(_describe(case, outcome, data), file=sys.stderr, flush=True)
            outcomes[case.name] = outcome
            if results:
                with results.open("a") as file:
                    file.write(json.dumps(asdict(outcome)) + "\n")
    for name in dict.fromkeys(case.part for case in cases):
        _print_table(name, {case: outcomes[case.name] for case in cases if case.part == name})


def _is_among(case: Case, only: tuple[str, ...]) -> bool:
    return not only or any(each == case.kind or fnmatch(case.name, each) for each in only)


def _describe(case: Case, outcome: Outcome, data: Path) -> str:
    scene = case.scene(data)
    source = scene.video.stem if isinstance(scene, RealScene) else f"room, {scene.path}"
    figures = " ".join(f"{name}={value:.3g}" for name, value in outcome.errors.items())
    return (
        f"{case.name} ({source}): {outcome.verdict}, {outcome.stored:.0%} in {outcome.clips}, "
        f"{outcome.seconds:.1f} s; {figures} {'; '.join(outcome.notes)}"
    )


def _print_table(part: Part, outcomes: dict[Case, Outcome]) -> None:
    verdicts = get_args(Verdict)
    print()
    print_header(f"Kind ({part})", "Cases", *map(str.title, verdicts), "Split", "Frames stored")
    for kind in (*dict.fromkeys(case.kind for case in outcomes), "all"):
        own = [outcome for case, outcome in outcomes.items() if kind in ("all", case.kind)]
        counts = Counter(outcome.verdict for outcome in own)
        totals = [counts[verdict] for verdict in verdicts]
        totals += [sum(each.clips > 1 for each in own), sum(each.stored for each in own)]
        print_row(kind, len(own), *(f"{total / len(own):.0%}" for total in totals))


if __name__ == "__main__":
    run_command(main)
