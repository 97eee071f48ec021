"""The clips of an annotation run."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from clipset.errors import InputError
from clipset.store.attached import rows_for
from clipset.store.cells import keys_of
from clipset.store.clip import Clip
from clipset.store.folder import DatasetFolder, read_records
from clipset.store.index import read_index
from clipset.store.layer_key import LayerKey, layer_keys
from clipset.store.layers import FOLDER, Layers
from clipset.store.mending import as_mended, later_captions
from clipset.store.removals import read_removals, read_unfinished
from clipset.store.storage import Location, locate
from clipset.store.subsets import read_subset

_ROWS_AT_ONCE = 256


class ClipSet:
    """Clips in the order of their ids. Index it with an id or a position."""

    def __init__(self, dataset: DatasetFolder, table: pa.Table, subset: str | None = None) -> None:
        self.dataset = dataset
        self.subset = subset
        self.table = table
        """The small columns of every clip."""
        self.ids: list[str] = table["id"].to_pylist()
        self._layers = Layers(dataset.root / FOLDER)

    @classmethod
    def from_index(
        cls, dataset: DatasetFolder, index: pa.Table, subset: str | None = None
    ) -> "ClipSet":
        """`index` must hold each id once."""
        table = index.sort_by("id")
        return cls(
            dataset, table if subset is None else _only_subset(table, dataset, subset), subset
        )

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Clip]:
        # Converting rows one at a time would take four times as long.
        for start in range(0, len(self), _ROWS_AT_ONCE):
            yield from self._clips(start, _ROWS_AT_ONCE)

    def __contains__(self, clip_id: object) -> bool:
        return clip_id in self._positions

    def __getitem__(self, key: str | int) -> Clip:
        if isinstance(key, str) and key not in self:
            absent = f"is not in subset {self.subset}" if self.subset else "is not there"
            why = f"was rejected: {self.rejected[key]}" if key in self.rejected else absent
            raise KeyError(f"{self.dataset.root}: clip {key} {why}")
        position = self._positions[key] if isinstance(key, str) else range(len(self))[key]
        return self._clips(position, 1)[0]

    def __repr__(self) -> str:
        return f"ClipSet({str(self.dataset.root)!r}, {len(self)} clips)"

    @cached_property
    def rejections(self) -> list[dict[str, Any]]:
        """The `id`, `kind` and `reason` of every clip that could not be annotated.

        A stored clip may have the same id, if it was made from what the file held before.
        """
        if self.subset:
            return []
        latest = {record["id"]: record for record in read_records(self.dataset.rejections)}
        return [latest[clip_id] for clip_id in sorted(latest)]

    @cached_property
    def rejected(self) -> dict[str, str]:
        """The reason for each of those, by id."""
        return {record["id"]: record["reason"] for record in self.rejections}

    @cached_property
    def row_keys(self) -> list[LayerKey]:
        """The `layer_key` of every clip."""
        return layer_keys(self.table)

    @property
    def layers(self) -> list[str]:
        """The names of the dataset's layers."""
        return self._layers.names()

    def layer(self, name: str) -> pa.Table:
        """Return a layer's values, without its arrays, in the clips' order. Null is unknown."""
        return self._layers[name].values(self.row_keys)

    @property
    def columns(self) -> pa.Table:
        """The columns of `c2v attach`, in the clips' order and without `id`. Null is unknown."""
        return rows_for(self._layers.attached.table, self.table["id"])

    def reread_columns(self) -> None:
        """They are otherwise read once, when they are first asked for."""
        self._layers = self._layers.with_fresh_columns()

    def _clips(self, start: int, count: int) -> list[Clip]:
        summaries = self.table.slice(start, count).to_pylist()
        shards = {name: self.dataset.shards / name for name in {row["shard"] for row in summaries}}
        return [Clip(shards[summary["shard"]], summary, self._layers) for summary in summaries]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {clip_id: position for position, clip_id in enumerate(self.ids)}


def existing_dataset(path: str | Location) -> DatasetFolder:
    dataset = DatasetFolder(locate(path).absolute())
    dataset.refuse_unfinished()
    if not dataset.exists():
        raise InputError(f"{path}: not a dataset: it has no folder named shards")
    return dataset


def open_clips(path: str | Location, subset: str | None = None) -> ClipSet:
    """Open the dataset of `c2v annotate`, finished or not. Nothing is written to it."""
    dataset = existing_dataset(path)
    # First, since a writer carries these into the shards.
    captions, removals = later_captions(dataset), read_unfinished(dataset).removals
    index = as_mended(dataset, read_index(dataset), captions)
    if removed := {each.key for each in removals}:
        index = index.filter(pa.array([key not in removed for key in keys_of(index)], pa.bool_()))
    return ClipSet.from_index(dataset, index, subset)


def open_some_clips(path: str | Location, subset: str | None = None) -> ClipSet:
    """`open_clips`, for a command that has nothing to do without a clip."""
    clips = open_clips(path, subset)
    if not len(clips):
        raise InputError(f"{path}: holds no clips" + (f" in subset {subset}" if subset else ""))
    return clips


def _only_subset(table: pa.Table, dataset: DatasetFolder, subset: str) -> pa.Table:
    wanted = pa.array(read_subset(dataset, subset), pa.string())
    missing = wanted.filter(pc.invert(pc.is_in(wanted, table["id"]))).to_pylist()
    removed = {each.id for each in read_removals(dataset)} if missing else set()
    if missing := [clip_id for clip_id in missing if clip_id not in removed]:
        raise InputError(
            f"{dataset.root}: lacks {len(missing)} clips of subset {subset}, such as {missing[0]}; "
            "make it again with c2v curate"
        )
    return table.filter(pc.is_in(table["id"], wanted))
