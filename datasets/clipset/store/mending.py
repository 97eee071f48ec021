"""What is amiss in shards that were put together by hand, or written by 0.2.0 and earlier.

A reader mends it in memory, and the next writer in the shards.
"""

import hashlib
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clipset.errors import InputError
from clipset.store.folder import DatasetFolder, read_records
from clipset.support.names import is_held_out_split, without_secrets

Records = list[dict[str, Any]]
# Most links are YouTube's plain ones, and need not be taken apart.
_PLAIN_LINK = r"^[^@?#;]*(\?v=[\w-]*)?$"


@dataclass(frozen=True)
class Clash:
    """Two rows of different footage with one id."""

    description: str
    new_id: str
    """For the earlier row."""
    is_from_one_file: bool
    """As 0.2.0 left them, when it was interrupted after a file had changed."""


@dataclass
class Mends:
    """Rows are named by their positions in the index."""

    labels: dict[int, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))
    repeats: list[int] = field(default_factory=list)
    """Rows of which a later one has both the id and the footage."""
    clashes: list[Clash] = field(default_factory=list)


def find_mends(index: pa.Table, captions: Records) -> Mends:
    """`captions` are to replace the rows' own; of several for one clip, the last."""
    mends = Mends()
    _find_repeated_ids(index, mends)
    is_plain = pc.match_substring_regex(index["source_url"], _PLAIN_LINK).fill_null(True)
    for position in np.flatnonzero(~is_plain.to_numpy()).tolist():
        link = index["source_url"][position].as_py()
        if (public := without_secrets(link)) != link:
            mends.labels[position]["source_url"] = public
    if captions:
        # The digest keeps a caption from outliving the video that it describes.
        latest = {(each["id"], each["digest"]): each for each in captions}
        digests = pc.struct_field(index["origin"], "digest").to_pylist()
        keys = zip(index["id"].to_pylist(), digests, strict=True)
        for position, (key, own) in enumerate(zip(keys, index["caption"].to_pylist(), strict=True)):
            if (record := latest.get(key)) and record["caption"] != own:
                mends.labels[position] |= caption_labels(record["caption"], record.get("made_by"))
    return mends


def caption_labels(caption: str, made_by: str | None) -> dict[str, Any]:
    return {"caption": caption, "provenance": {"caption_by": made_by}}


def later_captions(dataset: DatasetFolder) -> Records:
    return read_records(dataset.captions)


def as_mended(dataset: DatasetFolder, index: pa.Table, captions: Records) -> pa.Table:
    """The index as the next writer will leave it. Refuses an id that two datasets have used."""
    mends = find_mends(index, captions)
    refuse_clashes(dataset, mends)
    index = with_labels(index, mends.labels)
    return index.take(np.delete(np.arange(len(index)), mends.repeats)) if mends.repeats else index


def refuse_clashes(dataset: DatasetFolder, mends: Mends) -> None:
    # A subset or a list would not say which of the two it means.
    if clashes := [clash for clash in mends.clashes if not clash.is_from_one_file]:
        more = f", and so do {len(clashes) - 1} more pairs" if len(clashes) > 1 else ""
        raise InputError(
            f"{dataset.shards}: {clashes[0].description}{more}; "
            f"`c2v tidy` keeps both, and calls the first {clashes[0].new_id}"
        )


def with_labels(index: pa.Table, by_position: dict[int, dict[str, Any]]) -> pa.Table:
    for name in {name for labels in by_position.values() for name in labels} - {"provenance"}:
        values = index[name].to_pylist()
        for position, labels in by_position.items():
            values[position] = labels.get(name, values[position])
        column = index.schema.get_field_index(name)
        index = index.set_column(column, name, pa.array(values, pa.string()))
    return index


def distinct_id(wanted: str, digest: str, taken: Container[str] = ()) -> str:
    """An id for footage whose own is taken. It is the same in every run."""
    while True:
        digest = hashlib.sha256(digest.encode()).hexdigest()
        if (clip_id := f"{wanted}-{digest[:6]}") not in taken:
            return clip_id


def _find_repeated_ids(index: pa.Table, mends: Mends) -> None:
    if pc.count_distinct(index["id"]).as_py() == len(index):
        return
    positions: dict[str, list[int]] = defaultdict(list)
    for position, clip_id in enumerate(index["id"].to_pylist()):
        positions[clip_id].append(position)
    taken = set(positions)
    columns = index.select(["origin", "frame_count", "signature", "shard", "caption", "split"])
    for clip_id, namesakes in positions.items():
        kept: list[dict[str, Any]] = []
        for position in reversed(namesakes) if len(namesakes) > 1 else ():
            (row,) = columns.slice(position, 1).to_pylist()
            if same := next((later for later in kept if _is_same_footage(row, later)), None):
                mends.repeats.append(position)
                if row["caption"] and not same["caption"]:
                    mends.labels[same["position"]]["caption"] = row["caption"]
                if is_held_out_split(row["split"]) and not _follows(same, row):
                    mends.labels[same["position"]]["split"] = row["split"]
                continue
            if kept:
                new_id = distinct_id(clip_id, row["origin"]["digest"], taken)
                taken.add(new_id)
                mends.labels[position]["id"] = new_id
                both = f"{row['shard']} and {kept[0]['shard']}"
                description = f"{both} hold different clips with the id {clip_id}"
                mends.clashes.append(Clash(description, new_id, _follows(kept[0], row)))
            kept.append(row | {"position": position})


def _is_same_footage(row: dict[str, Any], later: dict[str, Any]) -> bool:
    is_same_input = row["origin"]["digest"] == later["origin"]["digest"]
    has_new_poses = _follows(later, row) and row["signature"] == later["signature"]
    return row["frame_count"] == later["frame_count"] and (is_same_input or has_new_poses)


def _follows(later: dict[str, Any], row: dict[str, Any]) -> bool:
    """Whether one dataset may have got both from the same file, one after the other."""
    numbers = (each["shard"].partition("-")[0] for each in (row, later))
    return row["origin"]["location"] == later["origin"]["location"] and len(set(numbers)) == 2
