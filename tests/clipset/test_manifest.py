import json

import pytest

from clipset.errors import InputError, MissingVideoError
from clipset.formats.reading import find_sources
from tests.clipset.test_frame_folders import put_three
from tests.clipset.test_inputs import touch
from tests.clipset.videos import write_poses


def listed(folder, text, name="list.csv"):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(text)
    return {source.id: source for source in find_sources(folder / name)}


def test_a_manifest_names_inputs_as_their_folder_would_and_no_others(tmp_path):
    touch(tmp_path, "card/a.mp4", "card/cafe\u0301.mov", "card/unlisted.mp4", "posed/p.mp4")
    write_poses(tmp_path / "posed/p.txt", [0])
    put_three(tmp_path / "trips/rome")
    sources = listed(tmp_path, "path\ncard\\a.mp4\n./card/caf\u00e9.mov\nposed/p.mp4\ntrips/rome/")
    walked = {each.id: each for each in find_sources(tmp_path) if "unlisted" not in each.id}
    assert sources == walked
    assert list(sources) == ["card/a", "card/caf\u00e9", "p", "trips/rome"]


def test_a_listed_pose_file_finds_its_video_anywhere_below_the_manifest(tmp_path):
    touch(tmp_path, "videos/a.mp4", "videos/b.mp4")
    write_poses(tmp_path / "poses/a.txt", [0])
    (source,) = listed(tmp_path, "path\nposes/a.txt").values()
    assert (source.id, source.media_name, source.fault) == ("a", "videos/a.mp4", None)


def test_ids_of_paths_elsewhere_have_only_the_folders_that_tell_them_apart(tmp_path):
    touch(tmp_path, "one/a.mp4", "two/a.mp4", "two/b.mp4", "two/b.mov")
    rows = f"../one/a.mp4,\n{tmp_path}/two/a.mp4,\n../two/b.mp4,\n../two/b.mov,007"
    sources = listed(tmp_path / "lists", f"Path,ID\n{rows}")
    assert {key: (each.media_name, each.fault) for key, each in sources.items()} == {
        "one/a": ("one/a.mp4", None),
        "two/a": ("two/a.mp4", None),
        "b": ("b.mp4", None),
        "007": ("b.mov", None),
    }


def test_rows_cut_and_label_one_video(tmp_path):
    touch(tmp_path, "a.mp4")
    rows = [
        {"path": "a.mp4", "end": 1.5, "caption": "a\nhall", "split": "Training", "meta": {"k": 1}},
        {"path": "a.mp4", "start": "1:02:03,5", "split": "test", "score": 2},
        {"path": "a.mp4", "start": 2, "end": "00:04", "id": 7},
    ]
    sources = listed(tmp_path, "\n".join(map(json.dumps, rows)), "list.jsonl")
    assert {key: (s.start, s.end, s.caption, s.split_name) for key, s in sources.items()} == {
        "a_0-1.5": (None, 1.5, "a hall", "train"),
        "a_3723.5-end": (3723.5, None, None, "test"),
        "7": (2, 4, None, None),
    }
    assert sources["a_0-1.5"].columns == {"meta": '{"k": 1}', "score": None}


def test_a_path_that_cannot_be_used_spares_the_other_rows(tmp_path):
    touch(tmp_path, "a.mp4", "b.heic", "d.take", "empty/notes.md")
    sources = listed(tmp_path, "file_name\na.mp4\nb.heic\nd.take\nempty\ngone/c.mp4")
    assert sources["a"].fault is sources["d"].fault is None
    assert "convert them to JPEG" in str(sources["b.heic"].fault)
    assert "holds nothing" in str(sources["empty"].fault)
    assert isinstance(sources["gone/c"].fault, MissingVideoError)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.mp4,,\na.mp4,,", "line 3: has the id a, as line 2 does"),
        ("a.mp4,soon,", "line 2: 'soon' is no time"),
        ("a.mp4,-1,", "line 2: '-1' is no time"),
        ('a.mp4,"1,500",', "ambiguous"),
        ("a.mp4,2,1", "line 2: its end, 1 s, is not after its start"),
        (",1,2", "line 2: its path is empty"),
        ("https://example.invalid/a.mp4,,", "line 2: https:// is not supported"),
        ("a.mp4,,,trian", "line 2: the split 'trian' is not"),
        ("", "has no rows"),
    ],
)
def test_a_mistake_in_a_manifest_is_refused_with_its_line(tmp_path, rows, message):
    touch(tmp_path, "a.mp4")
    with pytest.raises(InputError, match=message):
        listed(tmp_path, f"path,start,end,split\n{rows}")
