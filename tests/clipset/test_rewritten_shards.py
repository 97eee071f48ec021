"""A shard that another program has rewritten, with a row dropped and a column added."""

import duckdb
import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import clipset
from clipset.errors import InputError
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.store.cells import CELLS, extent
from clipset.store.damage import set_aside_damaged
from clipset.store.folder import DatasetFolder
from clipset.store.index import update_index
from clipset.store.rewriting import rewrite
from clipset.store.shards import NewerShardError, ShardError
from clipset.store.upkeep import tidy
from tests.clipset.rows import renamed

OURS = {"compression": "none", "use_dictionary": False, "row_group_size": 1}
CHECKSUMS = {"data_page_version": "2.0", "write_page_checksum": True}


def with_pyarrow(place=None, **options):
    def write(source, target):
        table = pq.read_table(source).filter(pc.field("id") != "b")
        position = table.num_columns if place is None else place
        mine = pc.utf8_upper(table["id"])
        pq.write_table(table.add_column(position, "mine", mine), target, **options)

    return write


def with_pandas(source, target):
    frame = pytest.importorskip("pandas").read_parquet(source)
    frame[frame.id != "b"].assign(mine=frame.id.str.upper()).to_parquet(target)


def with_duckdb(source, target):
    rows = duckdb.read_parquet(str(source)).filter("id != 'b'").project("upper(id) AS mine, *")
    rows.write_parquet(str(target))


WRITERS = {
    "pyarrow": with_pyarrow(),
    "groups of two": with_pyarrow(0, row_group_size=2),
    "our layout in other pages": with_pyarrow(**OURS),
    "our layout and pages": with_pyarrow(**OURS, **CHECKSUMS),
    "our pages in another order": with_pyarrow(17, **OURS, **CHECKSUMS),
    "our pages compressed": with_pyarrow(**OURS | {"compression": "zstd"}, **CHECKSUMS),
    "pandas": with_pandas,
    "duckdb": with_duckdb,
}


@pytest.fixture(scope="module")
def rows():
    """Columns that are null or empty throughout lose their types in pandas."""
    common = {"scores": [{"name": "unknown", "value": np.nan}], "flags": [], "caption": None}
    common |= {"reference_camera_from_world": None, "reference_intrinsics": None}
    tours = {name: render_tour(seed, 3, 32, 48) for seed, name in enumerate("abcd")}
    return [renamed(tour_row(tour, name), name, **common) for name, tour in tours.items()]


def contents(folder):
    return {
        clip.id: [repr(clip.scores), clip.flags, clip.digest, clip.depth([1]).tobytes()]
        + [clip.blob(name) for name in ("video", "depth", "confidence")]
        + [np.asarray(getattr(clip, name)).tolist() for name in CELLS[:-3]]
        for clip in clipset.open(folder)
    }


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("name", [None, "filtered.parquet"])
def test_it_reads_whole_is_no_damage_and_keeps_its_column(rows, tmp_path, writer, name):
    write_rows(tmp_path, rows)
    dataset, expected = DatasetFolder(tmp_path), contents(tmp_path)
    (shard,) = dataset.shard_files()
    WRITERS[writer](shard.rename(tmp_path / "original"), shard.with_name(name or shard.name))
    del expected["b"]
    assert contents(tmp_path) == expected
    reader = clipset.open(tmp_path)
    with dataset.locked():
        assert set_aside_damaged(dataset) == []
        changes = {0: None, 1: {"caption": "New."}, 2: lambda: renamed(rows[3], "d", split="test")}
        rewrite(dataset, tidy(dataset), changes)
        assert all(update_index(dataset)["extents"].to_pylist())  # It is read quickly again.
        assert set_aside_damaged(dataset) == []
    assert pq.read_table(dataset.shards, columns=["mine", "caption"]).to_pylist() == [
        {"mine": "C", "caption": "New."},
        {"mine": "D", "caption": None},
    ]
    assert [clip.blob("video") for clip in reader] == [each[4] for each in expected.values()]
    del expected["a"]
    assert contents(tmp_path) == expected


def test_without_rows_it_is_empty_and_cut_short_it_is_damaged(rows, tmp_path):
    write_rows(tmp_path, rows[:1])
    dataset = DatasetFolder(tmp_path)
    pq.write_table(rows[1].slice(0, 0), dataset.shards / "empty.parquet")
    pq.write_table(rows[1], cut := dataset.shards / "cut.parquet")
    assert clipset.open(tmp_path).ids == ["a", "b"]
    cut.write_bytes(cut.read_bytes()[:-20])
    with pytest.raises(ShardError, match=r"cut\.parquet: damaged"):
        clipset.open(tmp_path)
    with dataset.locked():
        assert [damage.shard for damage in set_aside_damaged(dataset)] == [cut.name]


def test_a_later_version_is_known_by_its_column(rows, tmp_path):
    write_rows(tmp_path, rows[:1])
    later = renamed(rows[1], "b", format_version=2).replace_schema_metadata()
    pq.write_table(later, tmp_path / "shards/later.parquet")
    for act in clipset.open, lambda folder: set_aside_damaged(DatasetFolder(folder)):
        with pytest.raises(NewerShardError, match="has format version 2"):
            act(tmp_path)


@pytest.mark.parametrize("options", [{}, OURS | CHECKSUMS])
def test_an_open_reader_never_gets_another_clips_cells(rows, tmp_path, options):
    """Rows of one size lie, once the first is dropped, exactly where their neighbours lay."""
    write_rows(tmp_path, [renamed(rows[0], name, source_frames=[ord(name)]) for name in "abc"])
    (shard,), reader = DatasetFolder(tmp_path).shard_files(), clipset.open(tmp_path)
    table = pq.read_table(shard).slice(1)
    pq.write_table(table, shard, write_statistics=["id", "split"], **options)
    assert [chr(reader[name].source_frames[0]) for name in "bc"] == ["b", "c"]
    with pytest.raises(ShardError, match="no longer holds the clip a"):
        reader["a"].trajectory()


def test_a_second_rewriting_of_the_same_size_is_noticed(rows, tmp_path):
    write_rows(tmp_path, rows[:1])
    (shard,), sizes = DatasetFolder(tmp_path).shard_files(), set()
    for caption in "A red room.", "A tan room.":
        pq.write_table(renamed(rows[0], "a", caption=caption), shard, compression="none")
        sizes.add(shard.stat().st_size)
        write_rows(tmp_path, [])  # This saves the index.
        assert clipset.open(tmp_path)["a"].caption == caption
    assert len(sizes) == 1


def test_a_repair_keeps_the_added_column(rows, tmp_path):
    write_rows(tmp_path, rows)
    dataset = DatasetFolder(tmp_path)
    (shard,) = dataset.shard_files()
    WRITERS["our layout and pages"](shard, shard)
    offset, size = extent(clipset.open(tmp_path).table["extents"][1].as_py(), "video")
    content = bytearray(shard.read_bytes())
    content[offset + size - 1] ^= 2
    shard.write_bytes(content)
    with dataset.locked():
        assert set_aside_damaged(dataset)[0].rows_kept == 2
    assert pq.read_table(dataset.shards)["mine"].to_pylist() == ["A", "D"]


def test_an_index_without_its_shards_is_no_dataset(rows, tmp_path):
    write_rows(tmp_path, rows[:1])
    (tmp_path / "shards").rename(tmp_path / "moved")
    with pytest.raises(InputError, match="not a dataset"):
        clipset.open(tmp_path)
