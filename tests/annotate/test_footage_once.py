"""A dataset holds each piece of footage once, and forgets none."""

import json
import shutil

import numpy as np
import pytest

import clipset
from annotate import stages
from annotate.execution.recaption import caption_dataset
from annotate.execution.rejections import Rejections
from annotate.geometry.interface import GeometryError
from annotate.planning.holdings import Holdings, Origin
from annotate.planning.ledger import Ledger
from clipset import InputError
from clipset.formats.reading import Source
from clipset.formats.writing.run import export_clips
from clipset.formats.writing.settings import ExportSettings
from clipset.store.collection import ClipSet
from clipset.store.folder import DatasetFolder
from clipset.store.index import INDEX
from clipset.video import write_video
from clipset.video.media import Video
from tests.annotate.short_clips import (
    labels,
    move,
    put_posed,
    put_poses,
    put_video,
    run,
    scene,
    seed_of,
)

pytestmark = pytest.mark.usefixtures("ray_cluster")


@pytest.fixture
def root(tmp_path):
    return tmp_path / "in"


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out"


def seeds(output):
    return {clip.id: seed_of(clip) for clip in clipset.open(output)}


def captions(folder, entries):
    (folder / "captions.json").write_text(json.dumps(entries))
    return folder / "captions.json"


@pytest.mark.parametrize("put", [put_video, put_posed])
def test_another_video_under_an_old_name_joins_the_first(put, root, output, tmp_path):
    put(root / "DJI_0001.mp4", 0)
    run(root, output, captions=captions(tmp_path, {"DJI_0001.mp4": "First."}))
    put(root / "DJI_0001.mp4", 1)
    file = captions(tmp_path, {"DJI_0001.mp4": "Second."})
    assert run(root, output, captions=file).clips == 1
    first, second = clipset.open(output)
    assert (first.id, seed_of(first), first.caption) == ("DJI_0001", 0, "First.")
    assert (second.id[:9], seed_of(second), second.caption) == ("DJI_0001-", 1, "Second.")
    assert not run(root, output).stage_seconds

    with pytest.raises(InputError, match=f"several videos have been called DJI_0001.*{second.id}"):
        caption_dataset(output, captions_file=file)
    assert caption_dataset(output, captions_file=captions(tmp_path, {"DJI_0001": "Old."})) == 1
    assert labels(output, "caption") == {"DJI_0001": ("Old.",), second.id: ("Second.",)}

    assert run(root, output, replace_changed=True).replaced == 1
    assert seeds(output) == {"DJI_0001": 1}
    assert (seed_of(first), seed_of(second)) == (0, 1)  # For a reader that was open.


def test_replacing_spares_footage_that_has_only_moved_or_whose_successor_is_bad(root, output):
    put_video(root / "a.mp4", 0), put_video(root / "b.mp4", 1)
    run(root, output)
    move(root / "a.mp4", root / "old/a.mp4"), put_video(root / "a.mp4", 2)
    (root / "b.mp4").write_bytes(b"no video")
    run(root, output, replace_changed=True)
    assert sorted(seeds(output).values()) == [0, 1, 2]
    assert list(clipset.open(output).rejected) == ["b"]


@pytest.mark.parametrize("suffixes", [[".mp4"], [".mp4", ".txt"]])
def test_a_moved_video_is_one_row_in_the_split_where_it_lies(suffixes, root, output):
    (put_posed if ".txt" in suffixes else put_video)(root / "train/a.mp4", 0)
    run(root, output)
    (clip_id,), before = clipset.open(output).ids, "train/a"
    for name, split in [("test/sub/b", "test"), ("a", None), ("train/a", "train")]:
        for suffix in suffixes:
            move(root / f"{before}{suffix}", root / f"{name}{suffix}")
        summary, before = run(root, output), name
        assert (summary.clips, summary.moved) == (0, 1)
        assert labels(output, "source", "split") == {clip_id: (f"{name}.mp4", split)}


def test_a_folder_and_its_parent_give_one_row(root, output):
    put_video(root / "test/day1/a.mp4", 0)
    run(root / "test/day1", output)
    for folder in (root, root / "test/day1"):
        assert run(folder, output).clips == 0
        assert labels(output, "source", "split") == {"a": ("test/day1/a.mp4", "test")}


@pytest.mark.parametrize("inputs", [["."], ["train", "test"], ["test", "train"]])
def test_footage_with_a_copy_in_a_test_folder_is_test_footage(inputs, root, output):
    put_video(root / "train/a.mp4", 0), put_video(root / "test/b.mp4", 0)
    for name in inputs:
        run(root / name, output)
    assert list(labels(output, "split").values()) == [("test",)]


def test_a_pose_file_whose_video_was_deleted_still_sets_the_split(root, output):
    put_posed(root / "train/a.mp4", 0)
    run(root, output)
    (root / "train/a.mp4").unlink(), move(root / "train/a.txt", root / "test/a.txt")
    assert not run(root, output).rejected
    assert labels(output, "split") == {"a": ("test",)}


@pytest.mark.parametrize(("name", "length"), [("a", 300), ("sub/a", 300), ("sub/a", 3)])
def test_a_video_that_gains_or_loses_its_pose_file_is_one_row(name, length, root, output, tmp_path):
    put_video(root / f"{name}.mp4", 0)
    run(root, output, max_clip_frames=length, captions=captions(tmp_path, {name: "Given."}))
    poses = put_poses(root / f"{name}.txt", 0)
    assert run(root, output, max_clip_frames=length).clips == 1
    poses.unlink()
    assert run(root, output, max_clip_frames=length).clips == 0
    assert labels(output, "caption") == {"a": ("Given.",)}
    assert clipset.open(output)["a"].reference_camera_from_world.shape == (6, 4, 4)
    assert not run(root, output, max_clip_frames=length).stage_seconds


def test_frames_that_a_new_pose_file_leaves_out_stay(root, output):
    put_video(root / "a.mp4", 0)
    run(root, output, max_clip_frames=3)
    put_poses(root / "a.txt", 0, frames=slice(3))
    run(root, output, max_clip_frames=3)
    assert clipset.open(output).ids == ["a", "a_3"]


def test_poses_saved_again_are_nothing_new_and_edited_ones_keep_the_caption(root, output, tmp_path):
    poses = put_posed(root / "a.mp4", 0)
    run(root, output, captions=captions(tmp_path, {"a": "Given."}))
    assert clipset.open(output)["a"].provenance["caption_by"] == "file"
    text, shards = poses.read_bytes(), DatasetFolder(output).shard_names()
    poses.write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n").replace(b".000000000 ", b"\t"))
    assert run(root, output).clips == 0
    assert DatasetFolder(output).shard_names() == shards

    (old,), renamed = clipset.open(output), root.rename(tmp_path / "renamed")
    put_poses(renamed / "a.txt", 0, shift=1.0)
    assert run(renamed, output).replaced == 1
    assert labels(output, "caption") == {"a": ("Given.",)}
    shift = clipset.open(output)["a"].reference_camera_from_world - old.reference_camera_from_world
    np.testing.assert_allclose(shift[:, 0, 3], 1)


def test_a_posed_video_that_was_coded_again_replaces_its_row(root, output):
    put_posed(root / "a.mp4", 0)
    run(root, output)
    larger = scene(0).frames.repeat(2, axis=1).repeat(2, axis=2)
    write_video(root / "a.mp4", larger, scene(0).timestamps_us)
    run(root, output)
    assert [(clip.id, clip.width) for clip in clipset.open(output)] == [("a", 192)]


def test_a_videos_name_captions_all_its_pieces(root, output, tmp_path, capsys):
    put_video(root / "tour.mp4", 0)
    file = captions(tmp_path, {"tour.mp4": "All.", "tour_3": "End.", "tuor.mp4": "Typo."})
    run(root, output, max_clip_frames=2, captions=file)
    assert "no clip matches 2 names: tour_3, tuor" in capsys.readouterr().out
    assert labels(output, "caption") == dict.fromkeys(["tour_0", "tour_2", "tour_4"], ("All.",))
    caption_dataset(
        output, captions_file=captions(tmp_path, {"tour.mp4": "New.", "tour_4": "End."})
    )
    assert sorted(labels(output, "caption").values()) == [("End.",), ("New.",), ("New.",)]
    with pytest.raises(InputError, match="no clip matches 1 name: tuor"):
        caption_dataset(output, captions_file=captions(tmp_path, {"tuor.mp4": "Typo."}))


def test_a_links_secrets_reach_no_file(root, output, tmp_path):
    put_posed(root / "a.mp4", 0, link="https://me:hunter2@cdn.test/a.mp4?v=7&Signature=hunter2")
    run(root, output)
    export_clips(output, tmp_path / "exported", ExportSettings(format="cameractrl"))
    assert labels(output, "source_url") == {"a": ("https://cdn.test/a.mp4?v=7",)}
    files = [path for folder in (output, tmp_path / "exported") for path in folder.rglob("*.*")]
    assert not [path for path in files if b"hunter2" in path.read_bytes()]


def test_two_outputs_that_share_an_id_are_named_and_then_both_kept(root, output, tmp_path, capsys):
    for seed, folder in enumerate([tmp_path / "other", output]):
        put_video(root / "a.mp4", seed), put_video(root / "b.mp4", 2)
        run(root, folder, captions=captions(tmp_path, {"b": "Given."}) if seed else None)
    shutil.copytree(tmp_path / "other/shards", output / "shards", dirs_exist_ok=True)
    with pytest.raises(
        InputError, match=r"parquet and .*parquet hold different clips with the id a"
    ):
        clipset.open(output)
    assert run(root, output).clips == 0
    assert "hold different clips with the id a" in capsys.readouterr().out
    assert labels(output, "caption")["b"] == ("Given.",)
    assert sorted(seeds(output).values()) == [0, 1, 2]


def test_a_run_that_rejects_nearly_everything_stops_early(root, output, monkeypatch):
    video = put_video(root / "0.mp4", 0).read_bytes()
    for number in range(1, 90):
        (root / f"{number}.mp4").write_bytes(video + b"\0\0\0\x09free" + bytes([number]))

    def track(plan, *arguments, real=stages.track):
        if plan.id != "0":
            raise GeometryError("no two frames match")
        return real(plan, *arguments)

    monkeypatch.setattr(stages, "track", track)
    with pytest.raises(InputError, match=r"geometry of \d+ of the first \d+ clips.*no two frames"):
        run(root, output, self_check=False)
    assert len(clipset.open(output).rejected) < 70
    assert run(root, output, self_check=False, max_bad_geometry=1).rejected == {"bad geometry": 89}


def test_quick_failures_do_not_stop_a_run_whose_other_clips_are_under_way(tmp_path):
    (tmp_path / "meta").mkdir()
    sources = [Source(str(n), tmp_path, Video(tmp_path / f"{n}.mp4")) for n in range(100)]
    holdings = Holdings(ClipSet(DatasetFolder(tmp_path), INDEX.empty_table()))
    rejections = Rejections(Ledger(holdings, tmp_path, {each.id: "" for each in sources}), 0.9)
    for source in sources:
        rejections.note_start(source)
    with pytest.raises(InputError, match="geometry of 91 of the first 100 clips"):
        for source in sources:
            origin = Origin(source.id, 1, "", "", source.id)
            rejections.add(source.id, source, origin, GeometryError("no two frames match"))


def test_replacing_spares_a_namesake_in_another_input(root, output):
    put_video(root / "train/a.mp4", 0), put_video(root / "test/a.mp4", 1)
    for name in ("train", "test"):
        run(root / name, output, replace_changed=True)
    assert sorted(seeds(output).values()) == [0, 1]


def test_a_clip_that_is_annotated_again_from_a_folder_below_keeps_its_split(root, output):
    put_video(root / "test/day1/a.mp4", 0)
    run(root, output)
    for shift in (0.0, 1.0):
        put_poses(root / "test/day1/a.txt", 0, shift=shift)
        assert run(root / "test/day1", output).clips == 1
        assert labels(output, "source", "split") == {"a": ("test/day1/a.mp4", "test")}


def test_a_posed_clip_that_is_copied_into_a_test_folder_is_test_footage(root, output):
    put_posed(root / "train/a.mp4", 0)
    run(root, output)
    shutil.copytree(root / "train", root / "val")
    assert not run(root, output).rejected
    assert labels(output, "split") == {"a": ("val",)}


def test_a_shortened_video_does_not_replace_the_whole_one(root, output):
    put_posed(root / "a.mp4", 0)
    run(root, output)
    write_video(root / "a.mp4", scene(0).frames[:3], scene(0).timestamps_us[:3])
    put_poses(root / "a.txt", 0, frames=slice(3))
    run(root, output)
    assert list(map(len, clipset.open(output))) == [6, 3]


def test_pose_files_that_share_a_video_take_over_its_caption(root, output, tmp_path):
    put_video(root / "abcdefghijk.mp4", 0)
    run(root, output, captions=captions(tmp_path, {"abcdefghijk.mp4": "Given."}))
    for name, frames in ("x", slice(3)), ("y", slice(3, 6)):
        put_poses(root / f"{name}.txt", 0, "https://youtu.be/abcdefghijk", frames=frames)
    run(root, output)
    assert labels(output, "caption") == dict.fromkeys("xy", ("Given.",))
