"""What made each clip, as a column. The index lacks it, so every row is read."""

import json

import pyarrow as pa

from clipset.store.collection import ClipSet
from clipset.store.storage.fetching import read_ahead


def provenance_column(clips: ClipSet) -> pa.StructArray:
    """A field for each setting, which is null for the clips that do not record it."""
    records = list(read_ahead(lambda row: clips[row].provenance, clips.ids, clips.dataset.root))
    names = sorted({"c2v", *(name for record in records for name in record)})
    fields = [_field([record.get(name) for record in records]) for name in names]
    return pa.StructArray.from_arrays(fields, names)


def _field(values: list[object]) -> pa.Array:
    try:
        return pa.array(values)
    except pa.ArrowException:  # Versions of c2v may give one setting different types.
        return pa.array([v if isinstance(v, str | None) else json.dumps(v) for v in values])
