"""The settings of a model of any family, from its name or from JSON."""

from typing import Annotated, Any, Union

from pydantic import Discriminator, GetCoreSchemaHandler, GetPydanticSchema, Tag

from models.families import FAMILIES
from models.interface import FamilySettings
from models.presets import check_choice
from models.support.serialising import parse_json


def named_settings(name: str, preset: str = "thesis") -> FamilySettings:
    """Return the settings of any model that `--model` names: `named_settings("3dim", "tiny")`."""
    families = {each: family for family in FAMILIES for each in family.names}
    check_choice(name, preset, families)
    return families[name].settings(name, preset)


def settings_from_json(text: str | bytes, source: object) -> FamilySettings:
    return parse_json(AnySettings, text, source)


def _architecture(settings: Any) -> str:
    """JSON that names none is of the table's first family."""
    fallback = FAMILIES[0].settings_type.architecture
    if isinstance(settings, dict):
        return settings.get("architecture", fallback)
    return getattr(settings, "architecture", fallback)


def _schema(_source: Any, handler: GetCoreSchemaHandler) -> Any:
    """Made at each use, so that it sees the families that a program has added."""
    kinds = [family.settings_type for family in FAMILIES]
    tagged = tuple(Annotated[kind, Tag(kind.architecture)] for kind in kinds)
    unknown = "has an architecture that is not in models.families.FAMILIES"
    choice = Discriminator(_architecture, "architecture", unknown)
    return handler.generate_schema(Annotated[Union[tagged], choice])  # noqa: UP007


AnySettings = Annotated[FamilySettings, GetPydanticSchema(_schema)]
"""For a field that is read from JSON."""
