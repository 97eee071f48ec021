"""Frozen dataclasses as checked JSON."""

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


def difference(saved: Serialisable, asked: Serialisable) -> str | None:
    """The first field in which two dataclasses differ, as "name saved, not asked"."""
    return _difference(asdict(saved), asdict(asked))


def _difference(saved: dict[str, Any], asked: dict[str, Any]) -> str | None:
    for name, old in saved.items():
        if old == (new := asked[name]):
            continue
        if not (isinstance(old, dict) and isinstance(new, dict)):
            return f"{name} {in_words(old)}, not {in_words(new)}"
        is_alike = old.keys() == new.keys()
        return f"{name}.{_difference(old, new)}" if is_alike else f"another kind of {name}"
    return None


def in_words(value: object) -> str:
    """As it is typed after an option."""
    if isinstance(value, tuple | list):
        return " ".join(map(str, value)) or "none"
    if isinstance(value, dict):
        return "given"
    return "none" if value in (None, "") else str(value)
