"""Cells are read by their place in the file: they must equal what a Parquet library reads."""

import numpy as np
import pyarrow.parquet as pq
import pytest

import clipset
import fdcomp
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.store.cells import CELLS
from clipset.store.shards import ShardError
from tests.clipset.rows import renamed

LONG = 20_000  # Its cameras fill more than one of Parquet's usual pages.


@pytest.fixture(scope="module")
def tour():
    return render_tour(0, 3, 32, 48)


@pytest.fixture(scope="module")
def row(tour):
    return tour_row(tour, "room")


def only_shard(folder):
    (path,) = (folder / "shards").iterdir()
    return path


def test_cells_equal_pyarrows(row, tmp_path):
    rng = np.random.default_rng(0)
    long = {
        "camera_from_world": rng.normal(size=(LONG, 16)).tolist(),
        "timestamps_us": rng.integers(2**60, size=LONG).tolist(),
        "depth": rng.bytes(3 << 20),
        "reference_camera_from_world": None,
        "reference_intrinsics": None,
    }
    write_rows(tmp_path, [renamed(row, "long", **long), row])
    rows = pq.read_table(only_shard(tmp_path), columns=list(CELLS)).to_pylist()
    for clip, cells in zip(clipset.open(tmp_path), rows, strict=True):
        assert clip.provenance == {"geometry": "rendered"}
        for name in set(CELLS) - {"provenance"}:
            if isinstance(cells[name], bytes):
                assert clip.blob(name) == cells[name]
            else:
                assert np.array_equal(np.ravel(getattr(clip, name)), np.ravel(cells[name]))


@pytest.mark.parametrize("codec", ["fdc", "trvl"])
def test_damage_anywhere_is_named_or_harmless(row, tour, tmp_path, codec):
    depth = fdcomp.dumps(tour.depth.astype(np.float16), codec)
    write_rows(tmp_path, [renamed(row, "room", depth=depth)])
    path, clips = only_shard(tmp_path), clipset.open(tmp_path)

    def read():
        clip = clips[0]
        return clip.frames(), clip.depth(), clip.camera_from_world, clip.reference_intrinsics

    whole, expected, refusals = path.read_bytes(), read(), 0
    headers = [start + n for start in clips.table["extents"][0].as_py()[::2] for n in range(32)]
    for place in [*headers, *range(0, len(whole), len(whole) // 40)]:
        flipped = whole[:place] + bytes([whole[place] ^ 2]) + whole[place + 1 :]
        for damaged in flipped, whole[:place]:
            path.write_bytes(damaged)
            try:
                assert all(map(np.array_equal, read(), expected))
            except ShardError as error:
                refusals += path.name in str(error)
    assert refusals > len(headers)
