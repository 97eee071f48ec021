"""What a checkpoint has learned from, known by content so that no renaming can hide it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from clipset.curation.duplicates import NearDuplicates, connect
from clipset.curation.splits import Mask, equal_keys, linked_videos, same_video
from clipset.curation.stored_landmarks import with_landmarks
from clipset.errors import InputError
from clipset.store.collection import ClipSet
from clipset.store.storage.files import writing_whole
from clipset.store.stretches import video_digest
from clipset.support.weights import first_line

FOOTAGE_FILE = "footage.parquet"
COMPLETE_KEY = b"c2v.is_complete"
SCHEMA = pa.schema(
    [
        ("id", pa.string()),
        ("digest", pa.string()),
        ("video", pa.string()),
        ("frame_count", pa.int32()),
        ("signature", pa.binary()),
        ("is_inherited", pa.bool_()),
    ]
)


@dataclass(frozen=True)
class TrainedFootage:
    table: pa.Table
    """A row for each clip of the run, and for each of the runs that it started from."""
    is_complete: bool = True
    """False where the weights have also learned from footage that nobody recorded."""

    @classmethod
    def of(cls, clips: ClipSet, is_used: Mask) -> Self:
        return cls(_rows(with_landmarks(clips)).filter(is_used))

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            table = pq.read_table(path, page_checksum_verification=True)
            is_complete = table.schema.metadata[COMPLETE_KEY] == b"true"
            return cls(table.cast(SCHEMA), is_complete)
        except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path}: not a run's whole record: {first_line(error)}") from error

    def save(self, path: Path) -> None:
        metadata = {COMPLETE_KEY: b"true" if self.is_complete else b"false"}
        with writing_whole(path) as partial:
            table = self.table.replace_schema_metadata(metadata)
            pq.write_table(table, partial, write_page_checksum=True)

    def after(self, start: "TrainedFootage") -> "TrainedFootage":
        """With the footage of the weights that the run starts from."""
        inherited = _without(start.table, self.table).drop_columns("is_inherited")
        inherited = inherited.append_column("is_inherited", pa.repeat(True, len(inherited)))
        return TrainedFootage(pa.concat_tables([self.table, inherited]), start.is_complete)

    def own_ids(self) -> list[str]:
        return self._own["id"].to_pylist()

    def lacking_in(self, clips: ClipSet) -> list[str]:
        """The run's own clips that are gone, or whose content has changed."""
        return _without(self._own, _rows(clips.table), "id")["id"].to_pylist()

    def exposes(self, clips: ClipSet) -> Mask:
        """Which clips share a source video or near-duplicate footage with those trained on."""
        rows = _rows(with_landmarks(clips))
        # A recorded clip that is among the rows needs no second place in the search.
        both = pa.concat_tables([rows, _without(self.table, rows)])
        is_trained = np.ones(len(both), bool)
        is_trained[: len(rows)] = _is_among(rows, self.table)
        digests = list(map(video_digest, both["digest"].to_pylist()))
        pairs = equal_keys(digests), equal_keys(both["video"].to_pylist()), same_video(clips.table)
        groups = connect(np.vstack([*pairs, NearDuplicates(both).links]), len(both))
        return np.isin(groups[: len(rows)], groups[is_trained])

    @property
    def _own(self) -> pa.Table:
        return self.table.filter(pc.invert(self.table["is_inherited"]))


UNRECORDED = TrainedFootage(SCHEMA.empty_table(), is_complete=False)


def _rows(clips: pa.Table) -> pa.Table:
    columns = {name: clips[name] for name in ("id", "frame_count", "signature")}
    columns["digest"] = pc.struct_field(clips["origin"], "digest")
    columns["video"] = linked_videos(clips)
    columns["is_inherited"] = pa.repeat(False, len(clips))
    return pa.table(columns, SCHEMA)


def _without(rows: pa.Table, others: pa.Table, told_by: str = "signature") -> pa.Table:
    return rows.filter(~_is_among(rows, others, told_by))


def _is_among(rows: pa.Table, others: pa.Table, told_by: str = "signature") -> Mask:
    """The pieces of a video share a digest, so the column `told_by` has to tell them apart."""
    own, known = (
        zip(*(table[name].to_pylist() for name in ("digest", "frame_count", told_by)), strict=True)
        for table in (rows, others)
    )
    return np.fromiter(map(set(known).__contains__, own), bool, len(rows))
