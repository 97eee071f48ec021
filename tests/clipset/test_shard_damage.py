"""Damaged shards and failing disks lose nothing that was sound, and show nothing partial."""

import resource
from contextlib import contextmanager

import pyarrow.parquet as pq
import pytest

import clipset
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.store.cells import extent
from clipset.store.damage import set_aside_damaged
from clipset.store.folder import DatasetFolder, append_record, read_records
from clipset.store.shards import ShardError, ShardWriter
from clipset.store.upkeep import tidy
from jobs.cli import main
from tests.clipset.rows import renamed


@pytest.fixture(scope="module")
def rows():
    row = tour_row(render_tour(0, 3, 32, 48), "room")
    without_reference = dict.fromkeys(("reference_camera_from_world", "reference_intrinsics"))
    scores = [{"name": "unknown", "value": float("inf")}]
    return [
        renamed(row, "a", **without_reference),
        renamed(row, "b"),
        renamed(row, "c", scores=scores),
    ]


@pytest.fixture
def output(rows, tmp_path):
    write_rows(tmp_path, rows)
    return DatasetFolder(tmp_path)


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 2]) + content[place + 1 :]


def place_of(output, row, cell):
    offset, size = extent(clipset.open(output.root).table["extents"][row].as_py(), cell)
    return offset + size // 2


def repair(output):
    with output.locked():
        found = set_aside_damaged(output)
        tidy(output)
    return found


def stored(output):
    return [row for file in output.shard_files() for row in pq.read_table(file).to_pylist()]


def test_sound_shards_are_left_alone(output):
    before = output.shard_names(), output.index.stat().st_ino
    assert repair(output) == []
    assert (output.shard_names(), output.index.stat().st_ino) == before


@pytest.mark.parametrize("cell", ["intrinsics", "video", "confidence"])
@pytest.mark.parametrize("has_index", [True, False])
def test_one_bad_cell_costs_one_row_and_no_bytes(output, cell, has_index):
    (shard,), (a, _, c) = output.shard_files(), stored(output)
    damaged = flipped(shard.read_bytes(), place_of(output, 1, cell))
    shard.write_bytes(damaged)
    if not has_index:
        output.index.unlink()
    (found,) = repair(output)
    assert (found.shard, found.rows_kept, found.rows_lost) == (shard.name, 2, 1)
    assert stored(output) == [a, c]
    assert (output.damaged / shard.name).read_bytes() == damaged


@pytest.mark.parametrize("has_index", [True, False])
def test_a_shard_cut_short_is_named_and_its_whole_rows_are_saved(output, has_index):
    (shard,), (a, b, _) = output.shard_files(), stored(output)
    reader = clipset.open(output.root)
    shard.write_bytes(shard.read_bytes()[: place_of(output, 2, "depth")])
    if not has_index:
        output.index.unlink()
    with pytest.raises(SystemExit, match=f"error: .*{shard.name}: damaged"):
        main(["inspect", str(output.root)])
    assert repair(output)[0][2:] == (2, 1 if has_index else None)
    assert stored(output) == [a, b]
    assert reader["b"].blob("depth") == b["depth"]
    with pytest.raises(ShardError, match="is gone, and with it the clip c"):
        reader["c"].depth()


def test_rows_after_a_hole_are_saved_without_a_footer_or_an_index(output):
    (shard,), (_, b, c) = output.shard_files(), stored(output)
    content, hole = shard.read_bytes(), place_of(output, 0, "intrinsics")
    shard.write_bytes(content[:hole] + bytes(500) + content[hole + 500 : -9])
    output.index.unlink()
    repair(output)
    assert stored(output) == [b, c]


def test_damage_anywhere_leaves_only_true_rows(rows, tmp_path):
    write_rows(tmp_path / "whole", rows[:2])
    whole = DatasetFolder(tmp_path / "whole")
    (shard,), expected = whole.shard_files(), stored(whole)
    content, found = shard.read_bytes(), []
    footer_start = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    for place in [
        *range(0, footer_start, footer_start // 15),
        *range(footer_start, len(content), 199),
    ]:
        output = DatasetFolder(tmp_path / str(place))
        with output.locked():
            (output.shards / shard.name).write_bytes(flipped(content, place))
        found += repair(output)
        kept = stored(output)
        assert kept and all(row in expected for row in kept)
    assert len(found) > 20


@pytest.mark.parametrize("column", ["timestamps_us", "provenance", "video"])
def test_a_footer_that_calls_a_column_required_is_named(output, column):
    (shard,) = output.shard_files()
    optional = b"\x02\x18" + bytes([len(column)]) + column.encode()
    assert shard.read_bytes().count(optional) == 1
    shard.write_bytes(shard.read_bytes().replace(optional, b"\0" + optional[1:]))
    output.index.unlink()
    with pytest.raises(ShardError, match=f"{shard.name}: lacks the columns {column}"):
        clipset.open(output.root)


def test_saved_rows_do_not_displace_later_annotations(output, rows):
    (old,), place = output.shard_files(), place_of(output, 1, "video")
    with output.locked():
        writer = ShardWriter(output)
        writer.add(renamed(rows[0], "a", caption="Annotated again."))
        writer.roll()
    old.write_bytes(flipped(old.read_bytes(), place))
    repair(output)
    assert clipset.open(output.root)["a"].caption == "Annotated again."


@contextmanager
def files_limited_to(size):
    """Writes then fail part of the way, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("share", [0, 0.3, 0.99])
def test_a_full_disk_leaves_no_part_of_a_shard(output, rows, share):
    before, size = set(output.root.rglob("*")), output.shard_files()[0].stat().st_size
    with output.locked():
        writer = ShardWriter(output)
        failure = pytest.raises(OSError, match=r"too large.*shards/0000001-\w+\.parquet")
        with failure, files_limited_to(int(share * size)):
            for row in rows:
                writer.add(row)
            writer.roll()
        writer.roll()
        assert set(output.root.rglob("*")) == before


def test_a_full_disk_leaves_no_part_of_a_line(output):
    append_record(output.captions, {"id": "a"})
    with pytest.raises(OSError, match=r"captions\.jsonl"), files_limited_to(20):
        append_record(output.captions, {"id": "too long to fit"})
    append_record(output.captions, {"id": "c"})
    assert read_records(output.captions) == [{"id": "a"}, {"id": "c"}]


@pytest.mark.parametrize("ending", [b"", b"\r\n\r\n", b'\n{"id": "to'])
def test_a_log_that_was_edited_or_torn_keeps_its_records(output, ending):
    output.captions.write_bytes(b'\xef\xbb\xbf{"id": "a"}\r\n\r\n{"id": "b"}' + ending)
    assert read_records(output.captions) == [{"id": "a"}, {"id": "b"}]
