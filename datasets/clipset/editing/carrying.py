"""What a merge carries over beside the rows. All is worked out before anything is written."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clipset.curation.duplicates import connect
from clipset.curation.splits import same_video
from clipset.editing.pool import Pool
from clipset.errors import InputError
from clipset.store.attached import AttachedColumns, rows_for
from clipset.store.folder import read_records
from clipset.store.layer_key import LayerKey, layer_keys
from clipset.store.layers import FOLDER, Layers, StoredLayer
from clipset.store.storage import Location
from clipset.store.subsets import PARTS, read_subset, subset_names, subset_path
from clipset.support.names import is_held_out_split, without_secrets
from clipset.support.text import read_json

ORIGIN_COLUMN = "merged_from"


class LayerFile(NamedTuple):
    source: Location
    target: str
    """Its path below the new dataset's folder."""
    new_ids: dict[int, str | None]


def layer_files(pool: Pool, unwanted: Collection[str]) -> list[LayerFile]:
    """An entry goes along where the very annotation that it was made for does."""
    by_name: dict[str, dict[int, StoredLayer]] = defaultdict(dict)
    for part, layers in enumerate(Layers(each.root / FOLDER) for each in pool.datasets):
        for name in (name for name in layers.names() if name not in unwanted):
            by_name[name][part] = layers[name]
    keys = layer_keys(pool.table) if by_name else []
    owners = {
        key: pool.new_id(heir)
        for row, key in enumerate(keys)
        for heir in pool.successors(row)
        if keys[heir][1:] == key[1:]
    }
    files = []
    for name, parts in by_name.items():
        _refuse_unlike(pool, name, parts)
        served: set[str] = set()
        for part, layer in parts.items():
            for file, new_ids in _changes_by_file(layer, owners, served).items():
                folders = [layer.arrays_folder] * (file in layer.has_arrays) + [layer.values_folder]
                files += [
                    LayerFile(each / file, f"{FOLDER}/{name}/{each.name}/{part}-{file}", new_ids)
                    for each in folders
                ]
    return files


def _changes_by_file(
    layer: StoredLayer, owners: dict[LayerKey, str], served: set[str]
) -> dict[str, dict[int, str | None]]:
    """For the files that hold an entry for a clip that is not `served` yet."""
    changes: dict[str, dict[int, str | None]] = defaultdict(dict)
    wanted = set()
    for key, file, row in reversed(layer.entries):  # Of several for one key, the last counts.
        new_id = None if owners.get(key) in served else owners.get(key)
        if new_id is not None:
            served.add(new_id)
            wanted.add(file)
        if new_id != key.id:
            changes[file][row] = new_id
    return {file: changes[file] for file in sorted(wanted)}


def _refuse_unlike(pool: Pool, name: str, parts: dict[int, StoredLayer]) -> None:
    advice = f"leave it behind with --without-layers {name}, and make it again afterwards"
    if len(versions := {layer.version: pool.names[part] for part, layer in parts.items()}) > 1:
        found = " and ".join(f"{version!r} in {where}" for version, where in versions.items())
        raise InputError(f"the layer {name} has the versions {found}; {advice}")
    try:
        pa.unify_schemas(
            [each.table.schema for each in parts.values()], promote_options="permissive"
        )
    except pa.ArrowException as error:
        raise InputError(
            f"the values of the layer {name} differ in type ({error}); {advice}"
        ) from None


def attached_columns(pool: Pool) -> pa.Table:
    """A clip has its own values, and else those of the rows whose footage it holds."""
    tables, spelling = [], dict[str, str]()
    for part, dataset in enumerate(pool.datasets):
        ids = pool.table["id"][pool.starts[part] : pool.starts[part + 1]]
        own = rows_for(AttachedColumns(dataset).table, ids)
        columns = {spelling.setdefault(n.lower(), n): own[n] for n in own.column_names}
        name = pa.repeat(pool.names[part], len(ids))
        earlier = columns.get(ORIGIN_COLUMN, name).cast(pa.string())
        tables.append(pa.table(columns | {ORIGIN_COLUMN: pc.coalesce(earlier, name)}))
    try:
        values = pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(
            f"an attached column differs in type ({error}); attach it again, or drop it"
        ) from None
    kept = pool.kept()
    pairs = [(heir, row) for row in sorted(pool.heirs) for heir in pool.successors(row)]
    heirs, donors = np.hstack([np.array([kept] * 2, int), np.array(pairs, int).reshape(-1, 2).T])
    merged = {"id": pa.array(map(pool.new_id, kept), pa.string())}
    for name in values.column_names:
        has_value = np.asarray(values[name].is_valid(), bool)[donors]
        first = pc.index_in(pa.array(kept, pa.int64()), pa.array(heirs[has_value]))
        merged[name] = values[name].take(pa.array(donors[has_value]).take(first))
    return pa.table(merged).sort_by("id")


def subsets(pool: Pool) -> dict[str, dict[str, Any]]:
    """Each one's content. Those of one name are joined, and their test clips stay test clips."""
    by_name: dict[str, list[int]] = defaultdict(list)
    for part, dataset in enumerate(pool.datasets):
        for name in subset_names(dataset):
            by_name[name].append(part)
    is_joined = any(len(parts) > 1 for parts in by_name.values())
    videos = connect(same_video(pool.table), len(pool.ids)).tolist() if is_joined else pool.ids
    return {name: _subset(pool, name, parts, videos) for name, parts in by_name.items()}


def _subset(pool: Pool, name: str, parts: list[int], videos: list[Any]) -> dict[str, Any]:
    def rows(side: str) -> list[int]:
        lists = ((part, read_subset(pool.datasets[part], f"{name}/{side}")) for part in parts)
        found = (pool.rows_by_id[part].get(each) for part, ids in lists for each in ids)
        return [row for row in found if row is not None]

    train_rows, test_rows = map(rows, PARTS)
    test, train, testers = set(), set(), defaultdict(set)
    for row in test_rows:
        test.update(pool.successors(row))
        testers[videos[row]].add(pool.parts[row])
    for row in train_rows:
        for heir in pool.successors(row):
            may_differ = heir != row or heir in pool.labels
            if may_differ and pool.is_held_out(heir) and not is_held_out_split(pool.splits[row]):
                test.add(heir)
            elif len(parts) == 1 or testers.get(videos[row], set()) <= {pool.parts[row]}:
                train.add(heir)
    made_by = [read_json(subset_path(pool.datasets[part], name)).get("made_by") for part in parts]
    return {
        "train": sorted(map(pool.new_id, train - test)),
        "test": sorted(map(pool.new_id, test)),
        "made_by": _common_recipe([each if isinstance(each, dict) else {} for each in made_by]),
    }


def _common_recipe(recipes: list[dict[str, Any]]) -> dict[str, Any]:
    """The options of `c2v curate` on which all agree. Its counts were of other datasets."""
    first, *others = recipes
    options = (name for name in ("where", "test_share", "seed", "keep_duplicates") if name in first)
    return {
        name: first[name] for name in options if all(o.get(name) == first[name] for o in others)
    }


def rejections(pool: Pool) -> list[dict[str, Any]]:
    """Less those of clips that another of the datasets has stored."""
    logs, stored = [read_records(each.rejections) for each in pool.datasets], defaultdict(set)
    for row in filter(pool.successors, range(len(pool.ids))) if any(logs) else ():
        piece = (
            pool.ids[row].removeprefix(pool.input_ids[row]) if pool.clip_counts[row] != 1 else ""
        )
        for mark in ((pool.digests[row], piece), ("", pool.input_ids[row])):
            stored[mark].add(pool.parts[row])
    standing: dict[tuple[str, str], dict[str, Any]] = {}
    for part, log in enumerate(logs):
        for record in reversed(log):
            origin = record.get("origin", {})
            digest, input_id = origin.get("digest", ""), origin.get("input_id", record["id"])
            mark = digest, record["id"].removeprefix(input_id) if digest else input_id
            if stored.get(mark, {part}) <= {part}:
                standing.setdefault(mark, record | {"reason": without_secrets(record["reason"])})
    return sorted(standing.values(), key=lambda record: record["id"])
