import pyarrow as pa


def renamed(row, clip_id, **columns):
    """A copy of a shard's row as another clip, which costs no rendering or encoding."""
    (values,) = row.to_pylist()
    origin = values["origin"] | {"input_id": clip_id}
    return pa.Table.from_pylist([values | {"id": clip_id, "origin": origin} | columns], row.schema)
