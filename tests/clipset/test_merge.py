"""A merge holds each piece of footage once, with all that the datasets knew about it."""

import json
import shutil

import numpy as np
import pytest

import clipset
from annotate import Settings
from annotate.planning.units import with_remembered_unit
from clipset import InputError
from clipset.store.folder import write_records
from clipset.store.layer_writer import LayerWriter, make_entry
from clipset.store.own_layers import MASKS, encode_masks, mask_results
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


def reject(folder, *names):
    records = [
        {"id": n, "kind": "bad video", "reason": "why", "origin": {"input_id": n, "digest": ""}}
        for n in names
    ]
    write_records(stored := clipset.open(folder).dataset, stored.rejections, records)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    root, small = tmp_path_factory.mktemp("pair"), json.dumps({"max_size": 320})
    first = dataset(
        root / "first",
        [row("shared", caption=None, split="train"), row("clash", "one"), row("private")],
        [row("own"), row("stored twice", "own")],
        subsets={"good": (["shared", "own"], ["clash"])},
    )
    second = dataset(
        root / "second",
        [row("copy", "shared", split="test"), row("clash", "two", provenance=small)],
        [row("private copy", "private")],
        [row("extra", provenance=small)],
        subsets={"good": (["clash"], ["copy"]), "other": (["private copy", "extra"], [])},
    )
    clipset.attach(second, {"id": ["copy"], "stars": [5]})
    clipset.remove(first, ["private"])
    reject(first, "extra", "broken"), reject(second, "broken")
    for folder, size in ((first, 640), (second, 320)):
        (folder / "meta/settings.json").write_text(json.dumps({"max_size": size}))
    return first, second


def assert_merged(new):
    clips = clipset.open(new)
    longer = clips.ids[1]
    assert longer.startswith("clash-") and videos(new) == {
        clip_id: f"secret {video} 0 pixels"
        for clip_id, video in {"clash": "one", longer: "two"}.items()
        | {(name, name) for name in ("extra", "own", "shared")}
    }
    shared = clips["shared"]
    assert (shared.split, shared.caption, shared.columns["stars"]) == ("test", "secret shared 0", 5)
    assert parts(new, "good") == [[longer, "own"], ["clash", "shared"]]
    assert parts(new, "other") == [["extra"], []]
    assert list(clips.rejected) == ["broken"] and files_with(new, "secret private") == []
    assert_plain_readers_agree(new)
    return clips


def test_a_merge_carries_everything_and_leaves_its_sources_untouched(pair, tmp_path, capsys):
    before, command = contents(pair[0].parent), ["merge", *map(str, pair), str(tmp_path / "new")]
    with pytest.raises(SystemExit, match="same id, as in first and second: clash; --rename"):
        main(command)
    assert not (tmp_path / "new").exists()
    main([*command, "--rename"])
    clips = assert_merged(tmp_path / "new")
    assert contents(pair[0].parent) == before
    said = " ".join(capsys.readouterr().out.split())
    for words in ("Merged 5 clips", "stored twice, copy", "max_size 640 320", "settings of first"):
        assert words in said
    for where in ("provenance.max_size = 320", "merged_from = 'second'"):
        found = clipset.curate(tmp_path / "new", where=where, keep_duplicates=True)
        assert sorted(found.train + found.test) == [clips.ids[1], "extra"]
    # The removal has come along, and holds in the next merge too.
    assert clipset.merge([pair[1], tmp_path / "new"], tmp_path / "next", rename=True).removed
    assert files_with(tmp_path / "next", "secret private") == []


def test_a_killed_merge_is_no_dataset_until_it_is_run_again(pair, tmp_path):
    with states_after_kills(tmp_path / "new", tmp_path) as killed:
        clipset.merge(pair, tmp_path / "new", rename=True)
    assert len(killed) > 15
    for copy in killed:
        with pytest.raises(InputError, match=r"not a dataset|merge has not ended"):
            clipset.open(copy)
        assert not clipset.merge(pair, copy, rename=True).was_done_before
        assert_merged(copy)
    assert clipset.merge(pair, tmp_path / "new", rename=True).was_done_before


def test_only_a_new_folder_is_written_to(pair, tmp_path):
    (tmp_path / "notes.txt").write_text("Mine.")
    before = contents(pair[0].parent)
    for new in (pair[1], pair[0], pair[0] / "inside", tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(InputError, match="name a new folder last"):
            clipset.merge(pair[:1], new)
    assert contents(pair[0].parent) == before and len(contents(tmp_path)) == 1


def test_footage_is_known_under_other_cuts_and_poses_and_stays_held_out(tmp_path):
    thirds = [row(f"v_{n}", "v", (n, n + 99), count=3) for n in (0, 100, 200)]
    halves = [row(f"w_{n}", "v", (n, n + 149), count=2) for n in (0, 150)]
    halves[1] = row("w_150", "v", (150, 299), count=2, split="val")
    origin = row("p", posed=True)["origin"][0].as_py() | {"digest": "as 0.2.0 had it"}
    first = dataset(
        tmp_path / "a", [*thirds, row("bare", "p"), row("p", posed=True, origin=origin)]
    )
    second = dataset(
        tmp_path / "b", [*halves, row("p", posed=True), row("q", "p", (9, 20), posed=True)]
    )
    clipset.merge([first, second], tmp_path / "new")
    splits = {clip.id: clip.split for clip in clipset.open(tmp_path / "new")}
    assert splits == {"p": None, "q": None, "v_0": None, "v_100": "val", "v_200": "val"}


def test_a_joined_subset_does_not_train_on_a_video_that_either_tested_on(tmp_path):
    for name, frames, side in (("a", (0, 3), 0), ("b", (9, 12), 1)):
        lists = [[name], []] if side else [[], [name]]
        dataset(tmp_path / name, [row(name, "v", frames, posed=True)], subsets={"good": lists})
    clipset.merge([tmp_path / "a", tmp_path / "b"], tmp_path / "new")
    assert parts(tmp_path / "new", "good") == [[], ["a"]]


def test_a_layer_goes_only_to_the_annotation_that_it_was_made_for(tmp_path):
    scores = [{"name": "median_depth", "value": 7.0}]
    first = dataset(tmp_path / "a", [row("same"), row("redone")])
    second = dataset(tmp_path / "b", [row("alias", "same"), row("redone", scores=scores)])
    writer = LayerWriter((clips := clipset.open(second)).dataset, "size", "1")
    for clip in clips:
        writer.add(make_entry(clip, {"metres": 2.0, "map": np.ones(2)}, {}))
    writer.flush()
    clipset.merge([first, second], tmp_path / "new")
    assert clipset.open(tmp_path / "new").layer("size")["metres"].to_pylist() == [None, 2.0]

    writer = LayerWriter((clips := clipset.open(first)).dataset, "size", "2")
    writer.add(make_entry(clips[0], {"metres": 1.0}, {}))
    writer.flush()
    shutil.rmtree(tmp_path / "new")
    with pytest.raises(InputError, match="versions '2' in a and '1' in b; leave it behind"):
        clipset.merge([first, second], tmp_path / "new")
    clipset.merge([first, second], tmp_path / "new", without_layers=["size"])
    assert clipset.open(tmp_path / "new").layers == ["echo"]


def test_a_test_clip_that_a_removal_keeps_out_still_holds_its_frames_out(tmp_path):
    pieces = [row(f"v_{n}", "v", (n, n + 99), count=2) for n in (0, 100)]
    first = dataset(tmp_path / "a", [*pieces, row("w", flags=["no_depth"])])
    second = dataset(tmp_path / "b", [row("v", "v", (0, 199), split="test"), row("deep", "w")])
    clipset.remove(first, ["v_0"])
    assert clipset.merge([first, second], tmp_path / "new").removed == ["v"]
    splits = {clip.id: clip.split for clip in clipset.open(tmp_path / "new")}
    assert splits == {"v_100": "test", "deep": None}


def test_all_pieces_of_a_pose_file_with_gaps_are_kept_once(tmp_path):
    origin = row("p", posed=True, count=2)["origin"][0].as_py()
    pieces = [row(f"p_{n}", "p", (n, n + 3), posed=True, origin=origin) for n in (0, 90)]
    first = dataset(tmp_path / "a", pieces)
    for name, sources in {"once": [first], "twice": [first, first]}.items():
        clipset.merge(sources, tmp_path / name)
        assert videos(tmp_path / name) == videos(first)


def test_a_damaged_clip_gives_way_to_its_sound_copy(tmp_path):
    first, second = (dataset(tmp_path / name, [row("a"), row("b")]) for name in ("one", "two"))
    (shard,) = (first / "shards").iterdir()
    shard.write_bytes(shard.read_bytes().replace(b"a 0 pixels", b"a 0 broken"))
    clipset.merge([first, second], new := tmp_path / "new")
    assert videos(new) == videos(second)
    assert clipset.open(new).columns["merged_from"].to_pylist() == ["two", "one"]

    clipset.attach(second, {"id": ["b"], "stars": [5]})  # The new dataset lacks this.
    with pytest.raises(InputError, match="is not empty"):
        clipset.merge([first, second], new)


def test_a_removal_applies_to_a_copy_with_other_bytes(tmp_path):
    moving, other = (np.random.default_rng(seed).bytes(256) for seed in (0, 1))
    first = dataset(tmp_path / "a", [row("v", signature=moving), row("w", signature=moving)])
    copies = [
        row("v", "x", source="v.mov", signature=moving),
        row("w", "y", signature=other, source="w.mp4"),
    ]
    second = dataset(tmp_path / "b", copies)
    clipset.remove(first, where="true")
    assert clipset.merge([first, second], tmp_path / "new").removed == ["v"]


def test_masks_and_the_unit_of_an_input_come_along(tmp_path):
    first, second = (dataset(tmp_path / name, [row(name)]) for name in "ab")
    clips, labels = clipset.open(second), np.ones((4, 32, 48), np.uint8)
    with clips.dataset.locked():
        writer = LayerWriter(clips.dataset, MASKS, "1")
        writer.add(make_entry(clips[0], mask_results([encode_masks(labels)]), {}))
        writer.flush()
        with_remembered_unit(Settings(poses_in_metres=True), tmp_path / "in", clips.dataset)
    clipset.merge([first, second], tmp_path / "new")
    merged = clipset.open(tmp_path / "new")
    assert np.array_equal(merged["b"].masks(), labels) and not merged["a"].has_masks
    assert with_remembered_unit(Settings(), tmp_path / "in", merged.dataset).poses_in_metres
