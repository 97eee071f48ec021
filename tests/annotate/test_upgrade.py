"""Datasets as 0.2.0 left them."""

import hashlib
import json
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

import clipset
from annotate import Settings
from annotate.geometry.lens import Lens
from annotate.planning.clips import plan_together
from annotate.planning.fingerprints import stamp
from annotate.planning.likeness import showing_the_same
from clipset.formats.reading import find_sources
from clipset.room.dataset import tour_row, write_rows
from clipset.store.folder import DatasetFolder
from clipset.store.rewriting import relabelled
from clipset.store.shards import ShardWriter
from jobs.cli import main
from tests.annotate.short_clips import labels, move, put_posed, put_poses, run, scene, seed_of

pytestmark = pytest.mark.usefixtures("ray_cluster")


def old_row(video, seed, **columns):
    """0.2.0's digest is that of the bytes of both files."""
    files = put_posed(video, seed), video
    hashes = b"".join(hashlib.sha256(file.read_bytes()).digest() for file in files)
    origin = {"input_id": "a", "clip_count": 1, "location": "there", "stamp": "then"}
    origin["digest"] = hashlib.sha256(hashes).hexdigest()[:24]
    return relabelled(tour_row(scene(seed), "a"), {"origin": origin} | columns)


def write_shards(folder, *rows):
    with (output := DatasetFolder(folder)).locked():
        writer = ShardWriter(output)
        for row in rows:
            writer.add(row)
            writer.roll()
    return output


@pytest.fixture
def root(tmp_path):
    return tmp_path / "in"


@pytest.fixture
def output(root, tmp_path):
    return write_shards(tmp_path / "out", old_row(root / "a.mp4", 0, caption="Given.")).root


def test_a_pose_file_that_is_saved_again_moved_or_deleted_adds_nothing(root, output):
    poses = root / "a.txt"
    poses.write_text(poses.read_text(), newline="\r\n")
    assert run(root, output).clips == 0
    move(poses, root / "test/a.txt")
    assert run(root, output).clips == 0
    (root / "test/a.txt").unlink()
    assert run(root, output).clips == 0
    assert labels(output, "caption", "split") == {"a": ("Given.", "test")}


def test_edited_poses_replace_their_row(root, output):
    put_poses(root / "a.txt", 0, shift=1.0)
    assert run(root, output).replaced == 1
    assert labels(output, "caption") == {"a": ("Given.",)}


def test_other_footage_under_the_name_is_added(root, output):
    put_posed(root / "a.mp4", 1)
    run(root, output)
    assert list(map(seed_of, clipset.open(output))) == [0, 1]


@pytest.mark.parametrize(("distortion", "outer"), [(-0.137, 0), (-0.56, -0.1)])
def test_an_undistorted_clip_is_known_by_its_look(root, tmp_path, distortion, outer):
    lens = Lens((96, 72), np.array([48, 36]), distortion, outer_distortion=outer)
    tours = (replace(scene(seed), frames=lens.undistort(scene(seed).frames)) for seed in (0, 1))
    rows = (tour_row(tour, str(n), flags=["undistorted"]) for n, tour in enumerate(tours))
    write_rows(tmp_path / "out", rows)
    put_posed(root / "a.mp4", 0)
    ((plans, _),) = plan_together(find_sources(root), Settings())
    assert showing_the_same(list(clipset.open(tmp_path / "out")), plans) == [True, False]


def test_later_captions_and_clean_links_reach_the_shards(root, tmp_path):
    row = old_row(root / "a.mp4", 0, source_url="https://me:secret@cdn.test/a.mp4?sig=secret")
    output = write_shards(tmp_path / "out", row)
    record = {"id": "a", "digest": row["origin"][0]["digest"].as_py(), "caption": "Later."}
    output.captions.write_text(json.dumps(record | {"made_by": "model"}) + "\n")
    (clip,) = clipset.open(output.root)
    assert (clip.caption, clip.source_url) == ("Later.", "https://cdn.test/a.mp4")
    main(["tidy", str(output.root)])
    assert labels(output.root, "caption", "source_url") == {"a": (clip.caption, clip.source_url)}
    assert clipset.open(output.root)["a"].provenance["caption_by"] == "model"
    assert not [path for path in output.root.rglob("*.*") if b"secret" in path.read_bytes()]


@pytest.mark.parametrize(("seed", "kept"), [(0, [0]), (1, [1, 0])])
def test_an_interrupted_replacement_opens_with_all_its_footage(root, tmp_path, seed, kept):
    first, second = old_row(root / "a.mp4", 0), old_row(root / "a.mp4", seed)
    origin = second["origin"][0].as_py() | {"digest": "of the changed files"}
    output = write_shards(tmp_path / "out", first, relabelled(second, {"origin": origin}))
    clips = clipset.open(output.root)
    main(["tidy", str(output.root)])
    assert list(map(seed_of, clips)) == kept
    assert sorted(pq.read_table(output.shards)["id"].to_pylist()) == clips.ids


def test_a_clip_that_was_refused_for_its_id_is_annotated(root, output):
    put_posed(root / "a.mp4", 1)
    (source,) = find_sources(root)
    origin = {"input_id": "a", "clip_count": 1, "location": "", "digest": "0" * 24}
    record = {"id": "a", "kind": "bad input", "reason": "a.txt: another file has the id a in this"}
    record["origin"] = origin | {"stamp": stamp(source)}
    DatasetFolder(output).rejections.write_text(json.dumps(record) + "\n")
    settings = {"geometry": "sfm", "geometry_weights": None, "captioner": "none"}
    DatasetFolder(output).settings.write_text(json.dumps(settings))
    assert (run(root, output).clips, clipset.open(output).rejected) == (1, {})
