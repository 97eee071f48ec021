"""Small datasets with all that can lie beside their shards, and ways to look at them."""

import io
import os
import shutil
import threading
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import clipset
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.store.index import index_shard
from clipset.store.layer_writer import LayerWriter, make_entry
from clipset.store.subsets import read_subset, subset_names, write_subset
from tests.clipset.rows import renamed


@cache
def _room():
    return tour_row(render_tour(0, 4, 32, 48), "room")


def row(clip_id, video=None, frames=(0, 3), count=1, posed=False, **columns):
    """All its content names its `video`, so that a search of a dataset's bytes finds it."""
    video = video or clip_id
    numbers = np.linspace(*frames, 4).astype(int)
    digest = video + (f"-{frames[0]}" if posed else "")
    origin = {"input_id": video, "clip_count": count, "location": "", "stamp": "", "digest": digest}
    own = {
        "origin": origin,
        "source": f"{video}.mp4",
        "caption": f"secret {video} {frames[0]}",
        "signature": f"secret {video} {frames[0]}".encode().ljust(
            len(_room()["signature"][0].as_py())
        ),
        "video": f"secret {video} {frames[0]} pixels".encode(),
        "source_frames": numbers.tolist(),
        "timestamps_us": (numbers * 33_333).tolist(),
    }
    bare = {} if posed else {"reference_camera_from_world": None, "reference_intrinsics": None}
    return renamed(_room(), clip_id, **own | bare | columns)


def dataset(folder, *shards, subsets=()):
    """With a layer and a column that repeat each clip's video."""
    for rows in shards:
        write_rows(folder, rows)
    clips = clipset.open(folder)
    words = [bytes(clip.blob("video")) for clip in clips]
    with clips.dataset.locked():
        writer = LayerWriter(clips.dataset, "echo", "1")
        for clip, word in zip(clips, words, strict=True):
            results = {"text": word.decode(), "array": np.frombuffer(word, np.uint8)}
            writer.add(make_entry(clip, results, {}))
        writer.flush()
    clipset.attach(folder, {"id": clips.ids, "note": [word.decode() for word in words]})
    for name, (train, test) in dict(subsets).items():
        write_subset(clips.dataset, name, train, test, {"where": None})
    return folder


def videos(folder):
    """By id. Each clip must have its own layer and column, and every subset must open."""
    clips, found = clipset.open(folder), {}
    for clip in clips:
        found[clip.id] = word = bytes(clip.blob("video")).decode()
        echo = clip.layer("echo")
        assert echo["text"] == echo["array"].tobytes().decode() == clip.columns["note"] == word
        assert clip.depth().shape == (4, 32, 48) and len(clip.source_frames) == 4
    for name in subset_names(clips.dataset):
        assert set(clipset.open(folder, name).ids) <= set(found)
    return found


def parts(folder, name):
    return [read_subset(clipset.open(folder).dataset, f"{name}/{p}") for p in ("train", "test")]


def assert_plain_readers_agree(folder):
    clips = clipset.open(folder)
    plain = pq.read_table(folder / "shards", page_checksum_verification=True).sort_by("id")
    columns = ["id", "caption", "split"]
    assert plain.select(columns).to_pylist() == clips.table.select(columns).to_pylist()
    read = [each for file in clips.dataset.shard_files() for each in index_shard(file).to_pylist()]
    assert sorted(read, key=lambda each: each["id"]) == clips.table.to_pylist()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def files_with(folder, text):
    """Also where it is compressed."""

    def unpacked(content):
        is_packed = content[-4:] == b"PAR1"
        return repr(pq.read_table(io.BytesIO(content)).to_pylist()).encode() if is_packed else b""

    found = contents(folder).items()
    return [path for path, content in found if text.encode() in content + unpacked(content)]


@contextmanager
def states_after_kills(folder, scratch):
    """Gathers copies of `folder` as a kill would leave it before each change of a file."""
    copies, turn = [], threading.Lock()

    def watched(change):
        def call(path, *arguments, **options):
            with turn:
                if Path(path).is_relative_to(folder) and Path(path).exists():
                    copies.append(shutil.copytree(folder, scratch / f"killed{len(copies)}"))
                return change(path, *arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in ("replace", "unlink"):
            patch.setattr(os, name, watched(getattr(os, name)))
        yield copies
