"""The rows of the datasets that are merged, and what is to become of each."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clipset.store.clip import Clip
from clipset.store.collection import ClipSet
from clipset.store.folder import DatasetFolder
from clipset.store.index import read_index
from clipset.store.mending import find_mends, later_captions, refuse_clashes, with_labels
from clipset.store.removals import read_removals, read_unfinished
from clipset.store.rewriting import Labels
from clipset.support.names import is_held_out_split, storable


class Pool:
    """A row is named by its position in `table`, and a dataset, its part, by its number."""

    def __init__(self, datasets: Sequence[DatasetFolder], damaged: Collection[int] = ()) -> None:
        self.datasets, self.names = datasets, _names(datasets)
        self.labels: dict[int, Labels] = defaultdict(dict)
        """What must change in a row as it is copied."""
        self.heirs: dict[int, list[int]] = {}
        """For each row that is left out, the kept ones that hold its footage."""
        self.indexes: list[pa.Table] = []
        """Each part's rows as its shards hold them."""
        self.starts = [0]
        self.clip_sets: list[ClipSet] = []
        for dataset in datasets:
            self._add(dataset)
        self.removals = list(map(read_removals, datasets))
        self.table = pa.concat_tables(clips.table for clips in self.clip_sets)
        """All rows, as a reader of their own dataset sees them."""
        self.parts: list[int] = np.repeat(range(len(datasets)), np.diff(self.starts)).tolist()
        self.ids: list[str] = self.table["id"].to_pylist()
        self.splits: list[str | None] = self.table["split"].to_pylist()
        self.digests, self.input_ids, self.clip_counts = (
            pc.struct_field(self.table["origin"], name).to_pylist()
            for name in ("digest", "input_id", "clip_count")
        )
        flags = self.table["flags"].combine_chunks()
        self.lacks: Counter[int] = Counter(dict.fromkeys(damaged, 4))
        """The more a row lacks, the sooner it gives way to another of its footage."""
        for flag, weight in (("no_pixels", 2), ("no_depth", 1)):
            rows = pc.list_parent_indices(flags).filter(pc.equal(flags.flatten(), flag))
            self.lacks.update(dict.fromkeys(rows.to_pylist(), weight))

    def clip(self, row: int) -> Clip:
        return self.clip_sets[self.parts[row]][row - self.starts[self.parts[row]]]

    def kept(self) -> list[int]:
        """In the order of their datasets, but those that lack something last."""
        rows = [row for row in range(len(self.ids)) if row not in self.heirs]
        return sorted(rows, key=lambda row: self.lacks.get(row, 0)) if self.lacks else rows

    def successors(self, row: int) -> list[int]:
        """The kept rows that hold its footage: itself, or none if it was removed."""
        if row not in self.heirs:
            return [row]
        return [each for heir in self.heirs[row] for each in self.successors(heir)]

    def new_id(self, row: int) -> str:
        return self.labels[row].get("id", self.ids[row]) if row in self.labels else self.ids[row]

    def is_held_out(self, row: int) -> bool:
        """In the new dataset."""
        return is_held_out_split(self.labels.get(row, {}).get("split", self.splits[row]))

    @cached_property
    def rows_by_id(self) -> list[dict[str, int]]:
        """For each part."""
        ranges = map(range, self.starts, self.starts[1:])
        return [{self.ids[row]: row for row in rows} for rows in ranges]

    def _add(self, dataset: DatasetFolder) -> None:
        captions, removals = later_captions(dataset), read_unfinished(dataset).removals
        index, start = read_index(dataset).replace_schema_metadata(), self.starts[-1]
        mends = find_mends(index, captions)
        refuse_clashes(dataset, mends)
        clips = ClipSet(dataset, with_labels(index, mends.labels))
        self.labels |= {start + row: labels for row, labels in mends.labels.items()}
        self.heirs |= {start + row: [] for row in mends.repeats}
        if removed := {each.key for each in removals}:
            keys = enumerate(clips.row_keys, start)
            self.heirs |= {row: [] for row, key in keys if key[:2] in removed}
        self.indexes.append(index)
        self.clip_sets.append(clips)
        self.starts.append(start + len(index))


def _names(datasets: Sequence[DatasetFolder]) -> list[str]:
    """As few of their last folders as tell them apart, since datasets get published."""
    paths = [dataset.root.resolve().parts[1:] for dataset in datasets]
    depth = 1
    while len({path[-depth:] for path in paths}) < len(set(paths)):
        depth += 1
    return [storable("/".join(path[-depth:])) for path in paths]
