"""Frozen dataclasses as checked JSON."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any, ClassVar, Self

from pydantic import ConfigDict, TypeAdapter, ValidationError

from clipset.errors import InputError


def parse_json(kind: Any, text: str | bytes, source: object) -> Any:
    """A checked value of the type `kind`. `source` names the file in an error."""
    try:
        return TypeAdapter(kind).validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
        field = ".".join(map(str, fault["loc"])) or "its content"
        raise InputError(f"{source}: {field}: {fault['msg']}") from error


class Serialisable:
    __dataclass_fields__: ClassVar[dict[str, Any]]
    __pydantic_config__: ClassVar = ConfigDict(extra="forbid", allow_inf_nan=False)

    def to_json(self) -> str:
        """Return every field as indented JSON."""
        return TypeAdapter(type(self)).dump_json(self, indent=2).decode()

    @classmethod
    def from_json(cls, text: str | bytes, source: object = "settings") -> Self:
        """Read what `to_json` wrote. A fault raises an InputError that starts with `source`."""
        return parse_json(cls, text, source)


def difference(
    saved: Serialisable, asked: Serialisable, name_of: Callable[[str], str]
) -> str | None:
    """The first field in which two dataclasses differ, as "name saved, not asked".

    `name_of` gives the user's word for a field's path, such as "recipe.seed".
    """
    for path, old, new in _differences(asdict(saved), asdict(asked)):
        if isinstance(old, dict) or isinstance(new, dict):
            return f"another {name_of(path)}"
        return f"{name_of(path)} {in_words(old)}, not {in_words(new)}"
    return None


def _differences(old: Any, new: Any, *path: str) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        for name in old:
            yield from _differences(old[name], new[name], *path, name)
    elif old != new:
        yield ".".join(path), old, new


def in_words(value: object) -> str:
    """As it is typed after an option."""
    if isinstance(value, tuple | list):
        return " ".join(map(str, value)) or "none"
    return "none" if value in (None, "") else str(value)
