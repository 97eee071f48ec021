"""Every benchmark beside its peer. docs/benchmarks/index.md says how to set the peers up.

python -m benchmarks DATA FOLDER [--peers FOLDER] [--only NAME...] [--no-long]
"""

from pathlib import Path

from benchmarks.catalogue import BENCHMARKS, Benchmark
from benchmarks.places import Places, UnavailableError
from benchmarks.suite import run_all, shell_line
from clipset.errors import InputError
from clipset.support.command import run_command


def main(
    data: Path,
    folder: Path,
    /,
    peers: Path | None = None,
    only: tuple[str, ...] = (),
    long: bool = True,
    dry_run: bool = False,
) -> None:
    """Run the benchmarks one after another, and print Markdown. Run it again to resume.

    Args:
        data: Holds clips/NAME/NAME.mp4 with NAME.txt, and depth/*.npz.
        folder: For each one's NAME.md and NAME.log. Delete NAME.md to have it run again.
        peers: Holds your checkouts of the peers that are not on PyPI.
        only: The benchmarks to run, in this order; by default all.
        long: Whether "all" has the training runs, the soak and the runs at scale.
        dry_run: Print each one's name and command lines, and run nothing.
    """
    chosen = choose(only, long)
    for given in filter(None, (data, peers)):
        if not given.is_dir():
            raise InputError(f"{given}: no such folder")
    folder = folder.absolute()
    places = Places(data.resolve(), folder / "work", peers and peers.resolve())
    if dry_run:
        print("\n".join(_describe(benchmark, places) for benchmark in chosen))
    elif failed := run_all(chosen, places, folder):
        raise InputError(f"{', '.join(failed)} failed; the logs are in {folder}")


def choose(only: tuple[str, ...], long: bool) -> list[Benchmark]:
    by_name = {benchmark.name: benchmark for benchmark in BENCHMARKS}
    if unknown := [name for name in only if name not in by_name]:
        raise InputError(f"no benchmark is named {unknown[0]}; there are {', '.join(by_name)}")
    if only:
        return [by_name[name] for name in dict.fromkeys(only)]
    return [benchmark for benchmark in BENCHMARKS if long or not benchmark.is_long]


def _describe(benchmark: Benchmark, places: Places) -> str:
    try:
        lines = [shell_line(step) for step in places.steps(benchmark)]
    except UnavailableError as reason:
        lines = [f"# Skipped: {reason}"]
    return "\n".join([f"# {benchmark.name}{' (long)' * benchmark.is_long}", *lines])


if __name__ == "__main__":
    run_command(main, "python -m benchmarks")
