"""Named lists of a dataset's clips, each with a train and a test part."""

import json
import re
from typing import Any

import pyarrow as pa

from clipset.errors import InputError
from clipset.store.folder import DatasetFolder
from clipset.store.storage import Location, files_in
from clipset.support.names import as_id
from clipset.support.text import read_json

PARTS = ("train", "test")
_NAME = re.compile(r"\w[\w.-]{0,59}")


def subset_path(dataset: DatasetFolder, name: str) -> Location:
    if not _NAME.fullmatch(name):
        raise InputError(f"{name!r} cannot name a subset: use up to 60 letters, digits and _ . -")
    return dataset.subsets / f"{name}.json"


def subset_names(dataset: DatasetFolder) -> list[str]:
    return sorted(path.stem for path in files_in(dataset.subsets, ".json"))


def write_subset(
    dataset: DatasetFolder, name: str, train: list[str], test: list[str], made_by: dict[str, Any]
) -> None:
    path = subset_path(dataset, name)
    dataset.subsets.mkdir(parents=True, exist_ok=True)
    text = json.dumps({"made_by": made_by, "train": train, "test": test}, indent=1)
    dataset.write(path, text + "\n")


def read_subset(dataset: DatasetFolder, subset: str) -> list[str]:
    """The ids in NAME, NAME/train or NAME/test."""
    name, _, part = subset.partition("/")
    path = subset_path(dataset, name)
    if part and part not in PARTS:
        raise InputError(f"{subset}: the parts of a subset are {name}/train and {name}/test")
    if not path.exists():
        known = ", ".join(subset_names(dataset)) or "none; c2v curate makes them"
        raise InputError(f"{dataset.root}: has no subset named {name} (it has {known})")
    content = read_json(path)
    ids: list[str] = []
    for key in [part] if part else PARTS:
        listed = content.get(key) if isinstance(content, dict) else None
        if not isinstance(listed, list) or not all(isinstance(each, str) for each in listed):
            raise InputError(f'{path}: needs a list of quoted ids under "{key}"')
        ids += map(as_id, listed)
    return ids


def read_made_by(dataset: DatasetFolder, subset: str) -> dict[str, Any]:
    """What `c2v curate` recorded of a subset that can be read. One written by hand has nothing."""
    made_by = read_json(subset_path(dataset, subset.partition("/")[0])).get("made_by")
    return made_by if isinstance(made_by, dict) else {}


def memberships(dataset: DatasetFolder, ids: list[str]) -> pa.Array:
    """For each id, the subsets that hold it: NAME, and NAME/train or NAME/test."""
    held: dict[str, list[str]] = {clip_id: [] for clip_id in ids}
    for name in filter(_NAME.fullmatch, subset_names(dataset)):
        for part in (f"{name}/{each}" for each in PARTS):
            for clip_id in held.keys() & read_subset(dataset, part):
                held[clip_id] += name, part
    return pa.array(held.values(), pa.list_(pa.string()))
