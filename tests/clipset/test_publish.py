"""A published folder holds the chosen clips as they are now, and nothing of the publisher's."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

import clipset
import fdcomp
from annotate.captions.loading import NVILA_8B, NVILA_15B, SMOLVLM
from annotate.geometry.vggt import DEFAULT_WEIGHTS
from annotate.own_layers.segments import SAM
from clipset import publish
from clipset.editing.columns import set_columns
from clipset.publishing import makers, rows
from clipset.publishing.screening import Screen, public_model, public_path
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.samples import Sampling, TrainingSamples
from clipset.store.folder import write_records
from clipset.store.layer_writer import LayerWriter, make_entry
from clipset.store.own_layers import encode_masks, mask_results
from clipset.store.subsets import write_subset
from jobs.cli import main
from tests.clipset.rows import renamed

YOUTUBE = "https://www.youtube.com/watch?v=0123456789a"
PRIVATE = re.compile("alice|intranet|hunter2|outsider|Stale")
PARTS = {"train": ["a", "b/é"], "test": ["c"]}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """With something private in every place that takes text, and a clip outside the subset."""
    tour, folder = render_tour(3, 4, 24, 32), tmp_path_factory.mktemp("alice")
    row = tour_row(tour, "a", source_url=f"{YOUTUBE}&token=hunter2", caption="Stale")
    served = {"geometry": "vggt", "captioner": "http://alice:hunter2@intranet:8000/v1#org/vlm"}
    local = {"geometry": "vggt", "geometry_weights": "/home/alice/model.pt", "captioner": SMOLVLM}
    origin = row["origin"][0].as_py() | {"input_id": "/home/alice/c", "location": "alice's hash"}
    write_rows(
        folder,
        [
            row,
            renamed(row, "outsider"),
            renamed(
                row,
                "b/é",
                caption="Café.",
                split="test",
                source_url="https://intranet/b.mp4",
                provenance=json.dumps(served),
                motion=[label for label in row["motion"][0].as_py() if "_" not in label],
            ),
            renamed(
                row,
                "c",
                caption="A room.",
                source="/home/alice/c.mp4",
                source_url="/home/alice/c.mp4",
                origin=origin,
                provenance=json.dumps(local),
            ),
        ],
    )
    clips = clipset.open(folder)
    with clips.dataset.locked():
        masks = LayerWriter(clips.dataset, "segments", SAM)
        own = LayerWriter(clips.dataset, "look", "/home/alice/clip.pt")
        for number, clip in enumerate(clips):
            labels = np.full(tour.depth.shape, number, np.uint8)
            masks.add(make_entry(clip, mask_results([encode_masks(labels)]), {}))
            found = {"thumb": tour.frames[0], "embedding": [0.5, number], "beauty": number}
            if clip.id != "a":
                found |= {"log": "read /home/alice/x", "files": ["/home/alice/y"] * 4}
                found |= {"signs": ["exit"] * 4}
                own.add(make_entry(clip, found, dict.fromkeys(("files", "signs"), "frame")))
        masks.flush()
        own.flush()
    columns = {"stars": [1, 2, None, 4], "note": ["in/out 1.5 m/s", None, YOUTUBE, "outsider"]}
    set_columns(clips, {"id": clips.ids, "file": ["x", "y", "C:\\Users\\alice", "z"]} | columns)
    later = {"id": "a", "digest": clips["a"].digest, "caption": "Fresh.", "made_by": NVILA_15B}
    write_records(clips.dataset, clips.dataset.captions, [later])
    write_records(clips.dataset, clips.dataset.rejections, [{"id": "outsider", "reason": "alice"}])
    write_subset(clips.dataset, "good", *PARTS.values(), {"where": "id != 'outsider'"})
    return folder


@pytest.fixture(scope="module")
def published(dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "SHARD_ROWS", 1)
        main(["publish", str(dataset), str(folder / "first"), "--subset", "good"])
    return Path(shutil.move(folder / "first", folder / "moved"))


@pytest.fixture(scope="module")
def blind(dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("blind")
    main(["publish", str(dataset), str(folder), "--subset", "good", "--no-pixels"])
    return folder


def contents(folder):
    """Every file's name and bytes, and the cells and metadata of those that are compressed."""
    for path in sorted(each for each in folder.rglob("*") if each.is_file()):
        yield str(path.relative_to(folder)) + path.read_bytes().decode("latin-1")
        if path.suffix == ".parquet":
            table = pq.read_table(path)
            yield repr((table.to_pylist(), table.schema.metadata)).replace(r"\x00", "")  # UTF-32


def card_lines(folder):
    (code,) = re.findall(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)
    assert len(code.splitlines()) == 10
    return code


def test_clipset_reads_the_clips_as_they_are_now(dataset, published):
    clips, originals = clipset.open(published), clipset.open(dataset, "good")
    assert {part: clipset.open(published, f"good/{part}").ids for part in PARTS} == PARTS
    assert [clip.split for clip in clips] == ["train", "train", "test"]
    assert [clip.caption for clip in clips] == ["Fresh.", "Café.", "A room."]
    assert [clip.source_url for clip in clips] == [YOUTUBE, None, None]
    for clip, original in zip(clips, originals, strict=True):
        for name in ("frames", "depth", "confidence", "masks"):
            assert np.array_equal(getattr(clip, name)(), getattr(original, name)())
        for name in ("camera_from_world", "reference_intrinsics", "timestamps_us", "directions"):
            assert np.array_equal(getattr(clip, name), getattr(original, name))
        assert (clip.scores, clip.moving_share) == (original.scores, original.moving_share)
    assert clips.layer("look")["beauty"].to_pylist() == [None, 1, 2]
    assert np.array_equal(clips["c"].layer("look")["thumb"], originals["c"].layer("look")["thumb"])
    assert clips["c"].layer("look")["signs"].tolist() == ["exit"] * 4
    assert clips.columns.equals(originals.columns.select(["stars", "note"]))
    assert len(TrainingSamples(published, Sampling(frames=2, context=(1, 1)))) == 2


def test_hugging_face_reads_the_parts_and_the_tables(dataset, published, tmp_path):
    def load(*name):
        return datasets.load_dataset(str(published), *name, cache_dir=tmp_path)

    parts = load()
    assert {name: list(part["id"]) for name, part in parts.items()} == PARTS
    row, clip = parts["train"][1], clipset.open(dataset)["b/é"]
    assert (row["caption"], row["motion"]) == (clip.caption, [*clip.motion, *clip.directions])
    assert np.array_equal(fdcomp.loads(row["depth"]), clip.depth())
    assert list(load("columns")["clips"]["stars"]) == [1, 2, None]
    assert list(load("layer_look")["clips"]["id"]) == ["b/é", "c"]


def test_nothing_private_is_in_any_file(dataset, published, blind):
    assert len({found for text in contents(dataset) for found in PRIVATE.findall(text)}) == 5
    for folder in (published, blind):
        assert not [found for text in contents(folder) for found in PRIVATE.findall(text)]
        assert not [
            path for path in folder.rglob("*") if path.name[0] == "." or "lock" in path.name
        ]


def test_what_is_left_out_is_named_and_can_be_kept(dataset, tmp_path):
    summary = publish(dataset, tmp_path / "safe", "good")
    assert "other than YouTube, the layer look's log, the layer look's files, the column" in summary
    assert ", the column file." in summary
    assert "Left out" not in publish(dataset, tmp_path / "all", keep_addresses=True)
    clips = clipset.open(tmp_path / "all", "all/test")
    assert [(clip.id, clip.source_url) for clip in clips] == [("b/é", "https://intranet/b.mp4")]
    assert clips.columns.column_names == ["file", "stars", "note"]


def test_a_credit_is_kept_or_named(tmp_path):
    row = tour_row(render_tour(3, 2, 24, 32), "a")
    credits = ["Ann (CC BY)", "Ann, https://a.org/b", "nas.corp/ann/b.mp4"]
    rows = [renamed(row, each, source_url=each, flags=["undistorted"]) for each in credits]
    write_rows(data := tmp_path / "data", rows)
    set_columns(clipset.open(data), {"id": credits, "mark": ["drop", None, "keep"]})
    summary = publish(data, tmp_path / "safe", pixels=False, license="CC BY 4.0")
    assert "each source_url with" in summary and "1 clip that you marked to drop" in summary
    assert [clip.source_url for clip in clipset.open(tmp_path / "safe")] == [credits[0], None, None]
    card = (tmp_path / "safe/README.md").read_text()
    assert 'license: "cc-by-4.0"' in card and "the flag `undistorted`" in card
    publish(data, tmp_path / "all", keep_addresses=True)
    assert [clip.source_url for clip in clipset.open(tmp_path / "all")] == credits


def test_looking_at_the_folder_adds_nothing_private(blind, tmp_path):
    shutil.copytree(blind, folder := tmp_path / "alice" / "hub")
    main(["curate", str(folder), "some"])
    main(["inspect", str(folder)])
    assert not [found for text in contents(folder) for found in PRIVATE.findall(text)]


def test_without_pixels_no_picture_remains(dataset, blind):
    clips, original = clipset.open(blind), clipset.open(dataset)["c"]
    table = pq.read_table(blind / "shards")
    assert set(table["video"].to_pylist()) == {b""} and not any(
        b"".join(table["signature"].to_pylist())
    )
    assert clips["c"].layer("look") == {"beauty": 2}
    assert np.array_equal(clips["c"].still_depth(), original.still_depth())
    assert np.array_equal(clips["c"].masks(), original.masks())
    for read in (clips["a"].frames, lambda: next(clips["a"].each_frame())):
        with pytest.raises(clipset.InputError, match=r"^clip a .*--no-pixels.* is at https://www"):
            read()
    assert clipset.curate(blind).duplicates == {}


def test_the_card_counts_and_names_the_models(published):
    card = (published / "README.md").read_text()
    assert yaml.safe_load(card.split("---")[1])["license"] == "unknown"
    for line in [
        "| train | 2 | 8 |",
        "| test | 1 | 4 |",
        "| Masks | 3 |",
        "| Geometry | facebook/VGGT-1B | **Non-commercial** | 1 |",
        "| Geometry | vggt, model.pt | Unknown | 1 |",
        f"| Captions | {NVILA_15B} | **Non-commercial**",
        f"| Captions | {SMOLVLM} | Apache 2.0 | 1 |",
        "| Captions | org/vlm | Unknown | 1 |",
        f"| The layer segments | {SAM} | Apache 2.0 | 3 |",
        "| The layer look | clip.pt | Unknown | 2 |",
    ]:
        assert line in card
    assert {NVILA_8B, DEFAULT_WEIGHTS} <= set(makers.LICENCES)
    assert makers.DEFAULT_WEIGHTS["vggt"] == DEFAULT_WEIGHTS


def test_the_cards_ten_lines_run(published, blind, monkeypatch):
    for folder in (published, blind):
        monkeypatch.chdir(folder)
        exec(card_lines(folder), names := {})
        assert names["depth"].shape == names["masks"].shape == (4, 24, 32)
        assert ("frames" in names) == (folder == published)
    assert "frames are not included" in (blind / "README.md").read_text()


def test_a_killed_publish_is_run_again(dataset, tmp_path):
    dying = "run.write_layers = lambda *_: os.kill(os.getpid(), 9); run.publish(*sys.argv[1:])"
    code = f"import os, sys; from clipset.publishing import run; {dying}"
    assert subprocess.run([sys.executable, "-c", code, dataset, tmp_path]).returncode == -9
    assert [path.name for path in tmp_path.iterdir()] == ["unfinished.export"]
    publish(dataset, tmp_path, "good/test")
    assert clipset.open(tmp_path).ids == ["c"]
    assert not [found for text in contents(tmp_path) for found in PRIVATE.findall(text)]


def test_a_column_that_was_added_to_a_shard_is_named(dataset, tmp_path):
    (shard,) = (dataset / "shards").iterdir()
    (tmp_path / "data/shards").mkdir(parents=True)
    table = pq.read_table(shard)
    table = table.append_column("mine", pa.array(["alice"] * len(table)))
    pq.write_table(table, tmp_path / "data/shards" / shard.name)
    assert "c2v attach adds it to stay: mine." in publish(tmp_path / "data", tmp_path / "out")
    assert clipset.open(tmp_path / "out")[0].frames().shape == (4, 24, 32, 3)
    with pytest.raises(clipset.InputError, match="would mislead"):
        publish(tmp_path / "data", tmp_path / "data/shards/out")


@pytest.mark.parametrize(
    ("text", "is_private"),
    [
        *((text, True) for text in ["/home/alice/a", "at ~/a.mp4", "~alice/a", "D:/a", r"\\nas\a"]),
        *((text, True) for text in ["s3://bucket/a", "alice@example.org", "10.0.0.7:80"]),
        *((text, True) for text in ["hf_" + "x" * 30, f"{YOUTUBE}&key=1", "file=/data/a/b"]),
        *((text, False) for text in ["in / out", "1/2/2024", "v1.2.3", "train/a.mp4", YOUTUBE]),
    ],
)
def test_columns_are_screened_down_to_their_lists(text, is_private):
    table = pa.table({"plain": ["", text], "nested": [None, [{"name": text}]]})
    assert Screen(True, False).columns(table, "").num_columns == (0 if is_private else 2)


def test_names_lose_their_folders_and_servers():
    for name, public in {
        "org/model": "org/model",
        "../alice/models/vlm/": "vlm",
        "~/vlm": "vlm",
        "http://host/v1": "a server",
        "http://alice:a#b@host/v1": "a server",
        "https://host/v1#/home/alice/vlm": "vlm",
    }.items():
        assert public_model(name) == public
    paths = ["train/a.mp4", "/a.mp4", "../alice/a.mp4", "s3://alice/a.mp4?key=1"]
    assert list(map(public_path, paths)) == ["train/a.mp4", *["a.mp4"] * 3]
