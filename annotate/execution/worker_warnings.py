"""The warnings that a worker prints, which on Ray go to a log that nobody reads."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from unittest.mock import patch


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Gives the list to which the block's warnings are added, from `warnings` and `logging`."""
    warned: list[str] = []
    emit = logging.StreamHandler.emit

    def note_and_emit(handler: logging.StreamHandler, record: logging.LogRecord) -> None:
        emit(handler, record)
        is_rays = record.name.partition(".")[0] == "ray"  # Its faults reach us as errors.
        if record.levelno >= logging.WARNING and not is_rays:
            with suppress(Exception):  # As in `logging`, a malformed message fails nothing.
                warned.append(record.getMessage())

    with (
        # `catch_warnings` would also undo the filters that libraries set when they are imported.
        patch.object(warnings, "showwarning", lambda message, *_: warned.append(str(message))),
        # A handler at the root would miss transformers and torch, which pass nothing on to it.
        patch.object(logging.StreamHandler, "emit", note_and_emit),
    ):
        yield warned
