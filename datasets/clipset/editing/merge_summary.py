"""What a merge did, in figures and in words."""

from dataclasses import dataclass
from typing import Any

from clipset.editing.pool import Pool
from clipset.support.names import is_held_out_split
from clipset.support.terminal import counted, format_table, listed, printable
from clipset.support.text import read_json


@dataclass(frozen=True)
class Merge:
    """It prints as the command's summary."""

    dataset: str
    clip_count: int
    counts: list[tuple[str, int, int]]
    """Each dataset's name, its clips, and how many of them were kept."""
    repeats: list[str]
    """The ids of clips that were left out because another holds their footage."""
    removed: list[str]
    """The ids of clips that were left out because another dataset had removed their footage."""
    renamed: list[str]
    """The new ids of clips whose own was taken."""
    held_out: list[str]
    """The ids of clips that are now test clips, as their footage was in another dataset."""
    subsets: dict[str, tuple[int, int]]
    """The sizes of each one's train and test parts."""
    settings: dict[str, dict[str, Any]]
    """By dataset. `c2v annotate` goes on with the first."""
    was_done_before: bool = False

    def __str__(self) -> str:
        if self.was_done_before:
            return printable(f"{self.dataset} holds this merge already, and was left as it is.")
        rows = {
            "Repeats, left out": self.repeats,
            "Removed elsewhere": self.removed,
            "Renamed": self.renamed,
            "Now test clips": self.held_out,
            "Subsets": [f"{n} ({a:,} train, {b:,} test)" for n, (a, b) in self.subsets.items()],
        }
        notes = [f"{name}: {listed(values)}" for name, values in rows.items() if values]
        parts = [
            printable(f"Merged {counted(self.clip_count, 'clip')} into {self.dataset}."),
            format_table([("From", "Clips", "Kept"), *self.counts]),
            "\n".join(map(printable, notes)),
            self._differences(),
            self._outlook(),
        ]
        return "\n\n".join(filter(None, parts))

    def _differences(self) -> str:
        records = list(self.settings.values())
        names = [
            name
            for name in dict.fromkeys(name for each in records for name in each)
            if len({str(each[name]) for each in records if name in each}) > 1
        ]
        if not names:
            return ""
        rows = [(name, *(str(each.get(name, "")) for each in records)) for name in names]
        table = format_table([("Mixed settings", *self.settings), *rows])
        return f"{table}\n--where tells the clips apart by provenance.{names[0]} or merged_from."

    def _outlook(self) -> str:
        first = next(iter(self.settings), None)
        bound = f" It needs the settings of {first}, and refuses others." if first else ""
        return printable(
            f"c2v annotate into {self.dataset} adds only footage that it lacks.{bound}"
        )


def summarise(
    pool: Pool,
    dataset: str,
    repeats: list[int],
    removed: list[int],
    renamed: list[int],
    subsets: dict[str, dict[str, Any]],
) -> Merge:
    kept = pool.kept()
    parts = [pool.parts[row] for row in kept]
    moved = (row for row in kept if "split" in pool.labels.get(row, ()))
    return Merge(
        dataset,
        len(kept),
        [(name, len(pool.clip_sets[n]), parts.count(n)) for n, name in enumerate(pool.names)],
        repeats=[pool.ids[row] for row in repeats],
        removed=[pool.ids[row] for row in removed],
        renamed=list(map(pool.new_id, renamed)),
        held_out=[pool.new_id(row) for row in moved if not is_held_out_split(pool.splits[row])],
        subsets={name: (len(each["train"]), len(each["test"])) for name, each in subsets.items()},
        settings={
            name: read_json(clips.dataset.settings)
            for name, clips in zip(pool.names, pool.clip_sets, strict=True)
            if len(clips) and clips.dataset.settings.is_file()
        },
    )
