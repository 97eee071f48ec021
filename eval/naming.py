"""Pairing videos whose names go on after their reference's, as `ID_seed42` does."""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from clipset.errors import InputError
from eval.videos import pair_names

_SEPARATOR = re.compile(r"[-_. ]")


class Partners(NamedTuple):
    of: dict[str, str]
    """By video. Several samples may have one partner."""
    plain_names: dict[str, str]
    """By video: its name without the ending that its partner's lacks."""

    def by_plain_name(self) -> dict[str, str]:
        return {self.plain_names[name]: partner for name, partner in self.of.items()}


def pair_samples(
    names: Collection[str], others: Collection[str], any_endings: bool = False
) -> Partners:
    """As `pair_names`. Where no name pairs whole, each pairs by its longest beginning that does.

    Unless `any_endings` will do, those of one partner may differ only in numbers, as seeds do.
    """
    if whole := pair_names(names, others):
        return Partners(whole, {name: name for name in whole})
    stems = {other.rpartition("/")[2] for other in others}
    plain = {name: found for name in names if (found := _longest_beginning(name, stems))}
    partners = pair_names(dict.fromkeys(plain.values()), others)
    plain = {name: beginning for name, beginning in plain.items() if beginning in partners}
    endings: dict[str, dict[str, str]] = defaultdict(dict)
    for name, beginning in plain.items():
        kinds = endings[beginning]
        kinds[re.sub(r"\d+", "0", name.removeprefix(beginning))] = name
        if len(kinds) > 1 and not any_endings:
            raise InputError(
                f"{' and '.join(kinds.values())} both pair with {partners[beginning]}, and are not "
                "two seeds of it; give a folder with one kind of video"
            )
    return Partners({name: partners[beginning] for name, beginning in plain.items()}, plain)


def _longest_beginning(name: str, stems: set[str]) -> str | None:
    start = name.rfind("/") + 1
    ends = [separator.start() for separator in _SEPARATOR.finditer(name, start)]
    return next((name[:end] for end in reversed(ends) if name[start:end] in stems), None)
