"""What `c2v merge` notes in the dataset that it makes."""

import json
from collections.abc import Iterable

from clipset.store.folder import DatasetFolder
from clipset.support.text import read_json


def write_merge_record(
    dataset: DatasetFolder,
    new_ids: dict[str, dict[str, list[str]]],
    held_out: Iterable[str],
    content: str,
) -> None:
    """`new_ids` has, for each dataset, the ids that are not in the new one, with those that are."""
    record = {"new_ids": new_ids, "held_out": sorted(held_out), "content": content}
    dataset.write(dataset.merged, json.dumps(record, indent=1) + "\n")


def merged_content(dataset: DatasetFolder) -> str | None:
    """A hash by which the same merge knows that it has been done."""
    return read_json(dataset.merged).get("content") if dataset.merged.is_file() else None


def held_out_digests(dataset: DatasetFolder) -> set[str]:
    """Of the clips that one dataset tested on and another did not. They must stay test clips."""
    return set(read_json(dataset.merged)["held_out"]) if dataset.merged.is_file() else set()
