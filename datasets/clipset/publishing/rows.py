"""The published shards: each clip as a reader sees it now, in the files of its part."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from clipset.curation.signatures import SIGNATURE
from clipset.publishing.screening import Screen, public_path, public_settings
from clipset.store.clip import Clip
from clipset.store.collection import ClipSet
from clipset.store.folder import DatasetFolder
from clipset.store.mending import later_captions
from clipset.store.schema import BLOBS, NO_PIXELS, SUMMARY, make_row
from clipset.store.shards import SHARD_BYTES, SHARD_ROWS, writing_shard
from clipset.support.names import is_held_out_split
from clipset.support.pools import map_ahead

_READERS = 8
_ARRAYS = (
    *("timestamps_us", "source_frames", "camera_from_world", "intrinsics"),
    *("reference_camera_from_world", "reference_intrinsics"),
)


def write_part(
    clips: ClipSet, positions: list[int], part: str, target: DatasetFolder, screen: Screen
) -> Iterator[pa.Table]:
    """Write these clips to shards/PART-*.parquet, and yield each row that is written."""
    caption_by = {
        (record["id"], record["digest"], record["caption"]): record.get("made_by")
        for record in later_captions(clips.dataset)
    }

    def read(position: int) -> pa.Table:
        clip, (summary,) = clips[position], clips.table.slice(position, 1).to_pylist()
        provenance = clip.provenance
        if (key := (clip.id, clip.digest, clip.caption)) in caption_by:
            provenance |= {"caption_by": caption_by[key]}
        return _public_row(clip, summary, provenance, part, screen)

    with ThreadPoolExecutor(_READERS) as pool:
        rows = map_ahead(pool, read, positions, ahead=_READERS)
        for number, count in enumerate(_shard_lengths(clips.table["bytes"].to_numpy()[positions])):
            with writing_shard(target, target.shards / f"{part}-{number:05d}.parquet") as shard:
                for row in islice(rows, count):
                    shard.write_table(row)
                    yield row


def _public_row(
    clip: Clip, summary: dict[str, Any], provenance: dict[str, Any], part: str, screen: Screen
) -> pa.Table:
    has_pixels = screen.pixels and clip.has_pixels
    # The hash of the input's absolute path would confirm a guess at it.
    origin = dict.fromkeys(("location", "stamp"), clip.digest)
    origin["input_id"] = public_path(summary["origin"]["input_id"] or clip.id)
    columns = {name: summary[name] for name in SUMMARY.names} | {
        "split": clip.split if part == "test" and is_held_out_split(clip.split) else part,
        "source": public_path(clip.source),
        "source_url": screen.source_line(clip.source_url),
        "scores": clip.scores,
        "motion": [*clip.motion, *clip.directions],
        "origin": summary["origin"] | origin,
        "provenance": json.dumps(public_settings(provenance)),
        **{name: getattr(clip, name) for name in _ARRAYS},
        **{name: clip.blob(name) if has_pixels or name != "video" else b"" for name in BLOBS},
    }
    if clip.has_pixels and not has_pixels:
        # A perceptual hash is a very small picture.
        columns |= {"flags": [*clip.flags, NO_PIXELS], "signature": bytes(SIGNATURE.itemsize)}
    return make_row(**columns)


def _shard_lengths(sizes: np.ndarray) -> Iterator[int]:
    count = total = 0
    for size in sizes.tolist():
        count, total = count + 1, total + size
        if count == SHARD_ROWS or total >= SHARD_BYTES:
            yield count
            count = total = 0
    if count:
        yield count
