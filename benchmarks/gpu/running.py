"""A process for each part, so that a crash, a hang or a spoilt CUDA context costs only that one."""

import multiprocessing
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.process import BaseProcess

from benchmarks.gpu.checks import Check, Options
from benchmarks.markdown import print_row
from clipset.support.weights import first_line

_REPORTED = 3  # The exit status of a part that has printed its own failure.


def run_part(name: str, options: Options, limit_s: float) -> bool:
    """Prints a row for each check as it ends. Gives whether all passed."""
    with in_own_process(_print_checks, name, options) as process:
        process.join(max(limit_s, 0))
        status = process.exitcode
    if status not in (0, _REPORTED):
        cause = f"ran past {limit_s:.0f} s" if status is None else f"ended with status {status}"
        print_row(name, *Check("The rest", False, cause).cells())
    return status == 0


@contextmanager
def in_own_process(function: Callable[..., None], *arguments: object) -> Iterator[BaseProcess]:
    """It ends with the block, and so do the compilers that it started."""

    def lead_group() -> None:
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        function(*arguments)

    process = multiprocessing.get_context("fork").Process(target=lead_group)
    process.start()
    assert process.pid
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()  # In case that it has no group yet.
        process.join()


def _print_checks(name: str, options: Options) -> None:
    passed = True
    try:
        for check in import_module(f"{__package__}.{name}").checks(options):
            print_row(name, *check.cells())
            passed &= check.passed
    except Exception as error:
        traceback.print_exc()
        cause = f"{type(error).__name__}: {first_line(error)[:200]}"
        print_row(name, *Check("The rest", False, cause).cells())
        passed = False
    sys.exit(0 if passed else _REPORTED)
