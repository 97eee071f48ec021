"""How every command runs, and how it ends: with status 0, or with one line naming the cause."""

import inspect
import io
import os
import re
import select
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import is_dataclass
from functools import partial, wraps
from pathlib import Path
from typing import Any

import tyro

from clipset.errors import InputError, StorageError
from clipset.store.storage import is_url
from clipset.support.terminal import printable

INTERRUPTED, UNREAD = 128 + signal.SIGINT, 128 + signal.SIGPIPE
_STDOUT = 1
Command = Callable[..., object]


def run_command(
    command: Command | dict[str, Command],
    program: str | None = None,
    arguments: list[str] | None = None,
) -> None:
    """Call `command`, or one of several by name, with the command line's arguments.

    Faults that the user can mend get a line; others keep their traceback.
    """
    # Slurm and `ray job stop` send this; like Ctrl-C, it lets finished work be saved.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with ending_when_unread():
            _parse(command, program, arguments)()
    except (InputError, OSError, StorageError) as error:
        sys.exit(f"error: {printable(' '.join(str(error).splitlines()))}")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(INTERRUPTED)


@contextmanager
def ending_when_unread() -> Iterator[None]:
    """Exit without a word, as other programs do, once `head` or a pager has closed the output."""
    try:
        try:
            yield
        except SystemExit as stop:
            print(end="", flush=not stop.code)  # An error must still be told.
            raise
        print(end="", flush=True)
    except BrokenPipeError:
        poll = select.poll()
        poll.register(_STDOUT, select.POLLERR)
        if not poll.poll(0):  # It was another pipe, or a connection.
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), _STDOUT)  # Python flushes again as it exits.
        sys.exit(UNREAD)


def _deferred(command: Command) -> Callable[..., Command]:
    """Takes the command's arguments, and returns the call without making it."""

    @wraps(command)
    def bind(*positional: Any, **named: Any) -> Command:
        _refuse_urls(inspect.signature(command).bind(*positional, **named).arguments)
        return partial(command, *positional, **named)

    return bind


def _refuse_urls(arguments: dict[str, Any]) -> None:
    """Arguments that take a URL are strings. As a `Path` it would name a local folder, `s3:`."""
    for name, value in arguments.items():
        if is_dataclass(value):
            _refuse_urls(vars(value))
        elif isinstance(value, Path) and is_url(value):
            raise InputError(f"{name.replace('_', '-')} must be a local path, not a URL")


def _parse(
    command: Command | dict[str, Command], program: str | None, arguments: list[str] | None
) -> Command:
    config = (tyro.conf.OmitArgPrefixes, tyro.conf.PositionalMetavarFromFieldName)
    options: dict[str, Any] = {"prog": program, "args": arguments, "config": config}
    try:
        with redirect_stderr(io.StringIO()) as box:
            if isinstance(command, dict):
                choices = {name: _deferred(each) for name, each in command.items()}
                return tyro.extras.subcommand_cli_from_dict(choices, **options)
            return tyro.cli(_deferred(command), **options)
    except SystemExit as stop:
        if not stop.code:
            raise
        # tyro draws a titled box round its complaint, with a rule above the advice.
        lines = re.sub(r"\x1b\[[\d;]*m|[│|]", "", box.getvalue()).strip().splitlines()[1:-1]
        raise InputError(
            re.sub(r"\.?\s*[─-]{8,}", ";", " ".join(" ".join(lines).split()))
        ) from None
