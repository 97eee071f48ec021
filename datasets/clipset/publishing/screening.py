"""What must not be handed on: the publisher's paths, servers and keys, and withheld pictures."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from clipset.support.names import is_link, without_secrets
from clipset.support.privacy import ABSOLUTE_PATH, holds, is_private

SERVER = "a server"
_PICTURE = r"data:image/|[A-Za-z0-9+/]{200}"
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@dataclass
class Screen:
    """Lets through what may be published, and remembers the rest."""

    pixels: bool
    keep_addresses: bool
    left_out: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """What was held back, by reason."""

    def source_line(self, line: str | None) -> str | None:
        """The first line of a pose file, which links to the footage or credits it."""
        if not (line := without_secrets((line or "").strip())):
            return None
        what = "each source_url with a path or a site other than YouTube"
        is_path = not is_link(line) and ("/" in line or "\\" in line)
        return None if (is_path or is_private(pa.array([line]))) and self.withholds(what) else line

    def columns(self, table: pa.Table, kind: str) -> pa.Table:
        """Without the columns that hold anything private. `kind` names them in the account."""
        kept = []
        for name, column in zip(table.column_names, table.columns, strict=True):
            values = column.combine_chunks()
            is_plain = not (pa.types.is_nested(values.type) or pa.types.is_binary(values.type))
            if not self.pixels and (not is_plain or holds(values, _PICTURE)):
                self.note_picture(f"{kind} {name}")
            elif not (is_private(values) and self.withholds(f"{kind} {name}")):
                kept.append(name)
        return table.select(kept)

    def withholds(self, what: str) -> bool:
        """Of something that is private."""
        if not self.keep_addresses:
            self.note("it may hold your paths, addresses or keys; --keep-addresses keeps it", what)
        return not self.keep_addresses

    def note_picture(self, what: str) -> None:
        self.note("pictures might be had from it", what)

    def note(self, reason: str, what: str) -> None:
        if what not in self.left_out[reason]:
            self.left_out[reason].append(what)


def public_path(path: str) -> str:
    """A path below the run's input stays. Of any other, only the file's name does."""
    return _last_name(path) if re.match(rf"/|{ABSOLUTE_PATH}|\w+://", path) else path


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
