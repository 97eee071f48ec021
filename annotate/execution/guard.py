"""The worker's side of a step: it is timed, ended if it hangs, and reports its errors."""

import os
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError

from annotate.execution import timing, watchdog
from annotate.execution.failures import MachineError, SetupError, TaskError, explain
from annotate.execution.worker_warnings import collecting_warnings
from annotate.geometry.interface import ChunkTooLargeError, GeometryError
from clipset.errors import InputError, StorageError

Outcome = tuple[Exception | None, Any]
"""An error or a result."""


class Report(NamedTuple):
    seconds: dict[str, float]
    """By stage."""
    warnings: list[str]


@dataclass(frozen=True)
class Step:
    """A call, and how it runs."""

    name: str
    function: Callable[..., Any]
    arguments: tuple
    time_limit_s: float
    threads: int = 1
    stored: int = 0
    """How many results stay in the cluster; several come as a tuple. With 0 it is sent back."""
    environment: dict[str, str] = field(default_factory=dict, repr=False)
    """Keys travel here: Ray would show a runtime environment in its dashboard and its logs."""

    def for_ray(self) -> tuple:
        """The arguments of `guarded`. Ray is slow with many, and fetches no nested reference."""
        references = [each for each in self.arguments if isinstance(each, ray.ObjectRef)]
        rest = tuple(... if isinstance(each, ray.ObjectRef) else each for each in self.arguments)
        return replace(self, arguments=rest), *references


def guarded(step: Step, *fetched: Any) -> Any:
    """Run a step. Gives its `Report` with its `Outcome`, then any results to store."""
    import cv2

    cv2.setNumThreads(step.threads)
    os.environ.update(step.environment)
    values = iter(fetched)
    arguments = [next(values) if each is ... else each for each in step.arguments]
    with collecting_warnings() as warned:
        error, result = _outcome(step, arguments)
    report = Report(timing.collect(), warned)
    if not step.stored:
        return report, error, result
    stored = result if step.stored > 1 and not error else [result] * step.stored
    return (report, error, None), *stored


def _outcome(step: Step, arguments: list) -> Outcome:
    name = step.name
    error: Exception
    try:
        with watchdog.watching(step.time_limit_s), timing.stage(name):
            return None, step.function(*arguments)
    except RayError as failure:
        error = explain(name, failure)
    except (InputError, GeometryError, ChunkTooLargeError, OSError, StorageError) as expected:
        error = expected.with_traceback(None)
    except MemoryError:
        error = MachineError(f"{name} ran out of its node's memory")
    except ImportError as lack:
        error = SetupError(f"{name} lacks a library ({lack})")
    except Exception as fault:
        place = traceback.extract_tb(fault.__traceback__)[-1]
        file = Path(*Path(place.filename).parts[-2:])  # Reasons get published; folders need not.
        error = TaskError(f"{name} raised {fault!r} at {file}:{place.lineno}")
    return error, None
