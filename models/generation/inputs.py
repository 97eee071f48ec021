"""What a folder's videos were made from, in words, so that a refusal can name what differs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from clipset.support.names import storable
from clipset.support.options import flag
from clipset.support.terminal import listed
from models.support.serialising import Serialisable, in_words


@dataclass(frozen=True)
class Inputs(Serialisable):
    """It only explains. Whether two inputs are the same is told by their fingerprints."""

    options: dict[str, str] = field(default_factory=dict)
    """As they were typed."""
    contents: dict[str, str] = field(default_factory=dict)
    """A digest of each clip or file, by its name."""
    model: str = ""

    def model_change(self, asked: "Inputs") -> str:
        if self.model == asked.model:
            return f"other weights than model {asked.model} has now"
        return f"model {self.model}, not {asked.model}"

    def change(self, asked: "Inputs") -> str:
        """The words that follow "was generated with"."""
        if ("--image" in self.options) != ("--image" in asked.options):
            return "clips, not an image" if "--image" in asked.options else "an image, not clips"
        typed = [
            f"{name} {old}, not {asked.options[name]}"
            for name, old in self.options.items()
            if old != asked.options.get(name, old)
        ]
        return "; and ".join(typed) or _content_change(self.contents, asked.contents)


def as_typed(options: Any, **more: object) -> dict[str, str]:
    """A dataclass of options, by their flags."""
    values = {each.name: getattr(options, each.name) for each in fields(options)} | more
    return {flag(name): storable(in_words(value)) for name, value in values.items()}


def _content_change(saved: Mapping[str, str], asked: Mapping[str, str]) -> str:
    kinds = {
        "no longer chosen": [name for name in saved if name not in asked],
        "newly chosen": [name for name in asked if name not in saved],
        "changed": [name for name in saved if asked.get(name, saved[name]) != saved[name]],
    }
    found = "; ".join(f"{kind}: {listed(names)}" for kind, names in kinds.items() if names)
    return f"other input ({found or 'the same clips in another order'})"
