"""How a step fails, whose fault that is, and when it is tried again."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from ray import exceptions

from clipset.errors import StorageError

Result = TypeVar("Result")

# One crash may be the machine's fault, such as a neighbour's memory; two are the input's.
CRASH_ATTEMPTS = 2
# Five minutes in all, in which a file server restarts or a node is replaced.
PAUSES_S: tuple[float, ...] = (0, 2, 10, 50, 240)
LOSS_ATTEMPTS = 5


class TaskError(RuntimeError):
    """A function raised an error that it was not meant to."""


class CrashError(TaskError):
    """A function ended its process."""


class HangError(TaskError):
    """A function ran past its time limit."""


class MachineError(TaskError):
    """A node, its memory or its disk failed a function, which may be sound."""


class SetupError(MachineError):
    """A worker lacks what a function needs, such as a library."""


class LostError(TaskError):
    """An earlier step's result went down with its node, so that step must be run again."""


# Waiting does not mend these.
_LASTING = (SetupError, FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError)


def explain(name: str, failure: exceptions.RayError) -> TaskError:
    """What Ray's failure to run the function `name` means."""
    cause = failure.cause if isinstance(failure, exceptions.RayTaskError) else failure
    if isinstance(cause, exceptions.ObjectLostError):
        return LostError(f"{name} lost its data with a node")
    if isinstance(cause, exceptions.OutOfDiskError | exceptions.ObjectStoreFullError):
        return MachineError(
            f"{name} found Ray's object store full, and the disk that it spills to; "
            "free that disk, or set RAY_TMPDIR to a folder on a larger one"
        )
    if isinstance(cause, exceptions.OutOfMemoryError):
        return MachineError(f"{name} was ended by Ray, since its node ran out of memory")
    if isinstance(cause, exceptions.WorkerCrashedError | exceptions.RayActorError):
        return CrashError(f"{name} crashed its worker ({type(cause).__name__})")
    if cause is not failure:
        return SetupError(f"{name} could not start ({str(failure).strip().splitlines()[-1]})")
    return MachineError(f"{name} was failed by its node ({type(cause).__name__})")


def is_transient(error: object) -> bool:
    """Whether it is a fault of the machines or the storage that waiting may mend."""
    is_machines = isinstance(error, MachineError | StorageError | OSError)
    return is_machines and not isinstance(error, _LASTING)


async def retry_faults(step: Callable[[], Awaitable[Result]]) -> Result:
    """Run a step again after a crash, and for as long as a machine's fault may take to pass."""
    crashes = (lambda error: isinstance(error, CrashError)), [0] * (CRASH_ATTEMPTS - 1)
    return await retry(step, crashes, (is_transient, PAUSES_S))


async def retry_lost(steps: Callable[[], Awaitable[Result]]) -> Result:
    """Run a series of steps from the first again, if a result that they pass on is lost."""
    losses = (lambda error: isinstance(error, LostError)), [0] * (LOSS_ATTEMPTS - 1)
    return await retry(steps, losses)


async def retry(
    step: Callable[[], Awaitable[Result]],
    *rules: tuple[Callable[[Exception], bool], Iterable[float]],
) -> Result:
    """Each rule says which errors it is for, and how many seconds to pause before each retry."""
    left = [(applies, iter(pauses)) for applies, pauses in rules]
    while True:
        try:
            return await step()
        except Exception as error:
            pauses = next((pauses for applies, pauses in left if applies(error)), iter(()))
            if (pause_s := next(pauses, None)) is None:
                raise
        await asyncio.sleep(pause_s)
