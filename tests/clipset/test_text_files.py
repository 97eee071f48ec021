"""Each kind of text file, as people save it: the same result, or a message with the cause."""

import json
import os
import shutil
from pathlib import Path
from unicodedata import normalize

import pytest

import clipset
from annotate.captions import read_caption_file
from annotate.saved_settings import read_settings
from annotate.settings import Settings
from clipset.errors import InputError
from clipset.formats.pose_file import read_pose_file
from clipset.formats.reading import find_sources
from clipset.formats.trajectories import read_poses
from clipset.samples import Split, Window, read_split_or_ids
from clipset.store.folder import DatasetFolder, read_records
from clipset.store.subsets import read_subset

POSES = """https://www.youtube.com/watch?v=AbCdEfGhI_1
100 0.5 0.9 0.5 0.4 0 0 1 0 0 0.1 0 1 0 0.2 0 0 1 0.3
200 0.5 0.9 0.5 0.4 0 0 0 -1 0 1 1 0 0 2 0 0 1 3
"""
AS_SAVED = {
    "clean": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace(" ", "\t").replace("\n", "\t\n"),
    "blank lines": lambda text: "\n" + text.replace("\n", " \n \n"),
    "no last newline": str.strip,
    "decomposed accents": lambda text: normalize("NFD", text),
}


@pytest.fixture(params=AS_SAVED.values(), ids=AS_SAVED)
def save(request, tmp_path):
    def write(name, text):
        path = tmp_path / "données 2" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(request.param(text).encode())
        return path

    return write


@pytest.mark.parametrize(
    ("text", "video"), [(POSES, "AbCdEfGhI_1.MP4"), (POSES.partition("\n")[2], "été 1.MOV")]
)
def test_a_pose_file_finds_its_video_and_equals_its_clean_copy(save, tmp_path, text, video):
    saved = save("été 1.TXT", text)
    (tmp_path / "été 1.txt").write_bytes(text.encode())
    (saved.parent / video).touch()
    (source,) = find_sources(tmp_path)
    assert (source.id, source.media.path.name, source.fault) == ("été 1", video, None)
    (alone,) = find_sources(saved)
    assert alone.media == source.media
    assert alone.reference().timestamps_us.tolist() == [100, 200]
    assert alone.reference().camera_from_world[1, :3, 3].tolist() == [1, 2, 3]


def test_captions(save):
    path = save("Légendes.JSON", json.dumps({"été.MP4": "Hall."}, indent=1, ensure_ascii=False))
    assert read_caption_file(path) == {"été": "Hall."}


def test_a_saved_split(save):
    clips = {"été": {"target": [0, 2.0, 4], "context": [9]}}
    path = save("Split.JSON", json.dumps({"clips": clips}, indent=1, ensure_ascii=False))
    assert read_split_or_ids(path) == Split({"été": Window(range(0, 5, 2), (9,))})


def test_a_list_of_ids_or_of_their_files(save):
    path = save("Held out.TXT", 'été\n./card1/b.MP4\n"0012.txt"\ntake.2\n')
    assert read_split_or_ids(path) == ["été", "card1/b", "0012", "take.2"]


def test_a_trajectory(save):
    poses = read_poses(save("Run.TXT", "# été\n1.5 1 2 3 0 0 0 1\n2.5 4 5 6 0 0 0 1\n"))
    assert poses.seconds.tolist() == [1.5, 2.5]
    assert poses.camera_from_world[:, :3, 3].tolist() == [[-1, -2, -3], [-4, -5, -6]]


def test_the_files_of_an_output_after_an_editor_has_saved_them(save):
    settings = {"geometry": "sfm", "geometry_weights": None, "captioner": "none"}
    output = DatasetFolder(save("meta/settings.json", json.dumps(settings, indent=1)).parents[1])
    save("meta/subsets/good.json", '{\n "train": ["été"],\n "test": ["b"]\n}\n')
    save("meta/rejected.jsonl", '{"id": "a"}\n{"id": "b"}\n')
    shutil.copytree(Path(__file__).parent / "golden", output.shards)
    saved = read_settings(clipset.open(output.root), Settings())
    unrecorded = {"keyframes": "all", "depth": "estimate", "intrinsics": None, "fov": None}
    assert saved == settings | unrecorded
    assert read_subset(output, "good") == ["été", "b"]
    assert read_records(output.rejections) == [{"id": "a"}, {"id": "b"}]


def test_padding_and_colour_codes_are_no_part_of_a_caption(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({"a": "\x1b[32mA hall.\x1b[0m\0\0"}))
    assert read_caption_file(tmp_path / "a.json") == {"a": "A hall."}


@pytest.mark.parametrize(
    ("other", "place"),
    [(POSES.replace("\n200", "\n\n300"), "line 4"), (POSES.rpartition("200")[0], "line 3")],
)
def test_two_pose_files_with_one_id_are_told_apart_by_line(tmp_path, other, place):
    for folder, text in ("test", POSES), ("train", other):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.txt").write_text(text)
    (source,) = find_sources(tmp_path)
    assert f"train/a.txt, {place}: differs from {tmp_path}/test/a.txt" in str(source.fault)


@pytest.mark.parametrize(
    ("read", "name", "limit_mib"),
    [
        (read_pose_file, "a.txt", 32),
        (read_poses, "a.txt", 128),
        (read_split_or_ids, "a.txt", 128),
        (read_split_or_ids, "a.json", 128),
        (read_caption_file, "a.json", 1024),
    ],
)
def test_a_file_past_its_limit_is_refused(tmp_path, read, name, limit_mib):
    (tmp_path / name).touch()
    os.truncate(tmp_path / name, (limit_mib << 20) + 1)
    with pytest.raises(InputError, match=f"{name}: past the limit of {limit_mib} MiB"):
        read(tmp_path / name)
