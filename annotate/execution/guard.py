"""The worker's side of a step: it is timed, ended if it hangs, and reports its errors."""

import os
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ray.exceptions import RayError

from annotate.execution import timing, watchdog
from annotate.execution.failures import MachineError, SetupError, TaskError, explain
from annotate.geometry.interface import ChunkTooLargeError, GeometryError
from clipset.errors import InputError, StorageError

Outcome = tuple[Exception | None, Any]
"""An error or a result."""


@dataclass(frozen=True)
class StepOptions:
    name: str
    time_limit_s: float
    threads: int = 1
    stored: int = 0
    """How many results stay in the cluster; several come as a tuple. With 0 it is sent back."""
    environment: dict[str, str] = field(default_factory=dict, repr=False)
    """Keys travel here: Ray would show a runtime environment in its dashboard and its logs."""


def guarded(options: StepOptions, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function`. Gives the seconds by stage with its `Outcome`, then any results to store."""
    import cv2

    cv2.setNumThreads(options.threads)
    os.environ.update(options.environment)
    error, result = _outcome(options, function, arguments)
    if not options.stored:
        return timing.collect(), error, result
    stored = result if options.stored > 1 and not error else [result] * options.stored
    return (timing.collect(), error, None), *stored


def _outcome(options: StepOptions, function: Callable[..., Any], arguments: tuple) -> Outcome:
    name = options.name
    error: Exception
    try:
        with watchdog.watching(options.time_limit_s), timing.stage(name):
            return None, function(*arguments)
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
