"""An export says what it leaves out, and can be run again after a kill at any moment."""

import itertools
import json
import os
import signal
import sys
from functools import partial

import numpy as np
import pytest

import fdcomp
from clipset import ExportSettings, InputError, export_clips, publish
from clipset.formats.writing.destination import filling
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from tests.clipset.rows import renamed


@pytest.fixture(scope="module")
def rows():
    row = tour_row(render_tour(3, 3, 24, 32), "room")
    nothing = dict.fromkeys(("depth", "confidence"), fdcomp.dumps(np.zeros((3, 3, 4), np.float32)))
    no_scene = [{"name": "median_depth", "value": 0.0}]
    return {
        "room": row,
        "tripod": renamed(row, "tripod", flags=["no_parallax"], scores=no_scene, **nothing),
        "cameras": renamed(row, "cameras", flags=["no_depth"], **nothing),
    }


@pytest.mark.parametrize("name", ["colmap", "nerfstudio", "ply"])
def test_a_clip_without_parallax_is_left_out_and_named(rows, tmp_path, name):
    write_rows(data := tmp_path / "data", [rows["tripod"]])
    with pytest.raises(InputError, match="none of its clips: no parallax"):
        export_clips(data, folder := tmp_path / name, ExportSettings(name))
    write_rows(data, [rows["room"]])
    with pytest.raises(InputError, match="cannot hold clip tripod: no parallax"):
        export_clips(data, folder, ExportSettings(name, clips=("room", "tripod")))
    summary = export_clips(data, folder, ExportSettings(name))
    assert "Exported 1 clip " in summary and "Left out 1 clip (tripod): no parallax" in summary
    assert {path.stem for path in folder.iterdir()} == {"room", "clips", "left-out"}
    assert list(json.loads((folder / "clips.json").read_text())) == ["room"]
    assert list(json.loads((folder / "left-out.json").read_text()).values()) == [["tripod"]]


def test_cameras_alone_are_exported_with_a_word(rows, tmp_path):
    write_rows(data := tmp_path / "data", rows.values())
    summary = export_clips(data, tmp_path / "colmap", ExportSettings("colmap"))
    assert "No depth or points for 1 clip (cameras)" in summary
    assert "Exported 3 clips" in export_clips(data, tmp_path / "tum", ExportSettings("tum"))


@pytest.mark.parametrize("folder", ["s3://bucket/out", "data/layers/out", "data/shards/out"])
def test_nothing_is_written_to_a_url_or_among_the_datasets_files(
    rows, tmp_path, monkeypatch, folder
):
    monkeypatch.chdir(tmp_path)
    write_rows(tmp_path / "data", [rows["room"]])
    for write in (publish, partial(export_clips, settings=ExportSettings("tum"))):
        with pytest.raises(InputError, match=r"not a URL|would mislead"):
            write("data", folder)
    assert not list(tmp_path.rglob("out"))


def fill(folder, text):
    with filling(folder) as staging:
        (staging / "scene").mkdir()
        for name in ("clips.json", "scene/image"):
            (staging / name).write_text(text)


def is_killed_at(step, work):
    """Runs `work` in a child, which dies just before its `step`-th call to the file system."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == signal.SIGKILL
    calls = itertools.count()

    def die_in_turn(event, _):
        if (
            event in ("open", "os.mkdir", "os.rename", "os.remove", "os.rmdir")
            and next(calls) == step
        ):
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        sys.addaudithook(die_in_turn)
        work()
    finally:
        os._exit(0)


def test_after_a_kill_at_any_step_the_folder_is_whole_or_is_filled_again(tmp_path):
    outcomes = []
    while is_killed_at(len(outcomes), lambda: fill(tmp_path / str(len(outcomes)), "first")):
        folder = tmp_path / str(len(outcomes))
        try:
            fill(folder, "second")
        except InputError as error:
            assert "already holds" in str(error)
        assert sorted(path.name for path in folder.rglob("*")) == ["clips.json", "image", "scene"]
        (text,) = {(folder / name).read_text() for name in ("clips.json", "scene/image")}
        outcomes.append(text)
    assert outcomes.count("second") > 10 and outcomes == sorted(outcomes, reverse=True)


def test_a_running_export_and_the_users_files_are_left_alone(tmp_path):
    with filling(tmp_path) as staging:
        (staging / "first").touch()
        with pytest.raises(InputError, match="another run is writing"):
            fill(tmp_path, "second")
    (tmp_path / "unfinished.export/room").mkdir(parents=True)  # As a killed 0.2.0 left it.
    with pytest.raises(InputError, match="already holds first"):
        fill(tmp_path, "second")
    assert [path.name for path in tmp_path.iterdir()] == ["first"]
