"""Reading the text files that people bring."""

import io
import json
import re
from typing import Any

from clipset.errors import InputError
from clipset.store.storage import Location, locate

# Millions of ids. A larger file is a video or a checkpoint that was named by mistake.
MAX_TEXT_BYTES = 128 << 20


def read_text(
    path: str | Location, max_bytes: int = MAX_TEXT_BYTES, error: type[InputError] = InputError
) -> str:
    """UTF-8 text, without its byte-order mark, and with "\\n" for any line ending."""
    file = _within_limit(path, max_bytes, error)
    try:
        with io.TextIOWrapper(file.open("rb"), encoding="utf-8-sig") as text:
            return text.read()
    except UnicodeDecodeError:
        raise error(f"{path}: not UTF-8 text; save it as UTF-8") from None


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, with the numbers that an editor shows."""
    return [pair for pair in enumerate(map(str.strip, text.split("\n")), 1) if pair[1]]


def one_line(text: str) -> str:
    """Fixed-width exports pad with NUL, and a model's log has the terminal's colour codes."""
    return " ".join(re.sub(r"\x1b\[[\d;]*m|\0", "", text).split())


def read_json(path: str | Location, max_bytes: int = MAX_TEXT_BYTES, **options: Any) -> Any:
    """`options` go to `json.loads`."""
    content = _within_limit(path, max_bytes, InputError).read_bytes()
    try:
        return json.loads(content, **options)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON ({error})") from None


def _within_limit(path: str | Location, max_bytes: int, error: type[InputError]) -> Location:
    file = locate(path)
    if file.stat().st_size > max_bytes:
        raise error(f"{path}: past the limit of {max_bytes >> 20} MiB for this kind of file")
    return file
