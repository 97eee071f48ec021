"""Rendered tours as a dataset, with exact cameras and depth and without annotating them."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

import fdcomp
from clipset.curation.description import describe
from clipset.curation.frames import measure_frames
from clipset.room.tour import Tour, render_tour
from clipset.store.folder import DatasetFolder
from clipset.store.own_layers import IN_METRES
from clipset.store.schema import make_row
from clipset.store.shards import ShardWriter
from clipset.store.storage import Location, locate
from clipset.store.upkeep import tidy
from clipset.video import clip_video

DEPTH_ERROR = 0.004  # The default of `c2v annotate`.


def write_rooms(
    folder: str | Location,
    seeds: Iterable[int],
    frame_count: int,
    height: int,
    width: int,
    **tour: Any,
) -> None:
    """Add a clip named room<seed> for each seed. `tour` goes to `render_tour`."""
    rows = (
        tour_row(render_tour(seed, frame_count, height, width, **tour), f"room{seed:06d}")
        for seed in seeds
    )
    write_rows(folder, rows)


def write_rows(folder: str | Location, rows: Iterable[pa.Table]) -> None:
    """Add rows to a dataset, which `clipset.open` then reads."""
    dataset = DatasetFolder(locate(folder).absolute())
    with dataset.locked():
        writer = ShardWriter(dataset)
        for row in rows:
            writer.add(row)
        writer.roll()
        tidy(dataset)


def tour_row(tour: Tour, clip_id: str, **columns: Any) -> pa.Table:
    """The tour's row, in which its cameras are the reference too. `columns` replace its own."""
    frame_count, height, width = tour.depth.shape
    video = clip_video.join_pieces([clip_video.encode_piece(tour.frames)], tour.timestamps_us)
    digest = hashlib.sha256(video).hexdigest()[:24]
    measures = measure_frames(tour.frames, tour.depth)
    look = describe(measures, tour.camera_from_world, tour.intrinsics, tour.timestamps_us)
    own = {
        "id": clip_id,
        "caption": "A furnished room.",
        "split": None,
        "source": f"{clip_id}.mp4",
        "source_url": None,
        "frame_count": frame_count,
        "height": height,
        "width": width,
        "scale_source": "reference",
        "depth_cameras": "reference",
        "scores": look.scores | IN_METRES,
        "flags": [],
        "motion": look.motion,
        "signature": look.signature,
        "origin": {"input_id": clip_id, "clip_count": 1}
        | dict.fromkeys(("location", "stamp", "digest"), digest),
        "timestamps_us": tour.timestamps_us,
        "source_frames": np.arange(frame_count),
        "camera_from_world": tour.camera_from_world,
        "intrinsics": tour.intrinsics,
        "reference_camera_from_world": tour.camera_from_world,
        "reference_intrinsics": tour.intrinsics,
        "provenance": json.dumps({"geometry": "rendered"}),
        "video": video,
        "depth": fdcomp.dumps(tour.depth, max_rel_error=DEPTH_ERROR),
        "confidence": fdcomp.dumps((tour.depth > 0).astype(np.float32)),
    }
    return make_row(**(own | columns))
