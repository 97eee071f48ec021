"""What must not be handed on: the publisher's paths, servers and keys, and withheld pictures."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from clipset.support.names import is_link, without_secrets

SERVER = "a server"
_YOUTUBE = re.compile(
    r"https?://(?:(?:www\.|m\.)?youtube\.com/(?:watch\?v=|shorts/|embed/)|youtu\.be/)[\w-]+"
    r"(?:[&?](?:t|start|end|list|index)=[\w-]+)*",
    re.ASCII,
)
_ABSOLUTE = r"(?:/[^\s/]+/|~[\w.-]*/|\.\.[/\\]|[A-Za-z]:[/\\]|\\\\\w)"
_PRIVATE = re.compile(
    "|".join(
        [
            rf"""(?:^|[\s"'=:(\[,]){_ABSOLUTE}""",
            r"\w://",
            r"\w@[\w-]+[.:][A-Za-z/~]",  # An e-mail address, or a path for scp.
            r"\b(?:\d{1,3}\.){3}\d{1,3}\b",
            r"\b(?:hf_|sk-|ghp_|AKIA)[\w-]{16}",
        ]
    )
)
_PICTURE = re.compile(r"data:image/|[A-Za-z0-9+/]{200}")
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@dataclass
class Screen:
    """Lets through what may be published, and remembers the rest."""

    pixels: bool
    keep_addresses: bool
    left_out: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """What was held back, by reason."""

    def link(self, line: str | None) -> str | None:
        """Of the first line of a pose file. Any site but YouTube may be the publisher's own."""
        if not line or not is_link(link := without_secrets(line.strip())):
            return None
        if self.keep_addresses or _YOUTUBE.fullmatch(link):
            return link
        self._note_address("links to sites other than YouTube")
        return None

    def columns(self, table: pa.Table, kind: str) -> pa.Table:
        """Without the columns that hold anything private. `kind` names them in the account."""
        kept = []
        for name, column in zip(table.column_names, table.columns, strict=True):
            is_plain = not (pa.types.is_nested(column.type) or pa.types.is_binary(column.type))
            texts = set(_texts(column.combine_chunks()))
            if not self.pixels and (not is_plain or any(map(_PICTURE.search, texts))):
                self.note_picture(f"{kind} {name}")
            elif not self.keep_addresses and any(map(_is_private, texts)):
                self._note_address(f"{kind} {name}")
            else:
                kept.append(name)
        return table.select(kept)

    def note_picture(self, what: str) -> None:
        self.note("pictures might be had from it", what)

    def note(self, reason: str, what: str) -> None:
        if what not in self.left_out[reason]:
            self.left_out[reason].append(what)

    def _note_address(self, what: str) -> None:
        self.note("it may hold your paths, addresses or keys; --keep-addresses keeps it", what)


def public_path(path: str) -> str:
    """A path below the run's input stays. Of any other, only the file's name does."""
    return _last_name(path) if re.match(rf"/|{_ABSOLUTE}|\w+://", path) else path


def public_model(name: str) -> str:
    """An id on the Hub stays. A local model loses its folders, and a served one its address."""
    if "://" in name:
        model = name.partition("#")[2].partition("?")[0]
        return public_model(model) if model and "@" not in model else SERVER
    return name if _HUB_ID.fullmatch(name) else _last_name(name)


def public_settings(value: Any) -> Any:
    """Of a row's provenance, in which any text may name a model or a file."""
    if isinstance(value, dict):
        return {key: public_settings(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(public_settings, value))
    return public_model(value) if isinstance(value, str) else value


def _last_name(path: str) -> str:
    return re.split(r"[/\\]", path.partition("?")[0].rstrip("/\\"))[-1]


def _is_private(text: str) -> bool:
    return not _YOUTUBE.fullmatch(text) and bool(_PRIVATE.search(text))


def _texts(values: pa.Array) -> Iterator[str]:
    if pa.types.is_struct(values.type):
        for part in values.flatten():
            yield from _texts(part)
    elif pa.types.is_nested(values.type):
        yield from _texts(values.flatten())
    elif values.type in (pa.string(), pa.large_string(), pa.binary()):
        yield from (str(each) for each in values.unique().drop_null().to_pylist())
