"""A dataset as a flat table, in which every score and every motion is a column."""

from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clipset.curation.motion_columns import MOTION_COLUMNS, motion_columns
from clipset.store.collection import ClipSet
from clipset.store.own_layers import SOURCES
from clipset.store.provenance import provenance_column
from clipset.store.subsets import memberships

MARK = "mark"
"""The attached column in which the viewer saves "keep" or "drop"."""
_PLAIN = (
    *("id", "caption", "split", "source", "source_url", "frame_count", "height", "width"),
    *("bytes", "scale_source", "depth_cameras", "flags"),
)


def flat_table(clips: ClipSet, where: str = "") -> pa.Table:
    """What a condition of `c2v curate` sees. A score or a layer that a clip lacks is null.

    Columns that take time to read are there only if `where` names them.
    """
    layers = {name: clips.layer(name) for name in clips.layers}
    structs = {name: table.to_struct_array() for name, table in layers.items() if table.num_columns}
    columns = structs | own_columns(clips) | attached_columns(clips)
    if MARK not in map(str.lower, columns):
        columns[MARK] = pa.nulls(len(clips), pa.string())
    if "subsets" in where.lower():
        columns["subsets"] = memberships(clips.dataset, clips.ids)
    if "provenance" in where.lower():
        columns["provenance"] = provenance_column(clips)
    return pa.table(columns)


def attached_columns(clips: ClipSet) -> dict[str, pa.ChunkedArray]:
    """By their names in a condition. One whose name a later score took starts with `attached_`."""
    table = clips.columns
    taken = taken_names(clips) if table.num_columns else set()
    return {
        f"attached_{name}" if name.lower() in taken else name: table[name]
        for name in table.column_names
    }


def taken_names(clips: ClipSet) -> set[str]:
    """Those that no attached column can have, in lower case, since SQL ignores case."""
    scores = pc.unique(pc.struct_field(pc.list_flatten(clips.table["scores"]), "name"))
    names = (
        *_PLAIN,
        *MOTION_COLUMNS,
        *SOURCES,
        *scores.to_pylist(),
        *clips.layers,
        "subsets",
        "provenance",
        "_row",
    )
    return set(map(str.lower, names))


def own_columns(clips: ClipSet) -> dict[str, Any]:
    columns = {name: clips.table[name] for name in _PLAIN}
    columns |= motion_columns(clips)
    unknown = dict.fromkeys(SOURCES, np.full(len(clips), np.nan))
    for name, values in (unknown | score_columns(clips)).items():
        columns[name] = pa.array(values, mask=np.isnan(values))
    return columns


def score_columns(clips: ClipSet) -> dict[str, np.ndarray]:
    """Every score by name, with NaN for the clips that lack it."""
    scores = clips.table["scores"].combine_chunks()
    names, values = scores.flatten().flatten()
    names = names.dictionary_encode()
    matrix = np.full((len(names.dictionary), len(clips)), np.nan)
    owners = pc.list_parent_indices(scores).to_numpy()
    matrix[names.indices.to_numpy(), owners] = values.to_numpy(zero_copy_only=False)
    by_name = dict(zip(names.dictionary.to_pylist(), matrix, strict=True))
    held = {name for sources in SOURCES.values() for name in sources} & set(clips.layers)
    layers = {name: clips.layer(name) for name in clips.layers if name in held}
    for name, sources in SOURCES.items():
        columns = {key: table[name] for key, table in layers.items() if name in table.column_names}
        found: dict[Any, Any] = {key: c.cast(pa.float64()).to_numpy() for key, c in columns.items()}
        found |= {None: by_name[name]} if name in by_name else {}
        if ranked := [found[source] for source in sources if source in found]:
            by_name[name] = reduce(lambda best, rest: np.where(np.isnan(best), rest, best), ranked)
    return {name: by_name[name] for name in sorted(by_name)}
