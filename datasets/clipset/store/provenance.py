"""What made each clip, as a column. The index lacks it, so every row is read."""

import json
from itertools import islice
from operator import attrgetter

import pyarrow as pa

from clipset.store.collection import ClipSet
from clipset.store.storage.fetching import read_ahead

_CLIPS_AT_ONCE = 256


def provenance_column(clips: ClipSet) -> pa.StructArray:
    """A field for each setting, which is null for the clips that do not record it."""
    records: list[dict[str, object]] = []
    rest = iter(clips)
    while some := list(islice(rest, _CLIPS_AT_ONCE)):  # A clip keeps the cameras that it has read.
        records += read_ahead(attrgetter("provenance"), some, clips.dataset.root)
    names = sorted({"c2v", *(name for record in records for name in record)})
    fields = [_field([record.get(name) for record in records]) for name in names]
    return pa.StructArray.from_arrays(fields, names)


def _field(values: list[object]) -> pa.Array:
    try:
        return pa.array(values)
    except pa.ArrowException:  # Versions of c2v may give one setting different types.
        return pa.array([v if isinstance(v, str | None) else json.dumps(v) for v in values])
