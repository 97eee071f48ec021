"""Layers, from the example's function and from a model, on a real Ray."""

import io
import os
from dataclasses import replace

import duckdb
import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from torch.utils.data import default_collate

import annotate
import clipset
from clipset import InputError
from clipset.curation.selection import curate
from clipset.room import render_tour
from clipset.room.dataset import tour_row, write_rows
from clipset.samples import Sampling, TrainingSamples
from clipset.store.upkeep import changed_clips
from jobs.cli import main

pytestmark = pytest.mark.usefixtures("ray_cluster")

EXAMPLE = "examples.layer:darkness"


@pytest.fixture(scope="module")
def rows():
    tour = render_tour(0, 4, 32, 48)
    frames = np.full_like(tour.frames, 200)
    dark = frames.copy()
    dark[1:, :, :24] = 0
    pairs = ("bright", frames), ("dark", dark), ("late", dark[::-1])
    return [tour_row(replace(tour, frames=each), name) for name, each in pairs]


@pytest.fixture
def dataset(rows, tmp_path):
    write_rows(tmp_path, rows[:2])
    return tmp_path


def test_the_example_reaches_clips_conditions_samples_and_other_readers(dataset):
    main(["layer", str(dataset), EXAMPLE])
    clips = clipset.open(dataset)
    assert (clips.layers, clips.layer("darkness")["share"].to_pylist()) == (
        ["darkness"],
        [0, 0.375],
    )
    found = clips["dark"].layer("darkness")
    assert (found["by_frame"].tolist(), found["mask"].shape) == ([0, 0.5, 0.5, 0.5], (4, 32, 48))

    chosen = curate(dataset, "dim", where="darkness.share > 0.2", test_share=0)
    assert chosen.train == ["dark"]
    sampling = Sampling(frames=2, size=(16, 16), context=(1, 1), layers=("darkness",))
    sample = TrainingSamples(clipset.open(dataset, "dim"), sampling)[0]
    assert sample["darkness.share"] == 0.375
    for views in (sample["target"], sample["context"]):
        assert (views["darkness.mask"] == (views["frames"][:, 0] < 100)).all()
        assert (
            views["darkness.by_frame"].tolist()
            == found["by_frame"][views["indices"].numpy()].tolist()
        )

    values = duckdb.read_parquet(f"{dataset}/layers/darkness/values/*").select("id, share")
    assert dict(values.fetchall()) == {"bright": 0, "dark": 0.375}
    arrays = pq.read_table(dataset / "layers/darkness/arrays", filters=[("id", "=", "dark")])
    np.testing.assert_array_equal(np.load(io.BytesIO(arrays["mask"][0].as_py())), found["mask"])


def test_a_layer_follows_its_row_and_is_computed_only_where_it_is_lacking(dataset, rows):
    assert annotate.add_layer(dataset, EXAMPLE) == 2
    write_rows(dataset, rows[2:])
    clips = clipset.open(dataset)
    origin = clips.table["origin"][0].as_py() | {"digest": "annotated again"}
    with clips.dataset.locked():
        clips = changed_clips(
            clips, {0: {"origin": origin}, 1: {"caption": "New.", "split": "test"}}
        )
    assert clips.layer("darkness")["share"].to_pylist() == [None, 0.375, None]
    with pytest.raises(InputError, match="clip late lacks the layer darkness"):
        clips["late"].layer("darkness")
    assert [annotate.add_layer(dataset, EXAMPLE) for _ in range(2)] == [2, 0]


def test_a_model_is_loaded_once_and_a_failure_costs_one_clip(dataset, rows, capsys):
    def describe(model, clip):
        return {"process": model, "tags": [clip.id], "mean": clip.frames().mean(axis=(0, 1, 2))}

    write_rows(dataset, rows[2:])
    layer = annotate.Layer("look", describe, load_model=os.getpid)
    on_cpu = annotate.Placement(device="cpu")
    assert annotate.add_layer(dataset, layer, placement=on_cpu) == 3
    clips = clipset.open(dataset)
    assert len(set(clips.layer("look")["process"].to_pylist()) - {os.getpid()}) == 1
    assert clips["bright"].layer("look")["tags"] == ["bright"]

    other = annotate.Layer("look", lambda clip: {"x": 1 / (clip.id != "dark")}, version="2")
    with pytest.raises(InputError, match="has the version '', not '2'"):
        annotate.add_layer(dataset, other)
    assert annotate.add_layer(dataset, other, redo=True) == 2
    assert "No look for dark: compute raised ZeroDivisionError" in capsys.readouterr().out
    assert clipset.open(dataset).layer("look").to_pydict() == {"x": [1, None, 1]}


def test_tensors_are_stored_and_none_and_nan_are_unknown(dataset, rows):
    score = torch.tensor(0.5, requires_grad=True)
    results = {
        "bright": {"score": float("nan"), "code": None},
        "dark": {"score": score, "code": torch.ones(2, dtype=torch.bfloat16)},
        "late": {"score": None, "code": None},
    }
    write_rows(dataset, rows[2:])
    annotate.add_layer(dataset, annotate.Layer("look", lambda clip: results[clip.id]))
    assert curate(dataset, "high", where="look.score > 0.2", test_share=0).train == ["dark"]
    clips = clipset.open(dataset)
    assert clips["bright"].layer("look") == {"score": None, "code": None}
    assert clips["dark"].layer("look")["code"].tolist() == [1, 1]
    assert len(list(dataset.glob("layers/look/values/*"))) == 1


def test_a_module_that_cannot_be_pickled_is_imported_by_the_workers(dataset):
    assert annotate.add_layer(dataset, "tests.examples.locked_layer:imported") == 2
    with pytest.raises(InputError, match="cannot be sent to the workers: cannot pickle"):
        annotate.add_layer(dataset, "tests.examples.locked_layer:nameless")


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        (annotate.Layer("a", lambda clip: 3), "must return a dict"),
        (annotate.Layer("a", lambda clip: {"m": [1]}, per_frame=("m",)), "each of 4 frames"),
        (annotate.Layer("a", lambda clip: {"m": {}}), "m is no number"),
        (annotate.Layer("../a", dict), "cannot name a layer"),
        (annotate.Layer("blur", dict), "has a column named blur"),
        (annotate.Layer("order", dict), "take order for a word of SQL"),
        ("examples.layer:lightness", "cannot be loaded"),
        ("darkness", "no layer is named 'darkness'"),
    ],
)
def test_a_wrong_layer_is_refused_with_the_cause(dataset, layer, cause):
    with pytest.raises(InputError, match=cause):
        annotate.add_layer(dataset, layer)
    assert clipset.open(dataset).layers == []


def test_samples_with_unknown_values_are_batched(dataset):
    def describe(clip):
        return (
            {"score": 0.5, "note": "Dim."}
            if clip.id == "dark"
            else dict.fromkeys(["score", "note"])
        )

    annotate.add_layer(dataset, annotate.Layer("look", describe))
    sampling = Sampling(frames=2, size=(16, 16), context=(1, 1), layers=("look",))
    samples = TrainingSamples(dataset, sampling)
    batch = default_collate([samples[0], samples[1]])
    np.testing.assert_array_equal(batch["look.score"], [np.nan, 0.5])
    assert batch["look.note"] == ["", "Dim."]
