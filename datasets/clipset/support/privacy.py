"""Finding a user's paths, addresses and keys, which nothing that is handed on may hold."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

ABSOLUTE_PATH = r"(?:/[^\s/]+/|~[\w.-]*/|\.\.[/\\]|[A-Za-z]:[/\\]|\\\\\w)"
_PRIVATE = "|".join(
    [
        rf"""(?:^|[\s"'=:(\[,]){ABSOLUTE_PATH}""",
        r"^/\S[^/]*/",  # Where the whole text is a path, its first folder may hold spaces.
        r"\w://",
        r"\S@[\w-]+[.:][A-Za-z/~]",  # An e-mail address, or a path for scp.
        r"\b(?:\d{1,3}\.){3}\d{1,3}\b",
        r"\b(?:hf_|sk-|ghp_|AKIA)[\w-]{16}",
    ]
)
# Any other site may be the user's own.
_YOUTUBE = (
    r"^https?://(?:(?:www\.|m\.)?youtube\.com/(?:watch\?v=|shorts/|embed/)|youtu\.be/)[\w-]+"
    r"(?:[&?](?:t|start|end|list|index)=[\w-]+)*$"
)


def is_private(values: pa.Array) -> bool:
    """Whether any text in a column is, however deep in lists it lies."""
    return holds(values, _PRIVATE, unless=_YOUTUBE)


def holds(values: pa.Array, pattern: str, unless: str | None = None) -> bool:
    for texts in _texts(values):
        found = texts.filter(pc.match_substring_regex(texts, pattern))
        if len(found) and not (unless and pc.all(pc.match_substring_regex(found, unless)).as_py()):
            return True
    return False


def _texts(values: pa.Array) -> Iterator[pa.Array]:
    if pa.types.is_struct(values.type):
        for part in values.flatten():
            yield from _texts(part)
    elif pa.types.is_nested(values.type):
        yield from _texts(values.flatten())
    elif values.type in (pa.string(), pa.large_string(), pa.binary()):
        yield values
