"""What an input holds, and how the user is told of it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from clipset.formats.reading.source import Source
from clipset.formats.reading.unread import UNKNOWN
from clipset.store.storage import Location
from clipset.support.terminal import counted, printable

_NAMES_SHOWN = 3
_REASONS_SHOWN = 15


@dataclass
class Inventory:
    top: Location
    """The folder from which paths are told."""
    sources: list[Source]
    passed_over: dict[Location, str] = field(default_factory=dict)
    """What looks like footage and is not used, with the reason."""

    def __str__(self) -> str:
        """A few lines, however many inputs there are."""
        layouts = Counter(each.layout for each in self.sources if each.fault is None)
        faults = [each.fault for each in self.sources if each.fault is not None]
        kinds = [f"{count:,} {layout}" for layout, count in layouts.most_common()]
        kinds += [f"{len(faults):,} unusable"] if faults else []
        lines = [f"Found {counted(len(self.sources), 'input')}: {', '.join(kinds)}."]
        lines += [f"  Unusable: {fault}" for fault in faults[:_NAMES_SHOWN]]
        if (more := len(faults) - _NAMES_SHOWN) > 0:
            lines.append(f"  Unusable: {more:,} more")
        return "\n".join([*map(printable, lines), *(f"  {line}" for line in self.omissions())])

    def omissions(self) -> list[str]:
        """A line for each reason."""
        by_reason = defaultdict(list)
        for place, reason in self.passed_over.items():
            by_reason[reason].append(place)
        groups = sorted(by_reason.items(), key=lambda pair: (pair[0] == UNKNOWN, -len(pair[1])))
        lines = [f"Passed over {self._some(places)}: {why}" for why, places in groups]
        if rest := [place for _, places in groups[_REASONS_SHOWN:] for place in places]:
            lines[_REASONS_SHOWN:] = [f"Passed over {self._some(rest)}, for other reasons"]
        return list(map(printable, lines))

    def _some(self, places: Sequence[Location]) -> str:
        start = f"{self.top}".rstrip("/") + "/"
        names = ", ".join(str(place).removeprefix(start) for place in places[:_NAMES_SHOWN])
        return names + (f" and {more:,} more" if (more := len(places) - _NAMES_SHOWN) > 0 else "")
