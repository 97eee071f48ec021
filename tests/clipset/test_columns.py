"""The user's own columns: writing them, and meeting them in conditions, clips and samples."""

import math
import shutil
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

import clipset
from clipset.editing.columns import drop_columns, set_columns
from clipset.room.dataset import write_rooms
from clipset.store.upkeep import changed_clips
from jobs.cli import main
from tests.clipset.edits import states_after_kills

A, B, C = IDS = [f"room{seed:06d}" for seed in range(3)]


@pytest.fixture(scope="module")
def rooms(tmp_path_factory):
    write_rooms(folder := tmp_path_factory.mktemp("rooms"), range(3), 4, 32, 48)
    return folder


@pytest.fixture
def clips(rooms, tmp_path):
    return clipset.open(shutil.copytree(rooms, tmp_path / "dataset"))


def stored(clips):
    return clipset.open(clips.dataset.root).columns.to_pydict()


def chosen(clips, where):
    found = clipset.curate(clips.dataset.root, where=where, keep_duplicates=True, test_share=0)
    return found.train


def test_values_are_updated_cleared_replaced_and_dropped(clips):
    assert stored(clips) == {} and clips[A].columns == {}
    set_columns(clips, {"id": [C, A], "grade": [3, 1], "note": ["c", "a"]})
    set_columns(clips, {"id": [B, C], "Grade": [2.5, math.nan]})
    assert stored(clips) == {"grade": [1, 2.5, None], "note": ["a", None, "c"]}
    assert clips[B].columns == {"grade": 2.5, "note": None}
    set_columns(clips, {"id": [A], "note": [None]})
    set_columns(clips, {"id": [B], "grade": ["good"]}, replace=True)
    assert stored(clips) == {"grade": [None, "good", None], "note": [None, None, "c"]}
    drop_columns(clips, ["grade", "note"])
    assert stored(clips) == {}


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"id": ["other"], "grade": [1]}, "no clip other"),
        ({"id": [A, A], "grade": [1, 2]}, "several rows"),
        ({"id": [A], "Blur": [1]}, "named Blur already"),
        ({"id": [A], "x": [1], "X": [1]}, "name of its own"),
        ({"id": [A], "x": [{"a": 1}]}, "not numbers, text or lists"),
        ({"id": [A], "grade": ["good"]}, "--replace"),
    ],
)
def test_a_table_that_does_not_fit_changes_nothing(clips, table, cause):
    set_columns(clips, {"id": [B], "grade": [2]})
    with pytest.raises(clipset.InputError, match=cause):
        set_columns(clips, table)
    assert stored(clips) == {"grade": [None, 2, None]}


def test_conditions_and_samples_see_them(clips):
    from torch.utils.data import default_collate

    from clipset.samples import Sampling, TrainingSamples

    tags = pa.array([["x"], []], pa.large_list(pa.large_string()))
    set_columns(clips, {"id": [A, B], "My grade": [1, 5], "note": ["ok", None], "tags": tags})
    assert chosen(clips, '"My grade" > 2') == [B]
    assert chosen(clips, "'x' IN tags OR \"My grade\" IS NULL") == [A, C]
    sampling = Sampling(2, (16, 16), context=(1, 1), columns=("My grade", "note"))
    samples = TrainingSamples(clips.dataset.root, sampling)
    columns = default_collate([samples[n] for n in range(3)])["columns"]
    assert columns["My grade"].nan_to_num(-1).tolist() == [1, 5, -1]
    assert columns["note"] == ["ok", "", ""]


def test_writers_lose_none_of_each_others_values_while_a_job_runs(clips):
    def mark(number):
        set_columns(clipset.open(clips.dataset.root), {"id": [IDS[number % 3]], f"c{number}": [1]})

    with clips.dataset.locked(), ThreadPoolExecutor(4) as pool:
        list(pool.map(mark, range(8)))
    assert sorted(stored(clips)) == [f"c{number}" for number in range(8)]


def test_values_follow_a_new_id_and_go_with_their_clip(clips):
    set_columns(clips, {"id": IDS, "grade": [1, 2, 3]})
    with clips.dataset.locked():
        changed_clips(changed_clips(clips, {0: None}), {1: {"id": A}})
    assert {clip.id: clip.columns["grade"] for clip in clipset.open(clips.dataset.root)} == {
        A: 3,
        B: 2,
    }


def test_the_command_attaches_a_table_and_names_what_it_left_out(clips, tmp_path, capsys):
    def attach(text, *options):
        table.write_text(text)
        main(["attach", str(clips.dataset.root), str(table), *options])

    table = tmp_path / "grades.csv"
    attach(f"id,grade,width\n{A},1,9\n{B}.mp4,2,9\n{A},1,9\nother,3,9\n", "--columns", "grade")
    said = capsys.readouterr().out
    assert "to 2 of 3 clips" in said and "1 id that the dataset lacks: other" in said
    for text, cause in {
        f"id,width\n{A},9\n": "grades.csv: c2v has its own width",
        f"id,grade\n{A},4\n{A},5\n": f"grades.csv, line 3: gives {A} other values",
        "id,grade\nother,4\n": "grades.csv: none of its ids, such as other,",
        "id,grade\n,4\n": "grades.csv, line 2: has no id",
        f"id\n{A}\n": "at least one other",
    }.items():
        with pytest.raises(SystemExit, match=cause):
            attach(text)
    assert stored(clips) == {"grade": [1, 2, None]}
    with states_after_kills(clips.dataset.root, tmp_path) as killed:
        attach(f"id,width\n{C},9\n", "--prefix", "my_")
    assert [stored(clipset.open(copy)) for copy in killed] == [{"grade": [1, 2, None]}]
    main(["attach", str(clips.dataset.root), "--drop", "grade"])
    assert stored(clips) == {"my_width": [None, None, 9]}
