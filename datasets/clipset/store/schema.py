"""The columns of a shard. docs/reference/shards.md describes each."""

from typing import Any

import numpy as np
import pyarrow as pa

from clipset.errors import InputError

FORMAT_VERSION = 1
VERSION_KEY = b"c2v.format_version"
MAX_BLOB_BYTES = 2**31 - 2**20  # A Parquet page's size is a signed 32-bit number.
SIGNATURE_HASHES = 32
NO_PIXELS = "no_pixels"
"""The flag of a row that was published without its video."""

_MATRICES = pa.list_(pa.list_(pa.float64()))
# A list of pairs, because Hugging Face `datasets` cannot open Parquet's own map type.
_SCORES = pa.list_(pa.struct([("name", pa.string()), ("value", pa.float64())]))
_ORIGIN = pa.struct(
    [
        ("input_id", pa.string()),
        ("clip_count", pa.int32()),
        ("location", pa.string()),
        ("stamp", pa.string()),
        ("digest", pa.string()),
    ]
)

SUMMARY = pa.schema(
    [
        ("id", pa.string()),
        ("caption", pa.string()),
        ("split", pa.string()),
        ("source", pa.string()),
        ("source_url", pa.string()),
        ("frame_count", pa.int32()),
        ("height", pa.int32()),
        ("width", pa.int32()),
        ("scale_source", pa.string()),
        ("depth_cameras", pa.string()),
        ("scores", _SCORES),
        ("flags", pa.list_(pa.string())),
        ("motion", pa.list_(pa.string())),
        ("signature", pa.binary()),
        ("origin", _ORIGIN),
    ]
)
"""The small columns, which the index repeats."""

BLOBS = ("video", "depth", "confidence")

SCHEMA = pa.schema(
    [
        *SUMMARY,
        ("timestamps_us", pa.list_(pa.int64())),
        ("source_frames", pa.list_(pa.int64())),
        ("camera_from_world", _MATRICES),
        ("intrinsics", _MATRICES),
        ("reference_camera_from_world", _MATRICES),
        ("reference_intrinsics", _MATRICES),
        ("format_version", pa.int32()),
        ("provenance", pa.string()),
        *((name, pa.large_binary()) for name in BLOBS),
    ],
    metadata={VERSION_KEY: str(FORMAT_VERSION)},
)


def make_row(**columns: Any) -> pa.Table:
    """One clip's row. Matrices come as (frame, n, n) arrays, and `scores` as a mapping."""
    columns["format_version"] = FORMAT_VERSION
    if difference := set(columns) ^ set(SCHEMA.names):
        raise TypeError(f"missing or unknown columns: {sorted(difference)}")
    for name in BLOBS:
        if len(columns[name]) > MAX_BLOB_BYTES:
            raise InputError(f"{columns['source']}: its {name} is past the 2 GiB that a row holds")
    columns["scores"] = score_list(columns["scores"])
    return pa.Table.from_pylist([{k: _plain(v) for k, v in columns.items()}], SCHEMA)


def score_list(scores: dict[str, float]) -> list[dict[str, Any]]:
    return [{"name": name, "value": float(value)} for name, value in sorted(scores.items())]


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return (value.reshape(len(value), -1) if value.ndim > 1 else value).tolist()
    return value
