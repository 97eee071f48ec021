"""What had to be read from files to pair them, kept so that a rerun costs only a listing."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from clipset.errors import InputError
from clipset.store.storage import Location, file_state
from clipset.store.storage.fetching import read_ahead


class ReadCache:
    """Only ever saves time: its file may be missing, damaged or impossible to write."""

    def __init__(self, file: Location | None = None) -> None:
        self._file, self._has_grown = file, False
        self._answers: dict[str, Any] = {}
        with suppress(OSError, ValueError, TypeError):
            self._answers = dict(json.loads(file.read_bytes())) if file else {}

    def save(self) -> None:
        if self._file and self._has_grown:
            with suppress(OSError):
                self._file.write_bytes(json.dumps(self._answers).encode())

    def read_each(
        self, read: Callable[..., Any], arguments: Sequence[tuple[Location, ...]]
    ) -> list[Any]:
        """`read(*files)`, which gives plain JSON, for each tuple of files; or else its error."""
        keys = [_key(read, files) for files in arguments]
        results = [self._answers.get(key) for key in keys]
        if unknown := [index for index, result in enumerate(results) if result is None]:
            wanted = [arguments[index] for index in unknown]
            answers = read_ahead(partial(_attempt, read), wanted, wanted[0][0])
            for index, answer in zip(unknown, answers, strict=True):
                results[index] = answer
                if not isinstance(answer, Exception):
                    self._answers[keys[index]], self._has_grown = answer, True
        return results


def _attempt(read: Callable[..., Any], files: tuple[Location, ...]) -> Any:
    try:
        return read(*files)
    except (InputError, OSError) as error:
        return error.with_traceback(None)


def _key(read: Callable[..., Any], files: tuple[Location, ...]) -> str:
    """A hash, so that the user's paths stay out of the dataset."""
    text = " ".join([read.__name__, *(f"{file} {file_state(file)}" for file in files)])
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:24]
