"""Removing clips leaves no trace of them, and harms neither other clips nor readers."""

import io
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clipset
from clipset.editing.columns import set_columns
from clipset.report import summarise, write_report
from clipset.room.dataset import write_rooms, write_rows
from clipset.store.footer import without_rows
from clipset.store.removals import Removal, Removals, RemovedClipError
from clipset.store.shards import ShardWriter
from clipset.store.upkeep import changed_clips, tidy
from jobs.cli import main
from tests.clipset.edits import (
    assert_plain_readers_agree,
    contents,
    dataset,
    files_with,
    parts,
    row,
    states_after_kills,
    videos,
)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """b has been renamed, and has left traces wherever they can be."""
    folder = dataset(
        tmp_path_factory.mktemp("original"),
        [row("a"), row("once", "b"), row("c")],
        [row("d")],
        [row("e_0", "e", count=2), row("e_4", "e", (4, 7), count=2)],
        subsets={"good": (["a", "b"], ["c", "d"])},
    )
    clips = clipset.open(folder)
    (folder / "meta/damaged").mkdir()
    for shard in clips.dataset.shard_files():
        shutil.copy(shard, folder / "meta/damaged")
    (folder / "meta/damaged/cut.parquet").write_bytes(b"PAR1 secret b")
    with clips.dataset.locked():
        clips = changed_clips(clips, {5: {"id": "b"}, 0: {"id": "a"}})
    for place in (None, folder / "mine.html"):
        write_report(clips, summarise(clips), place, 0)
    (folder / "notes.html").write_text("The user's own.")
    (arrays,) = (folder / "layers/echo/arrays").iterdir()
    shutil.copy(arrays, arrays.with_name("killed.parquet"))
    cache = pa.table({"key": [each[:256] for each in clips.table["signature"].to_pylist()]})
    with pa.ipc.new_file(folder / "meta/signatures.arrow", cache.schema) as writer:
        writer.write_table(cache)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "dataset")


def assert_gone(folder, before):
    assert videos(folder) == {key: before[key] for key in ("a", "c", "e_0", "e_4")}
    assert files_with(folder, "secret b") == files_with(folder, "secret d") == []
    assert parts(folder, "good") == [["a"], ["c"]]
    assert [path.name for path in folder.rglob("*.html")] == ["notes.html"]
    assert len(list((folder / "meta/damaged").iterdir())) == 1
    assert_plain_readers_agree(folder)


def test_nothing_of_a_removed_clip_remains_wherever_it_is_killed(folder, tmp_path):
    before, reader = videos(folder), clipset.open(folder)
    assert reader["c"].layer("echo") and len(files_with(folder, "secret b")) >= 10
    # Applied a second time, this condition would take two more.
    where = "row_number() OVER (ORDER BY id NOT IN ('b', 'd'), id) <= 2"
    with states_after_kills(folder, tmp_path) as killed:
        assert clipset.remove(folder, where=where) == ["b", "d"]
    assert_gone(folder, before)
    assert len(killed) > 15
    for number, copy in enumerate(killed):
        assert videos(copy) in (before, videos(folder))
        if number % 2 or not number:
            assert clipset.remove(copy, where=where) == ["b", "d"]
        else:  # Any other writer finishes it too.
            with (other := clipset.open(copy).dataset).locked():
                tidy(other)
        assert_gone(copy, before)

    assert bytes(reader["c"].blob("video")).decode() == reader["c"].layer("echo")["text"]
    for use in (
        reader["b"].depth,
        reader["d"].depth,
        lambda: reader["b"].layer("echo"),
        lambda: set_columns(reader, {"id": ["b"], "note": ["secret b"]}),
    ):
        with pytest.raises(RemovedClipError, match="has been removed"):
            use()


def test_the_command_says_what_it_deletes_and_asks_only_in_a_terminal(folder, capsys, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    before, command = contents(folder), ["remove", str(folder), "--clips", "b", "e.mp4"]
    main([*command, "--dry-run"])
    notice = " ".join(capsys.readouterr().out.split())
    for words in ("3 of 6 clips", "b, e_0, e_4", "echo", "note", "good (1)", "mine.html"):
        assert words in notice
    monkeypatch.setattr("sys.stdin", Terminal("\n"))
    for arguments, cause in {
        (*command,): "not confirmed",
        (*command, "typo"): "has no clip typo; nothing was removed",
        (*command, "--where", "true"): "either --clips or --where",
        (*command[:2], "--where", " "): "--where",
        (*command[:2], "--where", "false", "--where", "true"): "--where is given twice",
    }.items():
        with pytest.raises(SystemExit, match=cause):
            main(list(arguments))
    assert contents(folder) == before

    monkeypatch.setattr("sys.stdin", Terminal("y\n"))
    main(command)
    monkeypatch.setattr("sys.stdin", io.StringIO())
    main([*command[:3], "a", *command[2:]])
    assert list(videos(folder)) == ["c", "d"]
    main([*command[:2], "--where", "note LIKE 'secret%'"])
    assert videos(folder) == {} and files_with(folder, "secret") == []


def test_a_files_name_means_no_clip_of_another_file(tmp_path):
    rows = [row("walk_4", "walk", (4, 7), count=2), row("other", "walk_4"), row("v")]
    dataset(tmp_path, [*rows, row("v-2", "w", source="v.mov")])
    assert clipset.remove(tmp_path, ["walk_4.mp4", "./v.mov"]) == ["other", "v-2"]
    assert clipset.remove(tmp_path, ["walk_4.mp4", "./v.mov"]) == []


def test_a_clip_goes_with_the_replacement_that_a_killed_run_left(folder):
    with (stored := clipset.open(folder).dataset).locked():
        writer = ShardWriter(stored, folder=stored.pending)
        writer.add(row("c", posed=True))
        writer.roll()
    assert clipset.remove(folder, ["c"]) == ["c"]
    assert files_with(folder, "secret c") == []


def test_a_still_clip_is_sought_only_under_its_own_name_and_frames():
    def removal(name, hashes):
        origin = {"digest": name, "input_id": name}
        return Removal(name, f"{name}.mp4", origin, (0, 9), False, list(enumerate(hashes)))

    removals = Removals([removal("still", [7, 7]), removal("moving", [7, 2**64 - 1])])
    for (source, span), expected in {
        ("still.mov", (0, 9)): ["still"],
        ("still.mp4", (0, 8)): [],
        ("moving.mp4", (0, 8)): ["moving"],
        ("other.mp4", (0, 9)): [],
    }.items():
        assert [each.id for each in removals.suspects(source, [span])] == expected


def test_a_shard_that_another_program_rewrote_keeps_its_own_columns(folder):
    shard = clipset.open(folder).dataset.shard_files()[0]
    pq.write_table(pq.read_table(shard).append_column("mine", pa.array([1, 2, 3])), shard)
    clipset.remove(folder, ["b"])
    assert list(videos(folder)) == ["a", "c", "d", "e_0", "e_4"]
    assert pq.read_table(clipset.open(folder).dataset.shard_files()[0])["mine"].to_pylist() == [
        1,
        3,
    ]


def test_training_goes_on_with_the_clips_that_are_left(tmp_path):
    from clipset.samples import Sampling, TrainingSamples

    write_rooms(tmp_path, range(2), 4, 32, 48)
    samples = TrainingSamples(tmp_path, Sampling(2, (16, 16), context=(1, 1)))
    clipset.remove(tmp_path, ["room000000"])
    assert [samples[position]["id"] for position in range(2)] == ["room000001"] * 2


@pytest.fixture(scope="module")
def long_shard(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    write_rows(folder, [row(f"é{n}", depth=bytes(3 ** (n % 10))) for n in range(20)])
    return clipset.open(folder).dataset.shard_files()[0].read_bytes()


@settings(max_examples=15)
@given(dropped=st.sets(st.integers(0, 19), max_size=19))
def test_a_spliced_shard_is_the_parquet_file_of_its_other_rows(long_shard, dropped):
    start = len(long_shard) - 8 - int.from_bytes(long_shard[-8:-4], "little")
    ranges, ending = without_rows(long_shard[start:-8], start, dropped)
    spliced = b"PAR1" + b"".join(long_shard[first:end] for first, end in ranges) + ending
    expected = pq.read_table(io.BytesIO(long_shard)).take(sorted({*range(20)} - dropped))
    assert pq.read_table(io.BytesIO(spliced), page_checksum_verification=True).equals(expected)
