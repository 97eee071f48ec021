"""What ties a layer's entry to one annotation of a clip.

The same footage may be annotated twice under one id, with other settings or in another dataset.
A row's scores measure its pixels, cameras and depth to 16 digits, so they tell the two apart
without a shard being read, and they stay when the row is moved, renamed or captioned.
"""

import hashlib
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_SHAPE = ("frame_count", "height", "width")
# `--poses-in-metres` may add these to a stored row.
_LATER_SCORES = ("metres_per_unit", "metres_spread")


class LayerKey(NamedTuple):
    id: str
    digest: str
    annotation: str


def key_of(row: dict[str, Any]) -> LayerKey:
    """`row` has the small columns of a shard."""
    scores = [each["value"] for each in row["scores"] if each["name"] not in _LATER_SCORES]
    numbers = _comparable([row[name] for name in _SHAPE] + scores)
    return LayerKey(row["id"], row["origin"]["digest"], _hash(row["signature"], numbers.tobytes()))


def layer_keys(rows: pa.Table) -> list[LayerKey]:
    """`key_of` each row, many times as fast."""
    scores = rows["scores"].combine_chunks()
    names, values = scores.flatten().flatten()
    counts = ~np.asarray(pc.is_in(names, pa.array(_LATER_SCORES)))
    owners = pc.list_parent_indices(scores).to_numpy()[counts]
    numbers = _comparable(values.to_numpy(zero_copy_only=False)[counts]).tobytes()
    bounds = pairwise((8 * np.searchsorted(owners, np.arange(len(rows) + 1))).tolist())
    shapes = _comparable(np.column_stack([rows[name] for name in _SHAPE]))
    hashes = (
        _hash(signature, shape.tobytes() + numbers[start:end])
        for signature, shape, (start, end) in zip(
            rows["signature"].to_pylist(), shapes, bounds, strict=True
        )
    )
    digests = pc.struct_field(rows["origin"], "digest").to_pylist()
    return list(map(LayerKey, rows["id"].to_pylist(), digests, hashes))


def _comparable(numbers: Any) -> np.ndarray:
    """NaN has many bit patterns."""
    return np.nan_to_num(np.asarray(numbers, "<f8"), nan=-1.0)


def _hash(signature: bytes | None, numbers: bytes) -> str:
    return hashlib.sha256((signature or b"") + numbers).hexdigest()[:16]
