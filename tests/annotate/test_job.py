"""The whole job, on a real Ray."""

import json
import os
import re
import shutil

import duckdb
import numpy as np
import pyarrow.parquet as pq
import pytest

import annotate
import clipset
from annotate import Settings
from clipset import InputError
from clipset.cameras import arc_length, centres
from clipset.formats.pose_file import read_pose_file
from clipset.room import render_tour
from clipset.video import read_video
from eval.depth_errors import depth_errors
from eval.pose_errors import pose_scores
from tests.clipset import videos

pytestmark = pytest.mark.usefixtures("ray_cluster")

REAL = "0f47577ab3441480"
OPTIONS = {"captioner": "none", "chunk_frames": 24}


def contents(folder):
    return {path: path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}


@pytest.fixture(scope="module")
def tour():
    return render_tour(7, 36, 144, 192, fps=15)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, shared_data, tour):
    root = tmp_path_factory.mktemp("vidéos here")
    shutil.copytree(shared_data / "clips" / REAL, root / "test", copy_function=shutil.copyfile)
    tour.save(root / "train", "room")
    bad, poses = root / "bad", (root / "train/room.txt").read_text()
    bad.mkdir()
    video = (root / "train/room.mp4").read_bytes()
    for name, text, data in [
        ("truncated", poses, video[: len(video) // 2]),
        ("malformed", poses.replace("\n66667 ", "\n66667 x "), video),
        ("missing", poses, None),
    ]:
        (bad / f"{name}.txt").write_text(text)
        if data:
            (bad / f"{name}.mp4").write_bytes(data)
    return root


@pytest.fixture(scope="module")
def first_run(ray_cluster, inputs, tmp_path_factory, shared_data):
    output, before = tmp_path_factory.mktemp("output"), contents(inputs)
    settings = Settings(**OPTIONS, captions=shared_data / "captions/test_captions.json")
    summary = annotate.run(inputs, output, settings)
    assert contents(inputs) == before
    return output, summary


@pytest.fixture
def output(first_run, tmp_path):
    return shutil.copytree(first_run[0], tmp_path / "copy")


def test_a_real_clip_gets_frames_cameras_depth_and_its_caption(first_run, inputs, shared_data):
    clip, reference = clipset.open(first_run[0])[REAL], read_pose_file(inputs / f"test/{REAL}.txt")
    assert (clip.split, clip.source) == ("test", f"test/{REAL}.mp4")
    assert clip.source_url == reference.source
    assert clip.timestamps_us.tolist() == reference.timestamps_us.tolist()
    np.testing.assert_array_equal(clip.reference_camera_from_world, reference.camera_from_world)
    assert pose_scores(clip.camera_from_world, reference.camera_from_world)["rra_5"] == 100
    assert np.abs(clip.frames().astype(int) - read_video(inputs / clip.source)).mean() < 3
    depth, confidence = clip.depth(), clip.confidence()
    assert depth.shape == confidence.shape == (16, 256, 455)
    # The camera backs out of a room, until a dark, plain door fills most of the picture.
    assert (depth[:8] > 0).mean() > 0.7
    assert (depth > 0).mean() > 0.6
    np.testing.assert_array_equal(confidence > 0, depth > 0)
    known = json.loads((shared_data / "captions/test_captions.json").read_bytes())
    assert clip.caption == known[f"{REAL}.mp4"][0]


def test_chunks_join_into_one_clip_at_the_reference_scale(first_run, inputs, tour):
    clip = clipset.open(first_run[0])["room"]
    assert (len(clip), clip.scale_source, clip.caption) == (36, "reference", None)
    errors = np.abs(clip.frames().astype(int) - read_video(inputs / clip.source))
    assert errors.mean(axis=(1, 2, 3)).max() < 4
    lengths = [arc_length(centres(each.camera_from_world)) for each in (clip, tour)]
    assert lengths[0] == pytest.approx(lengths[1], rel=0.03)
    errors = depth_errors(clip.depth(), tour.depth)
    assert errors["coverage"] > 0.8
    assert errors["median_relative_error"] < 0.04


def test_bad_clips_are_rejected_with_file_and_cause(first_run):
    output, summary = first_run
    rejected = clipset.open(output).rejected
    assert "bad/truncated.mp4: truncated" in rejected["truncated"]
    assert "bad/malformed.txt, line 3" in rejected["malformed"]
    assert "bad/missing.txt: found no video" in rejected["missing"]
    assert (summary.clips, summary.frames) == (2, 52)
    assert summary.rejected == {"bad video": 1, "bad pose file": 1, "missing video": 1}
    assert {"decode", "track", "depth"} <= set(summary.stage_seconds)


def test_other_tools_open_the_shards_as_they_are(first_run, tmp_path):
    from datasets import load_dataset

    shards = first_run[0] / "shards"
    assert sorted(pq.read_table(shards)["id"].to_pylist()) == [REAL, "room"]
    query = "SELECT sum(frame_count), min(map_from_entries(scores)['depth_coverage']) FROM "
    ((frames, coverage),) = duckdb.execute(query + "read_parquet(?)", [f"{shards}/*"]).fetchall()
    assert frames == 52
    assert coverage == pytest.approx(
        (clipset.open(first_run[0])[REAL].depth() > 0).mean(), abs=0.01
    )
    rows = load_dataset(str(shards), split="train", cache_dir=str(tmp_path))
    assert {row["id"]: len(row["camera_from_world"]) for row in rows} == {REAL: 16, "room": 36}


def test_a_rerun_does_nothing_even_if_the_input_was_copied(inputs, output, tmp_path):
    shards = contents(output / "shards")
    copy = shutil.copytree(inputs, tmp_path / "moved", copy_function=shutil.copyfile)
    for root in (inputs, copy):
        summary = annotate.run(root, output, Settings(chunk_frames=24))
        assert (summary.clips, summary.earlier_clips, summary.rejected.total()) == (0, 2, 3)
    assert contents(output / "shards") == shards
    assert not annotate.run(copy, output, Settings(chunk_frames=24)).stage_seconds


def test_shards_alone_resume_and_keep_to_their_settings(inputs, output):
    shutil.rmtree(output / "meta")
    with pytest.raises(InputError, match="annotated with --max-size 640, not 320"):
        annotate.run(inputs, output, Settings(**OPTIONS, max_size=320))
    summary = annotate.run(inputs, output, Settings(chunk_frames=24))
    assert (summary.clips, summary.earlier_clips, summary.rejected.total()) == (0, 2, 3)


@pytest.mark.parametrize(
    "change", [{"depth_codec": "trvl"}, {"geometry": "vggt"}, {"max_size": 320}, {"refine": False}]
)
def test_two_kinds_of_annotation_are_not_mixed(inputs, output, change):
    with pytest.raises(
        InputError, match=f"annotated with --{next(iter(change)).replace('_', '-')}"
    ):
        annotate.run(inputs, output, Settings(**OPTIONS, **change))


def short_clip(folder, name, seed=0):
    render_tour(seed, 6, 96, 128, path="still").save(folder, name)


def test_progress_shows_within_a_long_video(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("annotate.progress.LINE_INTERVAL_S", 0)
    short_clip(tmp_path / "in", "a")
    (tmp_path / "in/a.txt").unlink()
    annotate.run(tmp_path / "in", tmp_path / "out", Settings(**OPTIONS, max_clip_frames=3))
    assert clipset.open(tmp_path / "out").ids == ["a_0", "a_3"]
    assert re.findall(r"(\S+) inputs, .* left", capsys.readouterr().out) == ["0.5/1", "1/1"]


def test_a_pilot_projects_the_whole_input_and_counts_towards_it(tmp_path):
    for seed, name in enumerate("abcd"):
        short_clip(tmp_path / "in", name, seed)
    pilot = annotate.run(tmp_path / "in", tmp_path / "out", Settings(**OPTIONS, limit=1))
    assert (pilot.clips, pilot.projection.inputs) == (1, 4)
    assert pilot.projection.bytes == 4 * pilot.bytes.total()
    assert pilot.projection.hours > 0
    rest = annotate.run(tmp_path / "in", tmp_path / "out", Settings(**OPTIONS))
    assert (rest.clips, rest.earlier_clips, rest.projection) == (3, 1, None)


def test_a_crash_or_a_hang_in_native_code_costs_only_its_clip(tmp_path, monkeypatch):
    import ctypes

    from annotate import stages

    for seed, name in enumerate(("crashes", "hangs", "fine")):
        short_clip(tmp_path / "in", name, seed)

    def track(plan, *arguments, real=stages.track):
        if plan.id == "crashes":
            os.kill(os.getpid(), 9)
        if plan.id == "hangs":
            ctypes.PyDLL(None).sleep(600)  # Keeps the GIL.
        return real(plan, *arguments)

    monkeypatch.setattr(stages, "track", track)
    summary = annotate.run(tmp_path / "in", tmp_path / "out", Settings(**OPTIONS, timeout=12))
    clips = clipset.open(tmp_path / "out")
    assert clips.ids == ["fine"]
    assert summary.rejected == {"crash": 1, "hang": 1}
    assert "hangs.mp4: track hung" in clips.rejected["hangs"]

    monkeypatch.undo()  # The machine may have been to blame, so they get a second run.
    assert summary.to_try_again == 2
    assert annotate.run(tmp_path / "in", tmp_path / "out", Settings(**OPTIONS)).clips == 2


def test_a_run_that_annotates_nothing_fails_with_a_cause(tmp_path):
    videos.write_poses(tmp_path / "in/a.txt", [0, 1])
    with pytest.raises(InputError, match=r"no clip was annotated: .*a\.txt: found no video"):
        annotate.run(tmp_path / "in", tmp_path / "out", Settings(**OPTIONS))


def test_a_file_name_cannot_steer_the_terminal(tmp_path, capsys):
    (tmp_path / "a\x1b[2J.mp4").touch()
    with pytest.raises(InputError):
        annotate.run(tmp_path, tmp_path / "out", Settings(**OPTIONS))
    assert r"Rejected a\x1b[2J" in capsys.readouterr().out
